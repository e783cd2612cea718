"""Scripted policies for --demos."""

import functools
import warnings

import numpy as np


def _follow_script(name: str, observation: np.ndarray) -> np.ndarray:
    """Meta-World has a script for each of its tasks."""
    from metaworld import policies

    with warnings.catch_warnings(action="ignore"):
        return getattr(policies, f"Sawyer{name}V3Policy")().get_action(observation.copy()).clip(-1, 1)


press_button = functools.partial(_follow_script, "ButtonPress")
open_window = functools.partial(_follow_script, "WindowOpen")


def rock_car(observation: np.ndarray) -> int:
    """It pushes the way that the car rolls, which reaches the flag in about 120 steps."""
    return 2 * int(observation[1] > 0)


def spin(observation: np.ndarray) -> np.ndarray:
    """This is a poor policy for Pendulum: it swings the rod up, and then round and round."""
    return np.copysign([2.0], observation[2])
