"""Between Gymnasium's action spaces and the indices or unit vectors that the rest of Rayward sees."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.spaces.leaves import NO_BOUND
from rayward_core.errors import BadInputError

MOST_ACTIONS = 4096
_GIVE_BOUNDS = "give those that make sense, as in --set 'env.action_bounds=[-1, 1]'"


class DiscreteActions:
    """`choices` is every action of the space, in the order of Rayward's indices."""

    continuous = False
    whole_numbers = True

    def __init__(self, choices: list[Any]) -> None:
        self.choices, self.size = choices, len(choices)
        self._indices = {_hashable(action): index for index, action in enumerate(choices)}

    def decode(self, actions: np.ndarray) -> list[Any]:
        """Gives each action as the environment takes it."""
        return [self.choices[index] for index in actions.tolist()]

    def decode_rows(self, actions: Any, xp: Any) -> Any:
        """The same as one array, in NumPy or torch."""
        return xp.asarray(np.array(self.choices, np.int64))[actions]

    def check_trainable(self) -> None:
        pass

    def encode(self, action: Any) -> np.ndarray:
        if _hashable(action) not in self._indices:
            raise BadInputError(f"{action!r} is not one of the task's actions")
        return np.array(self._indices[_hashable(action)], np.int32)

    def random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.size, size=shape)


class BoxActions:
    """-1 and 1 stand for each dimension's own bounds."""

    continuous = True

    def __init__(self, space: spaces.Box, bounds: tuple[float, ...]) -> None:
        self.space, self.size = space, math.prod(space.shape)
        self.low, self.high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        if bounds:
            self.low, self.high = np.maximum(self.low, bounds[0]), np.minimum(self.high, bounds[-1])
            if len(bounds) != 2 or bounds[0] >= bounds[1] or (self.low > self.high).any():
                raise BadInputError(f"env.action_bounds should be a low and a high that overlap {space}")
        elif not space.is_bounded():
            raise BadInputError(f"continuous actions need finite bounds, and {space} has none: {_GIVE_BOUNDS}")
        self.middle, self.reach = self.high / 2 + self.low / 2, self.high / 2 - self.low / 2
        self.whole_numbers = not np.issubdtype(space.dtype, np.floating)

    def check_trainable(self) -> None:
        if self.reach.max() >= NO_BOUND / 2:
            raise BadInputError(f"the actions' bounds in {self.space} only stand in for none: {_GIVE_BOUNDS}")

    def decode(self, actions: np.ndarray) -> list[Any]:
        return list(self.decode_rows(actions, np).astype(self.space.dtype))

    def decode_rows(self, actions: Any, xp: Any) -> Any:
        reach, middle, low, high = map(xp.asarray, (self.reach, self.middle, self.low, self.high))
        scaled = xp.minimum(xp.maximum(actions * reach + middle, low), high).reshape(-1, *self.space.shape)
        return scaled.round() if self.whole_numbers else scaled

    def encode(self, action: Any) -> np.ndarray:
        if np.size(action) != self.size or action is None:
            raise BadInputError(f"{action!r} is not an action of {self.space}")
        return ((np.ravel(action) - self.middle) / np.where(self.reach, self.reach, 1)).astype(np.float32)

    def random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return 2 * rng.random((*shape, self.size), np.float32) - 1


Actions = DiscreteActions | BoxActions


def _hashable(action: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(action).tolist())


def actions_of(space: spaces.Space, bounds: tuple[float, ...] = ()) -> Actions:
    if isinstance(space, spaces.Box):
        return BoxActions(space, bounds)
    if bounds:
        raise BadInputError(f"env.action_bounds is for continuous actions, and these are {space}")
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), dtype=np.int8)
    if isinstance(space, spaces.Discrete):
        ranges = [range(space.start, space.start + space.n)]
    elif isinstance(space, spaces.MultiDiscrete):
        ranges = [range(start, start + size) for start, size in zip(space.start.flat, space.nvec.flat, strict=True)]
    else:
        raise BadInputError(f"actions must be Box, Discrete, MultiDiscrete or MultiBinary, not {space}")
    if math.prod(map(len, ranges)) > MOST_ACTIONS:
        raise BadInputError(f"there may be up to {MOST_ACTIONS} discrete actions, and {space} has more")
    if isinstance(space, spaces.Discrete):
        return DiscreteActions(list(ranges[0]))
    return DiscreteActions(
        [np.array(action, space.dtype).reshape(space.shape) for action in itertools.product(*ranges)]
    )
