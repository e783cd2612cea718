"""Runs of consecutive steps, and packing them into a chunk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rayward_core.experience import Chunk
from rayward_core.specs import TaskSpec


@dataclass
class Stretch:
    """It starts with the frames of its first observation, and each step adds the frame that it led to."""

    frames: list[np.ndarray]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    discounts: list[float] = field(default_factory=list)

    def add(self, action: Any, reward: float, discount: float, frame: np.ndarray) -> None:
        self.actions.append(action)
        self.rewards.append(reward)
        self.discounts.append(discount)
        self.frames.append(frame)


def pack(stretches: Sequence[Stretch], spec: TaskSpec) -> Chunk:
    frames = np.array([frame for stretch in stretches for frame in stretch.frames])
    actions, ahead = np.zeros((len(frames), *spec.action_shape), spec.action_dtype), np.zeros(len(frames), np.int32)
    rewards, discounts = np.zeros((2, len(frames)), np.float32)
    end = 0
    for stretch in stretches:
        end += len(stretch.frames)
        steps = len(stretch.actions)
        rows = slice(end - 1 - steps, end - 1)
        actions[rows], rewards[rows], discounts[rows] = stretch.actions, stretch.rewards, stretch.discounts
        ahead[rows] = np.arange(steps, 0, -1)
    return Chunk(frames, actions, rewards, discounts, ahead)
