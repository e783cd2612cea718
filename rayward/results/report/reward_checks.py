"""How well a run's reward model predicts its teacher and the environment's own reward."""

import contextlib

import numpy as np
from matplotlib.axes import Axes

from actors.evaluation import first_steps
from rayward.results.policy import Policy
from rayward.results.report.curves import Record
from rayward.runs.labels import reopen_ledger
from rayward_core.specs import Arrays
from reward_model.dataset import sample_weights
from reward_model.predictor import RewardPredictor

MOST_LABELS = 500
CALIBRATION_BINS = 5
SEGMENTS_PER_LEVEL = 12
RANDOM_SHARES = (0.0, 0.3, 0.6, 1.0)


def draw_prediction(panel: Axes, record: Record, policy: Policy, predictor: RewardPredictor) -> None:
    """On fresh play, from the final policy's to random, since a model must rank bad behaviour too."""
    length = record.config.labeling.segment_steps
    returns = np.array([_segment_returns(policy, predictor, length, share) for share in RANDOM_SHARES])
    for share, (true, predicted) in zip(RANDOM_SHARES, returns, strict=True):
        panel.scatter(true, predicted, s=14, label=f"{share:.0%} random")
    true, predicted = returns.transpose(1, 0, 2).reshape(2, -1)
    varies = np.isfinite(true).all() and np.ptp(true) and np.ptp(predicted)
    title = f"correlation {np.corrcoef(true, predicted)[0, 1]:.2f}" if varies else "nothing to correlate"
    panel.set(title=title, xlabel=f"true reward in {length} steps", ylabel="predicted reward")
    panel.legend(fontsize="x-small")


def _segment_returns(policy: Policy, predictor: RewardPredictor, length: int, random_share: float) -> np.ndarray:
    task, rng, count = policy.task, np.random.default_rng(0), length * SEGMENTS_PER_LEVEL

    def choose(observations: Arrays) -> np.ndarray:
        return task.random_actions(observations, rng) if rng.random() < random_share else policy.network(observations)

    _, stacks, actions, true = zip(*first_steps(task, choose, count), strict=True)
    frames = np.concatenate(stacks)
    predicted = predictor.rewards(frames, np.arange(1, count + 1) * task.spec.stack - 1, np.array(actions))
    return np.array([true, predicted]).reshape(2, -1, length).sum(2)


def draw_members(accuracy: Axes, calibration: Axes, record: Record, predictor: RewardPredictor) -> None:
    """Each member is judged on the latest labels that its sample left out."""
    with contextlib.closing(reopen_ledger(record.folder)) as ledger:
        comparisons, _ = ledger.comparisons(list(ledger.labels.values())[-MOST_LABELS:])
    if not comparisons:
        return
    settings, seed = record.config.reward_model, record.config.seed("fitter")
    returns = predictor.returns([segment for comparison in comparisons for segment in comparison.segments])
    odds = predictor.preferences(returns.reshape(settings.members, -1, 2))
    answers = np.array([comparison.second_preferred for comparison in comparisons])
    held_out = np.array([sample_weights(settings, seed, comparison.pair_id) == 0 for comparison in comparisons]).T
    calibration.plot([0, 1], [0, 1], ":", color="grey")
    for member, (own, unseen) in enumerate(zip(odds, held_out, strict=True), start=1):
        right = ((own > 0.5) == (answers > 0.5))[unseen & (answers != 0.5)]
        if len(right):
            accuracy.bar_label(accuracy.bar(str(member), right.mean()), [f"{right.sum()}/{len(right)}"])
        bins = np.minimum(own * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        inside = [unseen & (bins == number) for number in np.unique(bins[unseen])]
        calibration.plot([own[part].mean() for part in inside], [answers[part].mean() for part in inside], "o-", ms=4)
    accuracy.set(title="held-out accuracy", xlabel="member", ylim=(0, 1.1))
    calibration.set(title="calibration", xlabel="predicted preference", ylabel="share preferred")
