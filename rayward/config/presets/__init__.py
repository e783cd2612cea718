"""Defaults that follow from the preset and the task. Whatever the user sets goes over them.

A preset is the rules of fast.toml, then the defaults of the task's family, tasks.toml, and its own file.
"""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from actors.task import Task
from learner.algorithms.table import ALGORITHMS
from rayward.config.schema import Config, flatten
from rayward_core.settings import Layer

FOLDER = Path(__file__).parent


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
        "slow": task.is_slow,
        "env": task.settings.id,
        "task": task.record.name,
    }
    layer: Layer = {"run.algo": algo, "learner.tabular": tabular} | _rules("fast", facts)
    layer |= task.family.defaults(task, layer, draft.learns_reward, facts["data"] == "rounds")
    layer |= _rules("tasks", facts) | (_rules(preset, facts) if preset != "fast" else {})
    return layer | {"learner.threads": min(layer.get("learner.threads", 1), os.cpu_count() or 1)}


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
