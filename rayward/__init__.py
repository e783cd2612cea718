"""Rayward trains an agent to do what a person prefers."""

import importlib
from typing import TYPE_CHECKING, Any

from rayward_core.errors import BadInputError, RaywardError
from rayward_core.namesakes import claim_names

if TYPE_CHECKING:
    from rayward.labels import load_labels
    from rayward.policy import load_policy
    from rayward.reward import fit_reward, load_reward
    from rayward.training import resume, train

__all__ = [
    "BadInputError",
    "RaywardError",
    "fit_reward",
    "load_labels",
    "load_policy",
    "load_reward",
    "resume",
    "train",
]

# Imported on first use, so that `rayward status` doesn't wait for torch.
_HOMES = {
    "train": "training",
    "resume": "training",
    "load_policy": "policy",
    "load_reward": "reward",
    "fit_reward": "reward",
    "load_labels": "labels",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rayward' has no attribute {name!r}")
    claim_names()
    return getattr(importlib.import_module(f"rayward.{_HOMES[name]}"), name)
