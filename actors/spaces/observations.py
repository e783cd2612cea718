"""Between Gymnasium's observations and the frames that the rest of Rayward sees."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.spaces.leaves import Flattened, Index, OneHot, Picture, Vector
from rayward_core.errors import BadInputError
from rayward_core.specs import WHOLE, Part, TaskSpec


class Observations:
    """Each leaf is a part of its own, unless they are `joined` into one vector."""

    def __init__(self, leaves: Sequence[Vector], joined: bool = False) -> None:
        self.leaves, self._joined = leaves, joined and len(leaves) > 1
        if self._joined:
            self.parts: tuple[Part, ...] = (Part(WHOLE, "vector", (sum(leaf.shape[0] for leaf in leaves),)),)
        else:
            names = [WHOLE] if joined else [leaf.name.removeprefix(f"{WHOLE}.") for leaf in leaves]
            self.parts = tuple(
                Part(name, leaf.kind, leaf.shape, leaf.states) for name, leaf in zip(names, leaves, strict=True)
            )
        self._blank = TaskSpec(self.parts, 0).blank_frames(1)

    def read(self, observation: Any) -> list[np.ndarray]:
        """Returns each leaf's checked array."""
        return [leaf.read(functools.reduce(operator.getitem, leaf.path, observation)) for leaf in self.leaves]

    def encode_rows(self, arrays: Sequence[Any], xp: Any) -> list[Any]:
        """Turns rows of each leaf into rows of each part, in NumPy or torch."""
        encoded = [leaf.encode(array, xp) for leaf, array in zip(self.leaves, arrays, strict=True)]
        return [xp.concatenate(encoded, axis=1)] if self._joined else encoded

    def encode(self, observation: Any) -> np.ndarray:
        """One frame. It is always a new array, since an environment may reuse its own."""
        leaf = self.leaves[0]
        # A bare array is the usual observation, and on a small task the lists would cost a tenth of a step.
        encoded = (
            self.encode_rows(self.read(observation), np) if leaf.path else [leaf.encode(leaf.read(observation), np)]
        )
        if len(encoded) == 1:
            return encoded[0][0].astype(self._blank.dtype, order="C")
        frames = self._blank.copy()
        for part, array in zip(self.parts, encoded, strict=True):
            frames[part.name] = array
        return frames.reshape(())


class History:
    """The latest frames of an episode. At its start the first frame stands in for those before it."""

    def __init__(self, observations: Observations, stack: int) -> None:
        self._observations, self._stack = observations, stack
        self._frames: list[np.ndarray] = []

    def reset(self) -> None:
        self._frames = []

    def push(self, observation: Any) -> np.ndarray:
        """Returns the stack [stack, ...] that ends with this observation's frame."""
        frame = self._observations.encode(observation)
        self._frames = [*self._frames[1:], frame] if self._frames else [frame] * self._stack
        return np.array(self._frames)


def _walk(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The spaces within a Dict or Tuple, in the order in which Gymnasium flattens them."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _walk(inner, (*path, key))
    else:
        yield space, path


def holds_pictures(space: spaces.Space) -> bool:
    return any(Picture.describes(inner) for inner, _ in _walk(space))


def observations_of(space: spaces.Space, size: tuple[int, int], flatten: bool = True) -> Observations:
    """With `flatten`, all but a single index or a single picture become one vector."""
    if not space.is_np_flattenable:
        raise BadInputError(f"observations must have a fixed size, and {space} has none")
    if isinstance(space, spaces.Discrete):
        return Observations([Index(space)])

    def leaf_of(inner: Any, path: tuple[Any, ...]) -> Vector:
        if Picture.describes(inner) and not (flatten and (path or len(inner.shape) == 4)):
            return Picture(inner, path, size)
        if isinstance(inner, spaces.Discrete | spaces.MultiDiscrete):
            return OneHot(inner, path)
        return (Vector if isinstance(inner, spaces.Box | spaces.MultiBinary) else Flattened)(inner, path)

    return Observations([leaf_of(*found) for found in _walk(space)], flatten)
