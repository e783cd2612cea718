"""Defaults that follow from the preset and the task. Whatever the user sets goes over them.

A preset is the rules of fast.toml, then the defaults of the task's family, those of vectors.py, and last its own
file, or for `fast`, those of games.py, slow.py and head_start.py.
"""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import cv2

from actors.task import Task
from labeling.teachers import HUMAN
from learner.algorithms.table import ALGORITHMS
from rayward.config.presets import games, head_start, slow, vectors
from rayward.config.schema import Config, build, flatten, settings_of
from rayward_core.settings import Layer

FOLDER = Path(__file__).parent
STEPS_PER_ANSWER = 4000
MOST_LENGTHENING = 4
WIDE_LAYER = 256
"""From this width on, SAC's learner is nearly all of a run's work, and gets a second thread."""


def defaults_for(task: Task, draft: Config, asked: Collection[str]) -> Layer:
    """`draft` holds the settings that were `asked` for."""
    preset = draft.run.preset
    algo = draft.run.algo if "run.algo" in asked else _usual_algo(task, preset)
    tabular = algo == "tabular" or (algo == "dqn" and task.spec.states > 0 and preset != "nature")
    facts = {
        "algo": "dqn" if algo == "tabular" else algo,
        "tabular": draft.learner.tabular if "learner.tabular" in asked else tabular,
        "data": ALGORITHMS[algo].data,
        "actions": "continuous" if task.spec.continuous else "discrete",
        "pictures": task.spec.has_pictures,
        "grids": task.settings.grids,
        "task": task.record.name,
    }
    rounds = facts["data"] == "rounds"
    layer: Layer = settings_of(build({})) | {"run.algo": algo, "learner.tabular": tabular} | _rules("fast", facts)
    # A control has all the defaults of the preference run that it is compared with.
    layer |= task.family.defaults(task, layer, draft.run.reward != "env", rounds)
    has_vectors = not (task.spec.has_pictures or facts["tabular"])
    if has_vectors and task.spec.continuous:
        layer |= vectors.for_continuous_actions(task, rounds, layer)
        layer |= vectors.for_unseen_effort(task) if algo == "sac" and draft.run.reward != "env" else {}
    elif has_vectors and algo == "dqn":
        layer |= vectors.for_dqn(task)
    given = {name: value for name, value in settings_of(draft).items() if name in asked}
    if preset != "fast":
        layer |= _rules(preset, facts)
    else:
        layer |= head_start.shortened(layer) if draft.has_head_start and has_vectors else {}
        layer |= games.for_events(task.spec, layer, given)
        layer |= games.for_dqn(task.spec, layer, given) if task.spec.has_pictures and algo == "dqn" else {}
        has_person = draft.asks_teacher and draft.labeling.teacher == HUMAN
        if task.is_slow:
            layer |= slow.for_a_slow_task(task, layer, rounds, has_person)
        elif has_person:
            layer |= _for_a_person(layer | given)
        layer |= vectors.for_few_labels(task, layer, given) if has_vectors else {}
    layer |= head_start.held_at_first(layer | given, rounds, task.episode_limit) if draft.has_head_start else {}
    is_wide = algo == "sac" and has_vectors and max((layer | given)["learner.hidden"], default=0) >= WIDE_LAYER
    # Unlike Python's count, this one heeds a container's quota, and threads that wait for a core are worse than none.
    return layer | {"learner.threads": min(max(layer["learner.threads"], 1 + is_wide), cv2.getNumberOfCPUs())}


def _for_a_person(settings: Layer) -> Layer:
    """The agent can take thousands of steps while a person judges one pair."""
    usual, earned = settings["run.steps"], STEPS_PER_ANSWER * settings["labeling.labels"]
    return {"run.steps": min(MOST_LENGTHENING * usual, max(usual, earned))}


def _usual_algo(task: Task, preset: str) -> str:
    if preset == "christiano":
        return "a2c" if task.spec.has_pictures else "trpo"
    return "sac" if task.spec.continuous and preset == "fast" else "dqn"


def _rules(name: str, facts: Mapping[str, Any]) -> Layer:
    layer: Layer = {}
    for rule in tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))["rule"]:
        wanted = {
            fact: values if isinstance(values, list) else [values] for fact, values in rule.pop("when", {}).items()
        }
        if all(facts[fact] in values for fact, values in wanted.items()):
            layer |= flatten(rule)
    return layer
