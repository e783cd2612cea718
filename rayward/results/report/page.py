"""The report's HTML. It needs no other file, and runs no script."""

import base64
import functools
import io
import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from html import escape
from pathlib import PurePath

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from rayward.results import video
from rayward.results.policy import Policy, load_policy
from rayward.results.report import TITLE, reward_checks
from rayward.results.report.curves import AXES, draw_curves
from rayward.results.report.groups import Record, group_seeds, margin_of, read_records, scores_of, who_won
from rayward.results.reward import load_reward
from rayward.runs import hacking, labels
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from rayward.runs.status import describe_score
from rayward_core.errors import BadInputError

CLIP_SECONDS = 6
CHART_INCHES = (3.9, 2.9)
"""At this size a chart's text is as large on a phone as the page's."""
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430;
  overflow-wrap: anywhere }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)); gap: 1rem;
  margin: 1rem 0 }
.card { border-left: 5px solid #8a94a1; background: #f5f6f8; padding: .5rem 1rem; margin: .5rem 0 }
.good { border-color: #2e8b4a } .doubtful { border-color: #d99a1b } .failed, .warning { border-color: #c0392b }
ul { margin: .25rem 0; padding-left: 1.2rem } dl { display: grid; grid-template-columns: 6.5rem 1fr; margin: .25rem 0 }
dd { margin: 0 } figure { margin: 0 } img { width: 100%; max-height: 20rem; object-fit: contain }
figcaption, dt, .note { color: #5a6572 }
</style>"""
_STYLE = {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False, "svg.fonttype": "none"}
_CURVES = {
    "env_steps": "The true return in training, in each group's colour: higher is better. Thin lines are seeds; a thick "
    "one is their mean, in its 95% bootstrap interval.",
    "wall_seconds": "The same by the clock: further left is quicker.",
    "labels": "The same by the labels given: further left needs fewer.",
}


def write_report(folders: Sequence[RunFolder], output: Output) -> list[str]:
    """Returns its warnings."""
    records = sorted(read_records(folders), key=lambda record: record.config.env.id)
    warnings = [
        f"{record.name}: {warning}"
        for record in records
        if (warning := hacking.Watch(record.config, record.history).warning())
    ]
    parts = [_HEAD, TITLE, "<h1>Rayward report</h1>", *(_verdict(record, len(records) == 1) for record in records)]
    parts += [f'<p class="card warning">{escape(warning)}</p>' for warning in warnings]
    with output.writing() as file, matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for env, alike in itertools.groupby(records, lambda record: record.config.env.id):
            parts += _task_section(PurePath(env).name, group_seeds(list(alike)))
        file.write("\n".join(parts).encode())
    return warnings


def _verdict(record: Record, is_alone: bool) -> str:
    """Among several runs, the reasons of a good one are folded away."""
    level, reasons = (found["level"], found["reasons"]) if (found := record.status["verdict"]) else ("none", [])
    unfolded = " open" * (is_alone or level != "good")
    heading = f"<summary>Verdict for {escape(record.name)}: <b>{escape(level)}</b></summary>"
    return f'<details class="card {escape(level)}"{unfolded}>{heading}{_list(reasons)}</details>'


def _task_section(env: str, groups: dict[str, list[Record]]) -> Iterator[str]:
    yield f"<h2>{escape(env)}</h2>{_list(who_won(groups))}"
    yield _grid(*(_card(name, group, to_hex(f"C{number}")) for number, (name, group) in enumerate(groups.items())))
    if any(record.series("env_steps", "episode_return")[1].any() for group in groups.values() for record in group):
        charts = (
            _chart(functools.partial(draw_curves, groups=groups, across=across), _CURVES[across]) for across in AXES
        )
        yield _grid(*charts)
    else:
        yield '<p class="note">The environment paid no reward of its own, so there is no curve to draw.</p>'
    for name, (record, *_) in groups.items():
        yield f"<h3>{escape(record.name)}</h3>" + f'<p class="note">{escape(name)}</p>' * (len(groups) > 1)
        try:
            yield from _run_section(record)
        except BadInputError as error:
            yield f'<p class="note">No more can be shown: {escape(str(error))}</p>'


def _card(name: str, group: list[Record], colour: str) -> str:
    scores, facts = scores_of(group), {}
    if len(scores) > 1 and any(scores):
        facts["Mean score"] = f"{statistics.fmean(scores):,.1f} ± {margin_of(scores):,.1f} (95% interval)"
    facts["Scores"] = "; ".join(f"{record.name}: {_score(record)}" for record in group)
    for title, key in (("Steps", "env_steps"), ("Labels", "labels"), ("Seconds", "wall_seconds")):
        facts[title] = f"{statistics.fmean(record.status[key] for record in group):,.0f}"  # type: ignore[literal-required]
    if group[0].source == "people":
        facts["Agreement"] = "; ".join(map(_agreement, group))
    rows = "".join(f"<dt>{title}</dt><dd>{escape(fact)}</dd>" for title, fact in facts.items())
    return f'<div class="card" style="border-color: {colour}"><b>{escape(name)}</b><dl>{rows}</dl></div>'


def _score(record: Record) -> str:
    return describe_score(record.status) or ("not evaluated" if record.status["eval_return"] is None else "no reward")


def _agreement(record: Record) -> str:
    try:
        alpha, pairs = labels.label_stats(str(record.folder.path))["agreement"].values()
    except BadInputError:
        return "the labels can't be read"
    if alpha is None:
        return "all gave one and the same answer" if pairs else "no pair had two labellers"
    return f"Krippendorff's alpha {alpha:.2f} on {pairs:,} pairs (1 is full agreement, 0 is chance)"


def _run_section(record: Record) -> Iterator[str]:
    policy = load_policy(record.folder.path)
    if record.config.learns_reward:
        predictor = load_reward(record.folder.path).predictor
        charts = {
            "Each has its own scale. A predicted reward that rises while the true one falls is being exploited.": (
                functools.partial(reward_checks.draw_history, record=record)
            ),
            "Each dot is a segment of fresh play. A good model's dots rise from left to right.": functools.partial(
                reward_checks.draw_prediction, record=record, policy=policy, predictor=predictor
            ),
        }
        if record.config.asks_teacher:
            reading = "Held-out labels, grouped and counted. The diagonal is ideal, and a flat line is guessing."
            charts[reading] = functools.partial(reward_checks.draw_calibration, record=record, predictor=predictor)
        yield _grid(*(_chart(draw, reading) for reading, draw in charts.items()))
    yield _grid(*_clips(policy, record.status["policy_step"] or record.status["env_steps"]))


def _clips(policy: Policy, steps: int) -> Iterator[str]:
    task, rng = policy.task, np.random.default_rng(0)
    plays = {
        "Early: as in the warm-up": lambda observations: task.random_actions(observations, rng),
        f"Late: after {steps:,} steps": policy.network,
    }
    for caption, choose in plays.items():
        video.film(task, choose, 0, clip := io.BytesIO(), "webp", seconds=CLIP_SECONDS)  # type: ignore[arg-type]
        yield _figure(clip.getvalue(), "webp", caption)


def _chart(draw: Callable[[Axes], str | None], reading: str) -> str:
    """`draw` may return figures in words. Where it has nothing to draw, they stand alone."""
    figure = Figure(CHART_INCHES, layout="constrained")
    words = draw(figure.subplots()) or ""
    if not any(panel.has_data() for panel in figure.axes):
        return words and f'<p class="note">{escape(words)}</p>'
    figure.savefig(picture := io.BytesIO(), format="svg")
    return _figure(picture.getvalue(), "svg+xml", f"{reading} {words}".strip())


def _figure(content: bytes, kind: str, caption: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<figure><img alt="{escape(caption)}" src="{source}"><figcaption>{escape(caption)}</figcaption></figure>'


def _grid(*cells: str) -> str:
    return f'<div class="grid">{"".join(cells)}</div>'


def _list(items: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>" if items else ""
