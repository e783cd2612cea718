"""What networks and replay need to know about a task."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

ObservationKind = Literal["vector", "image", "index"]


@dataclass(frozen=True)
class TaskSpec:
    """An observation is the last `stack` frames, joined along their first axis.

    A frame is a float32 vector, a uint8 image (channels, height, width), or one int64 index below `states`.
    An action is an index below `actions`, or if `continuous`, that many numbers with the bounds at -1 and 1.
    """

    kind: ObservationKind
    frame_shape: tuple[int, ...]
    actions: int
    stack: int = 1
    states: int = 0
    continuous: bool = False

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.actions,) if self.continuous else ()

    @property
    def action_dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.continuous else np.int32)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype({"vector": np.float32, "image": np.uint8, "index": np.int64}[self.kind])

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (self.stack * self.frame_shape[0], *self.frame_shape[1:])

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * self.dtype.itemsize

    def observations(self, frames: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The observations whose newest frames are `frames[rows]`."""
        stacks = frames.take(rows[..., None] + np.arange(1 - self.stack, 1), axis=0)
        return stacks.reshape(*rows.shape, *self.observation_shape)
