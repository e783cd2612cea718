"""Rayward trains an agent to do what a person prefers."""

import importlib
from typing import TYPE_CHECKING, Any

from rayward_core.errors import BadInputError, RaywardError

if TYPE_CHECKING:
    from rayward.labels import load_labels
    from rayward.policy import load_policy
    from rayward.reward import fit_reward, load_reward
    from rayward.training import train

__all__ = ["BadInputError", "RaywardError", "fit_reward", "load_labels", "load_policy", "load_reward", "train"]

# Imported on first use, so that `rayward status` doesn't wait for torch.
_HOMES = {
    "train": "training",
    "load_policy": "policy",
    "load_reward": "reward",
    "fit_reward": "reward",
    "load_labels": "labels",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rayward' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rayward.{_HOMES[name]}"), name)
