"""The report's HTML. It needs no other file, and runs no script."""

import base64
import io
import itertools
import statistics
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import PurePath

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rayward.results import video
from rayward.results.policy import Policy, load_policy
from rayward.results.report import TITLE, reward_checks
from rayward.results.report.curves import AXES, Record, draw_curves, group_seeds
from rayward.results.reward import load_reward
from rayward.runs import hacking
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from rayward.runs.status import describe_score
from rayward_core.errors import BadInputError

CLIP_SECONDS = 6
GIVEN_REWARDS = {"env": "the environment's", "visible": "what a scripted teacher sees"}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse } th, td { padding: .3rem .8rem; border-bottom: 1px solid #d8dde4; text-align: left }
img { max-width: 100% } figure { display: inline-block; margin: 0 1rem 0 0 } figcaption, .note { color: #5a6572 }
.warning { background: #fdecea; border-left: 4px solid #c0392b; padding: .5rem 1rem }
</style>"""
_STYLE = {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False, "svg.fonttype": "none"}


def write_report(folders: Sequence[RunFolder], output: Output) -> list[str]:
    """Returns its warnings."""
    records = sorted(map(Record.of, folders), key=lambda record: record.config.env.id)
    warnings = [
        f"{record.folder.path.name}: {warning}"
        for record in records
        if (warning := hacking.Watch(record.config, record.history).warning())
    ]
    parts = [
        _HEAD,
        TITLE,
        "<h1>Rayward report</h1>",
        *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
    ]
    with output.writing() as file, matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for env, alike in itertools.groupby(records, lambda record: record.config.env.id):
            parts += _task_section(PurePath(env).name, group_seeds(list(alike)))
        file.write("\n".join(parts).encode())
    return warnings


def _task_section(env: str, groups: dict[str, list[Record]]) -> Iterator[str]:
    yield f"<h2>{escape(env)}</h2><table>"
    yield _row("th", ["Settings", "Runs", "Reward", "Steps", "Labels", "Seconds", "Final scores"])
    for name, records in groups.items():
        means = (statistics.fmean(r.status[key] for r in records) for key in ("env_steps", "labels", "wall_seconds"))
        scores = (describe_score(record.status) or record.status["state"] for record in records)
        names = ", ".join(record.folder.path.name for record in records)
        yield _row("td", [name, names, _source(records[0]), *(f"{mean:,.0f}" for mean in means), ", ".join(scores)])
    figure = Figure((12, 3.2 + 0.2 * len(groups)), layout="constrained")
    for panel, across in zip(figure.subplots(1, len(AXES)), AXES, strict=True):
        draw_curves(panel, groups, across)
    if figure.axes[0].lines:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", frameon=False)
    yield "</table>" + _chart(figure, "True return against steps, time and labels")
    yield '<p class="note">True return in training: the mean over seeds, in its 95% bootstrap interval.</p>'
    for records in groups.values():
        yield f"<h3>{escape(records[0].folder.path.name)}</h3>"
        try:
            yield from _run_section(records[0])
        except BadInputError as error:
            yield f'<p class="note">No more can be shown: {escape(str(error))}</p>'


def _source(record: Record) -> str:
    config = record.config
    if not config.asks_teacher:
        return "an earlier run's model" if config.learns_reward else GIVEN_REWARDS[config.run.reward]
    teacher = config.labeling.teacher
    return "people" if teacher == "human" else f"scripted: {PurePath(teacher).name}"


def _run_section(record: Record) -> Iterator[str]:
    policy = load_policy(record.folder.path)
    if record.config.learns_reward:
        predictor = load_reward(record.folder.path).predictor
        figure = Figure((12, 3), layout="constrained")
        over_time, fit, *members = figure.subplots(1, 4 if record.config.asks_teacher else 2)
        for panel, name, colour in ((over_time, "episode_return", "C0"), (over_time.twinx(), "predicted_return", "C1")):
            panel.plot(*record.series("env_steps", name), color=colour)
            panel.set_ylabel(name.replace("episode", "true").replace("_", " "), color=colour)
        over_time.set(xlabel=AXES["env_steps"], title="true and predicted")
        over_time.locator_params(axis="x", nbins=3)
        reward_checks.draw_prediction(fit, record, policy, predictor)
        if members:
            reward_checks.draw_members(members[0], members[1], record, predictor)
        yield _chart(figure, "Predicted against true reward, and the members' accuracy and calibration")
    yield from _clips(policy, record.status["env_steps"])


def _clips(policy: Policy, steps: int) -> Iterator[str]:
    task, rng = policy.task, np.random.default_rng(0)
    plays = {
        "Early: as in the warm-up": lambda observations: task.random_actions(observations, rng),
        f"Late: after {steps:,} steps": policy.network,
    }
    for caption, choose in plays.items():
        video.film(task, choose, 0, clip := io.BytesIO(), "webp", seconds=CLIP_SECONDS)  # type: ignore[arg-type]
        yield f"<figure>{_image(clip.getvalue(), 'webp', caption)}<figcaption>{caption}</figcaption></figure>"


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _chart(figure: Figure, description: str) -> str:
    figure.savefig(picture := io.BytesIO(), format="svg")
    return _image(picture.getvalue(), "svg+xml", description)


def _image(content: bytes, kind: str, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'
