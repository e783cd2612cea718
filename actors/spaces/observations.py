"""Between Gymnasium's observations and the arrays that the rest of Rayward sees."""

import copy
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.settings import EnvSettings
from actors.spaces.leaves import Flattened, Grid, Index, OneHot, Picture, ShapeError, Vector
from actors.spaces.nesting import Path, at, dotted, walk
from rayward_core.errors import BadInputError, unknown
from rayward_core.specs import WHOLE, Part
from rayward_core.user_code import blaming

LEAST_DISTANCE = 0.01
GOALS = ("desired_goal",), ("achieved_goal",)


class Observations:
    """Each leaf is a part of its own, unless they are `joined` into one vector."""

    def __init__(self, leaves: Sequence[Vector], joined: bool = False, relative_goal: bool = False) -> None:
        self.leaves, self._joined = leaves, joined and len(leaves) > 1
        self._goals = _goals_among(leaves) if relative_goal else None
        shapes = [leaf.shape for leaf in leaves]
        if self._goals:
            shapes[self._goals[0]] = (shapes[self._goals[0]][0] + 1,)
        if self._joined:
            self.parts: tuple[Part, ...] = (Part(WHOLE, "vector", (sum(shape[0] for shape in shapes),)),)
        else:
            names = [WHOLE] if joined else [leaf.name.removeprefix(f"{WHOLE}.") for leaf in leaves]
            self.parts = tuple(
                Part(name, leaf.kind, shape, leaf.states)
                for name, leaf, shape in zip(names, leaves, shapes, strict=True)
            )

    @property
    def has_goal(self) -> bool:
        return _goals_among(self.leaves) is not None

    def read(self, observation: Any) -> list[np.ndarray]:
        """Returns each leaf's checked array."""
        return [leaf.read(at(observation, leaf.path)) for leaf in self.leaves]

    def checked(self, observation: Any) -> list[np.ndarray]:
        """As `read`, but a fault names its key, and the setting that would leave that out."""
        arrays = []
        for leaf in self.leaves:
            try:
                with blaming(f"reading {leaf.name} by the environment's observation_space"):
                    arrays.append(leaf.read(at(observation, leaf.path)))
            except BadInputError as error:
                advice = _without([leaf.path], [one.path for one in self.leaves])
                if isinstance(error, ShapeError) and isinstance(leaf.space, spaces.Box):
                    advice = ". To go by what it gives: --set env.given_shapes=true"
                raise BadInputError(f"{error}{advice}") from error
        return arrays

    def encode_rows(self, arrays: Sequence[Any], xp: Any) -> list[Any]:
        """Turns rows of each leaf into rows of each part, in NumPy or torch."""
        encoded = [leaf.encode(array, xp) for leaf, array in zip(self.leaves, arrays, strict=True)]
        if self._goals:
            desired, achieved = self._goals
            offset = encoded[desired] - encoded[achieved]
            # The last centimetres count most, and no reward should have to learn from a few labels what a distance is.
            log_distance = xp.log((offset * offset).sum(1)[:, None] + LEAST_DISTANCE**2) / 2
            encoded[desired] = xp.concatenate([offset, log_distance], axis=1)
        return [xp.concatenate(encoded, axis=1)] if self._joined else encoded

    def encode(self, observation: Any) -> list[Any]:
        """One row of each part."""
        leaf = self.leaves[0]
        # A bare array is the usual observation, and on a small task the lists would cost a tenth of a step.
        return self.encode_rows(self.read(observation), np) if leaf.path else [leaf.encode(leaf.read(observation), np)]


class History:
    """The latest frames of an episode, `stride` steps apart. At its start the first stands in for those before it."""

    def __init__(self, stack: int, stride: int = 1) -> None:
        self.kept, self.stride = (stack - 1) * stride + 1, stride
        self._frames: list[np.ndarray] = []

    def reset(self) -> None:
        self._frames = []

    def push(self, frame: np.ndarray) -> np.ndarray:
        """Returns the stack [stack, ...] that ends with this frame."""
        self._frames = [*self._frames[1:], frame] if self._frames else [frame] * self.kept
        return np.array(self._frames[:: self.stride])


class Reader:
    """It turns each observation of an episode, as a user's program has it, into a stack of frames."""

    def __init__(self, frame: Callable[..., np.ndarray], history: History) -> None:
        self._frame, self._history = frame, history

    def __copy__(self) -> "Reader":
        return type(self)(self._frame, copy.copy(self._history))

    def reset(self) -> None:
        self._history.reset()

    def push(self, observation: Any, mask: np.ndarray | None = None) -> np.ndarray:
        return self._history.push(self._frame(observation, mask))


def _goals_among(leaves: Sequence[Vector]) -> tuple[int, int] | None:
    places = {leaf.path: place for place, leaf in enumerate(leaves) if type(leaf) is Vector}
    if not all(path in places for path in GOALS):
        return None
    desired, achieved = (places[path] for path in GOALS)
    return (desired, achieved) if leaves[desired].shape == leaves[achieved].shape else None


def holds_pictures(space: spaces.Space) -> bool:
    return any(Picture.describes(inner) for inner, _ in walk(space))


def _without(unwanted: Sequence[Path], paths: Sequence[Path]) -> str:
    """The advice to leave these out, if anything would be left."""
    keys = [dotted(*path) for path in paths if path not in unwanted]
    return f". To leave it out: --set 'env.observation_keys={json.dumps(keys)}'" if keys else ""


def chosen_spaces(space: spaces.Space, keys: Sequence[str]) -> dict[Path, Any]:
    """The innermost spaces under the `keys`, or all if there are none."""
    inner = {path: found for found, path in walk(space)}
    under = {path: {dotted(*path[: end + 1]) for end in range(len(path))} for path in inner}
    for key in set(keys).difference(*under.values()):
        raise unknown("key in env.observation_keys", key, set().union(*under.values()))
    chosen = {path: found for path, found in inner.items() if not keys or under[path].intersection(keys)}
    if unreadable := [path for path, found in chosen.items() if not _has_fixed_size(found)]:
        name, kind = dotted(WHOLE, *unreadable[0]), type(chosen[unreadable[0]]).__name__
        raise BadInputError(f"{name} is a {kind}, which has no fixed size{_without(unreadable, list(chosen))}")
    return chosen


def reshaped(space: spaces.Space, value: Any) -> spaces.Space:
    """A Box takes the shape of the value that it was to describe."""
    if not isinstance(space, spaces.Box) or space.shape == np.shape(value):
        return space
    return spaces.Box(space.low.min(), space.high.max(), np.shape(value), space.dtype.type)


def _has_fixed_size(space: spaces.Space) -> bool:
    try:
        return space.is_np_flattenable and spaces.flatdim(space) >= 0
    except NotImplementedError:
        return False


def leaf_of(space: Any, path: Path, settings: EnvSettings) -> Vector:
    is_apart = not (settings.flatten and path)
    if Picture.describes(space) and is_apart and not (settings.flatten and len(space.shape) == 4):
        return Picture(space, path, settings.frame_size)
    if settings.grids and is_apart and Grid.describes(space):
        return Grid(space, path)
    if isinstance(space, spaces.Discrete) and not path:
        return Index(space)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return OneHot(space, path)
    return (Vector if isinstance(space, spaces.Box | spaces.MultiBinary) else Flattened)(space, path)
