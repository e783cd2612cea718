"""Scripted policies for --demos."""

import functools
import warnings
from typing import Any

import numpy as np


@functools.cache
def _button_presser() -> Any:
    from metaworld.policies import SawyerButtonPressV3Policy

    return SawyerButtonPressV3Policy()


def press_button(observation: np.ndarray) -> np.ndarray:
    """This is Meta-World's own script for the task."""
    with warnings.catch_warnings(action="ignore"):
        return _button_presser().get_action(observation).clip(-1, 1)


def rock_car(observation: np.ndarray) -> int:
    """It pushes the way that the car rolls, which reaches the flag in about 120 steps."""
    return 2 * int(observation[1] > 0)
