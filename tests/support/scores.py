"""The bar for a run that is not reproducible, because its processes are killed or keep their own pace."""


class LowScoreError(AssertionError):
    """A sound agent has an unlucky run now and then, so only this failure gets a second try."""


def check_score(summary, least):
    if not summary["eval_return"] >= least:
        raise LowScoreError(f"{summary['eval_return']} is below {least}")
