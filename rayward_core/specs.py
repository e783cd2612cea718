"""What networks and replay need to know about a task."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

Kind = Literal["vector", "image", "index", "mask"]
Arrays = dict[str, np.ndarray]
WHOLE = "observation"
"""The name of an observation's only part."""
MASK = "legal actions"
"""The name under which a frame holds its action mask. No network takes that as an input."""


class Frames(Protocol):
    """An array of frames, or what holds them in its place."""

    def take(self, rows: np.ndarray, /, axis: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Part:
    """One array of a frame: a vector, an image (channels, height, width), an index below `states`, or a mask."""

    name: str
    kind: Kind
    shape: tuple[int, ...]
    states: int = 0

    @property
    def dtype(self) -> np.dtype:
        return np.dtype({"vector": np.float32, "image": np.uint8, "index": np.int64, "mask": np.bool_}[self.kind])

    def stacked_shape(self, stack: int) -> tuple[int, ...]:
        return (stack * self.shape[0], *self.shape[1:])

    def input_shape(self, stack: int) -> tuple[int, ...]:
        """A network sees an index as one-hot."""
        return (stack * self.states,) if self.kind == "index" else self.stacked_shape(stack)

    def __str__(self) -> str:
        return f"{self.name}: {self.kind} of {self.states or 'x'.join(map(str, self.shape))}"


@dataclass(frozen=True)
class TaskSpec:
    """An observation has an array for each part: that of the last `stack` frames, joined along its first axis.

    Frames are rows of one array, which has a field for each part if there are several. An action is an index below
    `actions`, or if `continuous`, that many floats: numbers with the bounds at -1 and 1, and then a one-hot choice
    in each of the `groups`.
    """

    parts: tuple[Part, ...]
    actions: int
    stack: int = 1
    continuous: bool = False
    groups: tuple[int, ...] = ()
    masked: bool = False
    """Whether each frame says which actions, or which choices of the groups, are legal."""

    @classmethod
    def plain(
        cls,
        kind: Kind,
        frame_shape: tuple[int, ...],
        actions: int,
        stack: int = 1,
        states: int = 0,
        continuous: bool = False,
    ) -> "TaskSpec":
        """The spec of a task whose observation has one part."""
        return cls((Part(WHOLE, kind, tuple(frame_shape), states),), actions, stack, continuous)

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.parts))}; stacks of {self.stack}; {self.describe_actions()})"

    def describe_actions(self) -> str:
        kinds = [f"{self.numbers} continuous actions"] * bool(self.numbers)
        kinds += [f"groups of {', '.join(map(str, self.groups))} choices"] * bool(self.groups)
        return (" and ".join(kinds) or f"{self.actions} discrete actions") + ", masked" * self.masked

    @property
    def choices(self) -> int:
        """The discrete alternatives, over all groups."""
        return sum(self.groups) if self.continuous else self.actions

    @property
    def numbers(self) -> int:
        """The action's continuous dimensions."""
        return self.actions - self.choices

    @functools.cached_property
    def fields(self) -> tuple[Part, ...]:
        """All that a frame holds."""
        return (*self.parts, Part(MASK, "mask", (self.choices,))) if self.masked else self.parts

    @functools.cached_property
    def has_pictures(self) -> bool:
        return any(part.kind == "image" for part in self.parts)

    @property
    def is_all_vectors(self) -> bool:
        return all(part.kind == "vector" for part in self.parts)

    @property
    def features(self) -> int:
        """The numbers that a network takes for an observation."""
        return sum(math.prod(part.input_shape(self.stack)) for part in self.parts)

    @property
    def states(self) -> int:
        """The number of different observations, or 0 if they can't be counted."""
        return self.parts[0].states if len(self.parts) == self.stack == 1 else 0

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.actions,) if self.continuous else ()

    @property
    def action_dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.continuous else np.int32)

    @property
    def frame_bytes(self) -> int:
        return sum(math.prod(part.shape) * part.dtype.itemsize for part in self.fields)

    def blank_frames(self, rows: int) -> np.ndarray:
        if len(self.fields) == 1:
            return np.zeros((rows, *self.parts[0].shape), self.parts[0].dtype)
        return np.zeros(rows, sorted((part.name, part.dtype, part.shape) for part in self.fields))

    def arrays(self, frames: np.ndarray) -> Arrays:
        """Gives each part's view of the frames."""
        return {part.name: frames[part.name] if frames.dtype.names else frames for part in self.fields}

    def observations(self, frames: Frames, rows: np.ndarray) -> Arrays:
        """The observations whose newest frames are `frames[rows]`."""
        stacks = frames.take(rows[..., None] + np.arange(1 - self.stack, 1), axis=0)
        return self.joined(stacks, rows.shape)

    def joined(self, stacks: np.ndarray, shape: tuple[int, ...] = (-1,)) -> Arrays:
        """Stacks of frames [..., stack] as observations that lead with `shape`."""
        return {
            part.name: np.ascontiguousarray(array).reshape(*shape, *part.stacked_shape(self.stack))
            for part, array in zip(self.fields, self.arrays(stacks).values(), strict=True)
        }

    def can_hold(self, frames: np.ndarray) -> bool:
        """Whether these are frames of this task, with no NaN, infinity or unknown state in them."""
        blank = self.blank_frames(0)
        if (frames.shape[1:], frames.dtype) != (blank.shape[1:], blank.dtype):
            return False
        return all(
            np.isfinite(array).all() if part.kind == "vector" else 0 <= array.min() <= array.max() < part.states
            for part, array in zip(self.fields, self.arrays(frames).values(), strict=True)
            if part.kind in ("vector", "index")
        )


def split_frames(name: str, frames: np.ndarray) -> Arrays:
    """Frames as a file holds them: NAME, or NAME.PART for each of several parts."""
    if not frames.dtype.names:
        return {name: frames}
    return {f"{name}.{part}": np.ascontiguousarray(frames[part]) for part in frames.dtype.names}


def join_frames(name: str, stored: Mapping[str, np.ndarray]) -> np.ndarray:
    parts = {key.removeprefix(f"{name}."): stored[key] for key in sorted(stored) if key.startswith(f"{name}.")}
    if not parts:
        return stored[name]
    (rows,) = {len(array) for array in parts.values()}
    frames = np.empty(rows, [(part, array.dtype, array.shape[1:]) for part, array in parts.items()])
    for part, array in parts.items():
        frames[part] = array
    return frames


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """A hook for `json.loads`. Before observations had parts, a spec described its one array itself."""
    if "frame_shape" not in stored or "actions" not in stored:
        return stored
    part = {
        "name": WHOLE,
        "kind": stored.get("kind"),
        "shape": stored["frame_shape"],
        "states": stored.get("states", 0),
    }
    return stored | {"parts": [part]}
