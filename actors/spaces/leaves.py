"""Each kind of array that an observation is made of, and what becomes of it.

`encode` takes NumPy or torch as `xp`, so an exported model encodes with the very code that training does.
"""

import math
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from actors.spaces.nesting import dotted
from rayward_core.errors import BadInputError
from rayward_core.specs import WHOLE, Kind

SMALLEST_PICTURE_SIDE = 32
SMALLEST_GRID_SIDE = 5
MOST_GRID_LEVELS = 32
MOST_STATES = 1_000_000
NO_BOUND = 1e9
"""A bound from here up, such as the largest float, only stands in for infinity."""
OVERSHOOT = 1.1


class ShapeError(BadInputError):
    pass


def shrink(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averages over areas, so a two-pixel ball never falls between the samples."""
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


class Vector:
    """Numbers, as they are. `path` is the keys that lead to the array within an observation."""

    kind: Kind = "vector"
    states = 0
    keeps_cells = False
    reading = "standardised, as a vector of {}"

    def __init__(self, space: Any, path: tuple[Any, ...]) -> None:
        self.space, self.path, self._given_shape = space, path, space.shape
        self.name = dotted(WHOLE, *path)
        self.shape: tuple[int, ...] = (spaces.flatdim(space),)

    def describe(self) -> str:
        """What it is, and how it is read."""
        given, read = ("x".join(map(str, shape)) for shape in (self.space.shape or (), self.shape))
        return f"{type(self.space).__name__}{given and f' of {given}'}, {self.reading.format(read, self.states)}"

    def read(self, value: Any) -> np.ndarray:
        """The environment's value as a checked array of the space's shape."""
        array = np.asarray(value)
        if array.shape == self._given_shape:
            return array
        if not self._is_same_layout(array.squeeze().shape, tuple(side for side in self.space.shape if side != 1)):
            raise ShapeError(f"{self.name} has the shape {array.shape}, but its space says {self.space.shape}")
        return array.reshape(self.space.shape)

    def _is_same_layout(self, given: tuple[int, ...], declared: tuple[int, ...]) -> bool:
        return given == declared or (math.prod(given) == math.prod(declared) and 1 in (len(given), len(declared)))

    def encode(self, values: Any, xp: Any) -> Any:
        """Rows of values [rows, *space.shape] as [rows, *self.shape]."""
        return xp.asarray(values, dtype=xp.float32).reshape(-1, *self.shape)


class Flattened(Vector):
    """Text, and any other space of a fixed size that only Gymnasium can turn into numbers."""

    def read(self, value: Any) -> np.ndarray:
        return np.asarray(spaces.flatten(self.space, value))


class OneHot(Vector):
    reading = "one-hot, as a vector of {}"

    def __init__(self, space: spaces.Discrete | spaces.MultiDiscrete, path: tuple[Any, ...]) -> None:
        super().__init__(space, path)
        self._sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        self._owners = np.repeat(np.arange(np.size(self._sizes)), np.ravel(self._sizes))
        starts = zip(np.ravel(space.start), np.ravel(self._sizes), strict=True)
        self._meanings = np.concatenate([int(start) + np.arange(size) for start, size in starts])

    def read(self, value: Any) -> np.ndarray:
        array = super().read(value)
        if not ((array >= self.space.start) & (array - self.space.start < self._sizes)).all():
            raise BadInputError(f"the environment gave {value} as {self.name}, which is outside its space")
        return array

    def encode(self, values: Any, xp: Any) -> Any:
        chosen = values.reshape(-1, np.size(self._sizes))[:, xp.asarray(self._owners)]
        return xp.asarray(chosen == xp.asarray(self._meanings), dtype=xp.float32)


class Index(Vector):
    """A whole observation that is one of so many `states`."""

    kind = "index"
    reading = "as one of {1:,} states"

    def __init__(self, space: spaces.Discrete) -> None:
        if space.n > MOST_STATES:
            raise BadInputError(f"Discrete observations may have up to {MOST_STATES:,} values, not {space.n:,}")
        super().__init__(space, ())
        self.shape, self.states, self._start = (1,), int(space.n), int(space.start)

    def read(self, value: Any) -> np.ndarray:
        if not 0 <= int(value) - self._start < self.states:
            raise BadInputError(f"the environment gave the observation {value}, which is outside its space")
        return np.array(int(value))

    def encode(self, values: Any, xp: Any) -> Any:
        return values.reshape(-1, 1) - self._start


class Picture(Vector):
    """Channels first or last, and perhaps stacked by the environment. It becomes bytes [channels, height, width]."""

    kind = "image"
    reading = "as a picture of {}"

    def __init__(self, space: spaces.Box, path: tuple[Any, ...], size: tuple[int, int]) -> None:
        super().__init__(space, path)
        self._channels_last, channels, self._sides = _layout(space.shape)
        self.shape, self._brightest = (channels, *size), float(space.high.max())
        self._is_ready = (space.dtype, self._brightest, self._sides) == (np.uint8, 255, size)
        self._down, self._across = _shrinking(self._sides, size)

    @staticmethod
    def describes(space: spaces.Space) -> bool:
        if not (isinstance(space, spaces.Box) and len(space.shape) in (2, 3, 4)):
            return False
        large = min(_layout(space.shape)[2]) >= SMALLEST_PICTURE_SIDE
        return large and bool(space.low.min() == 0 and 0 < space.high.max() < NO_BOUND)

    def read(self, value: Any) -> np.ndarray:
        array = super().read(value)
        if self._brightest != 255 or array.dtype.type is not np.uint8:
            low, high = float(array.min()), float(array.max())
            if not (1 - OVERSHOOT) * self._brightest <= low <= high <= OVERSHOOT * self._brightest:
                raise BadInputError(
                    f"{self.name} runs from {low:g} to {high:g}, but its space from 0 to {self._brightest:g}"
                )
        return array

    def check_brightness(self, array: np.ndarray) -> None:
        if array.dtype.kind == "f" and 0 < array.max() <= 1 and self._brightest >= 255 and (array % 1).any():
            raise BadInputError(
                f"{self.name} runs from 0 to 1, but its space to {self._brightest:g}: it would be black"
            )

    def encode(self, values: Any, xp: Any) -> Any:
        planes = (xp.moveaxis(values, -1, -3) if self._channels_last else values).reshape(
            -1, self.shape[0], *self._sides
        )
        if self._is_ready:
            return planes
        small = xp.asarray(self._down) @ xp.asarray(planes, dtype=xp.float32) @ xp.asarray(self._across)
        return (small * (255 / self._brightest)).round().clip(0, 255)


class Grid(Vector):
    """A small board with a channel for each kind of thing. It is read as a picture that keeps every cell."""

    kind = "image"
    keeps_cells = True
    reading = "as a grid of {}"

    def __init__(self, space: Any, path: tuple[Any, ...]) -> None:
        super().__init__(space, path)
        self._channels_last, self._highest = _has_channels_last(space.shape), np.max(getattr(space, "high", 1)).item()
        self.shape = (space.shape[2], *space.shape[:2]) if self._channels_last else space.shape

    @staticmethod
    def describes(space: spaces.Space) -> bool:
        if not (isinstance(space, spaces.Box | spaces.MultiBinary) and len(space.shape) == 3):
            return False
        sides = space.shape[:2] if _has_channels_last(space.shape) else space.shape[1:]
        has_levels = (
            isinstance(space, spaces.MultiBinary) or 0 == space.low.min() < space.high.max() <= MOST_GRID_LEVELS
        )
        return bool(has_levels) and SMALLEST_GRID_SIDE <= min(sides) < SMALLEST_PICTURE_SIDE

    def encode(self, values: Any, xp: Any) -> Any:
        planes = xp.asarray(xp.moveaxis(values, -1, -3) if self._channels_last else values, dtype=xp.float32)
        return (planes.reshape(-1, *self.shape) * (255 / self._highest)).round().clip(0, 255)


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    """A board may have more channels than cells in a row, so its sides are taken to be the two that are most alike."""
    first, middle, last = map(math.log1p, shape)
    return abs(first - middle) <= abs(middle - last)


def _layout(shape: tuple[int, ...]) -> tuple[bool, int, tuple[int, ...]]:
    """Whether a picture's channels come last, how many there are, and its height and width."""
    channels_last = len(shape) > 2 and shape[-1] <= shape[-3]
    sides = shape[-3:-1] if channels_last else shape[-2:]
    return channels_last, math.prod(shape) // max(1, math.prod(sides)), sides


def _shrinking(sides: tuple[int, ...], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """`shrink` is linear along each side, so two matrices do its work, for any number of channels."""
    # Where either side grows, OpenCV interpolates along both. Doubling the other side puts it in that mode.
    other = 2 if size[0] > sides[0] or size[1] > sides[1] else 1
    down, across = (
        shrink(np.eye(side, dtype=np.float32), (length, other * side))[:, ::other]
        for side, length in zip(sides, size, strict=True)
    )
    return down.copy(), across.T.copy()
