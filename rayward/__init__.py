"""Rayward trains an agent to do what a person prefers."""

import importlib
from typing import TYPE_CHECKING, Any

from rayward_core.errors import BadInputError, RaywardError, check_system
from rayward_core.name_clashes import claim_names

if TYPE_CHECKING:
    from labeling.teachers.function import compares
    from rayward.own_labels import save_labels
    from rayward.results.policy import load_policy
    from rayward.results.reward import fit_reward, load_reward
    from rayward.runs.labels import load_labels
    from rayward.training import resume, train

__all__ = [
    "BadInputError",
    "RaywardError",
    "compares",
    "fit_reward",
    "load_labels",
    "load_policy",
    "load_reward",
    "resume",
    "save_labels",
    "train",
]

# Imported on first use, so that `rayward status` doesn't wait for torch.
_HOMES = {
    "train": "rayward.training",
    "resume": "rayward.training",
    "load_policy": "rayward.results.policy",
    "load_reward": "rayward.results.reward",
    "fit_reward": "rayward.results.reward",
    "load_labels": "rayward.runs.labels",
    "save_labels": "rayward.own_labels",
    "compares": "labeling.teachers.function",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rayward' has no attribute {name!r}")
    check_system()
    claim_names()
    return getattr(importlib.import_module(_HOMES[name]), name)
