"""Between Gymnasium's observation spaces and the frames that the rest of Rayward sees."""

import math
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from rayward_core.errors import BadInputError
from rayward_core.specs import ObservationKind

SMALLEST_IMAGE_SIDE = 32
MOST_STATES = 1_000_000


def shrink(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averages over areas, so a two-pixel ball never falls between the samples."""
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


class Observations:
    """`encode` always makes a new array, since an environment may reuse its own."""

    kind: ObservationKind = "vector"
    space: spaces.Space
    states = 0

    def __init__(self, space: spaces.Space) -> None:
        if not space.is_np_flattenable:
            raise BadInputError(f"observations must have a fixed size, and {space} has none")
        self.space = space
        self.frame_shape: tuple[int, ...] = (spaces.flatdim(space),)

    def encode(self, observation: Any) -> np.ndarray:
        return np.array(spaces.flatten(self.space, observation), np.float32)


class _BoxObservations(Observations):
    def encode(self, observation: Any) -> np.ndarray:
        return np.array(observation, np.float32).reshape(self.frame_shape)


class _IndexObservations(Observations):
    kind = "index"

    def __init__(self, space: spaces.Discrete) -> None:
        if space.n > MOST_STATES:
            raise BadInputError(f"Discrete observations may have up to {MOST_STATES:,} values, not {space.n:,}")
        self.space = space
        self.frame_shape, self.states, self._start = (1,), int(space.n), int(space.start)

    def encode(self, observation: Any) -> np.ndarray:
        index = int(observation) - self._start
        if not 0 <= index < self.states:
            raise BadInputError(f"the environment gave the observation {observation}, which is outside its space")
        return np.array([index], np.int64)


class ImageObservations(Observations):
    kind = "image"

    def __init__(self, space: spaces.Box, channel_axis: int, size: tuple[int, int]) -> None:
        self.shape, self.channel_axis, self._size = (*space.shape, 1)[:3], channel_axis, size
        self.space, self.gain = space, 255 / float(space.high.max())
        self.frame_shape = (self.shape[channel_axis], *size)

    def encode(self, observation: Any) -> np.ndarray:
        image = np.moveaxis(np.reshape(observation, self.shape), self.channel_axis, 2)
        small = shrink(np.ascontiguousarray(image, np.float32), self._size) * self.gain
        return np.atleast_3d(small).transpose(2, 0, 1).round().astype(np.uint8, order="C")


class AtariObservations(Observations):
    """Frames, or stacks of them, that `AtariGame` has prepared."""

    kind = "image"

    def __init__(self, size: tuple[int, int], stack: int) -> None:
        self.space, self.frame_shape = spaces.Box(0, 255, (stack, *size), np.uint8), (1, *size)

    def encode(self, observation: Any) -> np.ndarray:
        if np.shape(observation)[-2:] != self.frame_shape[1:]:
            raise BadInputError("an Atari policy plays the environment from its own make_env()")
        return np.array(observation, np.uint8, ndmin=3)


def observations_of(space: spaces.Space, image_size: tuple[int, int]) -> Observations:
    if isinstance(space, spaces.Discrete):
        return _IndexObservations(space)
    if not isinstance(space, spaces.Box):
        return Observations(space)
    if len(space.shape) in (2, 3) and space.low.min() == 0 and 0 < space.high.max() < math.inf:
        shape = (*space.shape, 1)[:3]
        channel_axis = 0 if shape[0] < shape[2] else 2
        if min(shape[1], shape[2 - channel_axis]) >= SMALLEST_IMAGE_SIDE:
            return ImageObservations(space, channel_axis, image_size)
    return _BoxObservations(space)
