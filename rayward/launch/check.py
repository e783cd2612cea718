"""What a run would see and choose, found without starting one."""

import json
import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from actors.cameras import Camera
from labeling import selection
from labeling.teachers import HUMAN
from rayward.config import schema
from rayward.launch import inheritance, new_run, opening, preflight
from rayward.launch.compose import compose
from rayward.results import video
from rayward.runs.outputs import Output
from rayward.supervisor import memory, sizes
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError
from rayward_core.preferences import Needs
from rayward_core.settings import Layer

STARTING_SECONDS = 15
ANSWER_SECONDS = 5
"""Ibarz et al. 2018 got 750 answers an hour from their people."""
GAP = 8
Report = dict[str, Any]


def check(env: str, asked: Layer, sample: Output) -> Report:
    """Raises what `train` would, if the task can't even be read. Any other refusal is the report's `refusal`."""
    video.check_kind(kind := sample.path.suffix[1:].lower())
    config, task = compose(env, asked, render=True)
    measures, spec, refusal = task.measures, task.spec, None
    try:
        job = preflight.check(config, task, inheritance.check_sources(config, task))
        memory.check(job, config.actors.count)
    except BadInputError as error:
        job, refusal = Job(config, task, Needs(), None, measures.notices), str(error)
    findings = [*job.notices]
    if measures.picture_trouble and not refusal:
        findings.append(f"There can be no clips for a person, since {measures.picture_trouble}.")
    pictures = _sample_pair(job, measures.camera) if measures.camera else None
    if measures.camera and pictures:
        with sample.writing() as file:
            video.write(iter(pictures[0]), pictures[1], file, kind, sample.mark)
    plain, chosen = schema.settings_of(new_run.public(schema.build(asked))), schema.settings_of(new_run.public(config))
    return {
        "env": config.env.id,
        "observations": {leaf.name: leaf.describe() for leaf in task.observations.leaves},
        "frame_stack": spec.stack,
        "actions": spec.describe_actions(),
        "episode_limit": task.random_episode.cut_off_at or measures.declared_limit,
        "copies": config.instances_of(config.actors.count)[-1].stop,
        "step_seconds": measures.step_cost,
        "picture_seconds": measures.picture_cost,
        "algo": config.algorithm_name,
        "steps": config.run.steps,
        "labels": config.labeling.labels * config.asks_teacher,
        "estimated_seconds": round(_estimated_seconds(job)),
        "defaults": {name: value for name, value in chosen.items() if value != plain[name] and name != "env.id"},
        "video": str(sample.path) if pictures else None,
        "findings": findings,
        "refusal": refusal,
    }


def _estimated_seconds(job: Job) -> float:
    """The actors, the learner and a person work at the same time, so the slowest of them sets the pace."""
    config, each = job.config, sizes.seconds_per_unit(job.config, job.task.spec)
    playing = config.run.steps * (job.task.measures.step_cost + each["collect"]) / config.actors.count
    passes = config.pacer.samples_per_insert if not config.on_policy else config.learner.epochs
    learning = config.run.steps * passes * each["learn"]
    answering = ANSWER_SECONDS * config.labeling.labels * (config.asks_teacher and config.labeling.teacher == HUMAN)
    return STARTING_SECONDS + max(playing + learning if config.on_policy else max(playing, learning), answering)


def _sample_pair(job: Job, camera: Camera) -> tuple[list[np.ndarray], float] | None:
    """A first question, chosen as a run would choose it: its two clips side by side, and their frame rate."""
    candidates, length = opening.random_segments(job, camera), job.config.labeling.segment_steps
    if len(candidates) < 2:
        return None
    pairs = np.transpose(np.triu_indices(len(candidates), 1))
    chosen = pairs[selection.contrast([candidate.segment for candidate in candidates], pairs).argmax()]
    reels = [camera.reel(candidates[index].scene, length) for index in chosen]
    return list(_side_by_side(*(pictures for pictures, _ in reels))), reels[0][1]


def _side_by_side(first: list[np.ndarray], second: list[np.ndarray]) -> Iterator[np.ndarray]:
    gap = np.full((len(first[0]), GAP, 3), 255, np.uint8)
    for index in range(max(len(first), len(second))):
        left, right = (pictures[min(index, len(pictures) - 1)] for pictures in (first, second))
        yield np.hstack([left, gap, right])[..., ::-1]


def describe(report: Report) -> str:
    picture, limit = report["picture_seconds"], report["episode_limit"]
    defaults = (f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in report["defaults"].items())
    rows = {
        "Observations": [f"{name}: {reading}" for name, reading in report["observations"].items()],
        "Frames": [f"the last {report['frame_stack']}"] * (report["frame_stack"] > 1),
        "Actions": [report["actions"]],
        "Episodes": [f"up to {limit:,} steps" if limit else "no time limit was seen"],
        "Cost": [f"{_ms(report['step_seconds'])} a step" + (f", {_ms(picture)} a picture" if picture else "")],
        "Copies": [f"{report['copies']} open at once"],
        "Run": [
            f"{report['algo']} for {report['steps']:,} steps, with {report['labels']:,} labels",
            f"very roughly {math.ceil(report['estimated_seconds'] / 60):,} min",
        ],
        "Defaults": textwrap.wrap("  ".join(defaults), 100, break_on_hyphens=False),
        "Sample pair": [report["video"]] * bool(report["video"]),
        "Note": report["findings"],
    }
    return "\n".join(f"{title * (not n):14}{line}" for title, lines in rows.items() for n, line in enumerate(lines))


def _ms(seconds: float) -> str:
    return f"{float(f'{1000 * seconds:.2g}'):g} ms"
