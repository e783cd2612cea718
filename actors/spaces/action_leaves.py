"""The two kinds of array that an action is made of.

`decode` takes NumPy or torch as `xp`, so an exported model decodes with the very code that training does.
"""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.spaces.leaves import NO_BOUND
from actors.spaces.nesting import Path, dotted
from rayward_core.errors import BadInputError

_GIVE_BOUNDS = "give those that make sense, as in --set 'env.action_bounds=[-1, 1]'"


class Numbers:
    """-1 and 1 stand for each dimension's own bounds."""

    def __init__(self, space: spaces.Box, path: Path, bounds: tuple[float, ...]) -> None:
        self.space, self.path, self.name = space, path, dotted("action", *path)
        self.width = math.prod(space.shape)
        self._low, self._high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        if bounds:
            self._low, self._high = np.maximum(self._low, bounds[0]), np.minimum(self._high, bounds[-1])
            if len(bounds) != 2 or bounds[0] >= bounds[1] or (self._low > self._high).any():
                raise BadInputError(f"env.action_bounds should be a low and a high that overlap {space}")
        elif not space.is_bounded():
            raise BadInputError(f"continuous actions need finite bounds, and {self.name} is {space}: {_GIVE_BOUNDS}")
        self._middle, self.reach = self._high / 2 + self._low / 2, self._high / 2 - self._low / 2
        self.whole_numbers = not np.issubdtype(space.dtype, np.floating)

    def check_trainable(self) -> None:
        if self.reach.max() >= NO_BOUND / 2:
            raise BadInputError(f"the bounds of {self.name}, {self.space}, only stand in for none: {_GIVE_BOUNDS}")

    def decode(self, columns: Any, xp: Any) -> Any:
        """Turns [rows, width] into [rows, *space.shape]."""
        reach, middle, low, high = map(xp.asarray, (self.reach, self._middle, self._low, self._high))
        scaled = xp.minimum(xp.maximum(columns * reach + middle, low), high).reshape(-1, *self.space.shape)
        return scaled.round() if self.whole_numbers else scaled

    def encode(self, value: Any) -> np.ndarray:
        if np.size(value) != self.width or value is None:
            raise BadInputError(f"{value!r} is not an action of {self.space}")
        return (np.ravel(value) - self._middle) / np.where(self.reach, self.reach, 1)


class Choices:
    """Each entry of the array is one choice within a group, which is one-hot."""

    whole_numbers = True

    def __init__(self, space: spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary, path: Path) -> None:
        self.space, self.path, self.name = space, path, dotted("action", *path)
        if isinstance(space, spaces.MultiBinary):
            space = spaces.MultiDiscrete(np.full(space.shape, 2))
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        self.groups: list[int] = np.ravel(sizes).tolist()
        self.width, self._starts = sum(self.groups), np.ravel(space.start).astype(np.int64)

    def decode(self, columns: Any, xp: Any) -> Any:
        """Turns [rows, width] into [rows, *space.shape]."""
        ends = np.cumsum(self.groups).tolist()
        chosen = [columns[:, end - size : end].argmax(1) for size, end in zip(self.groups, ends, strict=True)]
        return (xp.stack(chosen, 1) + xp.asarray(self._starts)).reshape(-1, *self.space.shape or ())

    def encode(self, value: Any) -> np.ndarray:
        if np.size(value) == len(self.groups) and value is not None:
            chosen = zip(self.groups, np.ravel(value) - self._starts, strict=True)
            one_hot = np.concatenate([np.arange(size) == index for size, index in chosen])
            if one_hot.sum() == len(self.groups):
                return one_hot
        raise BadInputError(f"{value!r} is not one of the task's actions")
