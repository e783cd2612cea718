"""Experience on its way from actors, through replay, to the learner."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from rayward_core.specs import Arrays, join_frames, split_frames
from rayward_core.weights import Weights

CHUNK_COLUMNS = ("frames", "actions", "rewards", "discounts", "ahead")
_NUMBERS = (int, float, np.generic, np.ndarray)


@dataclass(frozen=True)
class Episode:
    """A whole episode or game, with the environment's own unclipped score."""

    score: float
    steps: int
    info: dict[str, float] = field(default_factory=dict)
    """The numbers in its last step's info."""
    unseen: float = 0.0
    """The part of the score that a teacher can't see."""

    @property
    def visible_score(self) -> float:
        return self.score - self.unseen

    @classmethod
    def ending_with(cls, info: Mapping[Any, Any], score: float, steps: int, unseen: float = 0.0) -> "Episode":
        single = {key: value for key, value in info.items() if isinstance(value, _NUMBERS) and np.size(value) == 1}
        numbers = {str(key): np.asarray(value) for key, value in single.items()}
        real = {key: float(array.item()) for key, array in numbers.items() if array.dtype.kind in "biuf"}
        return cls(score, steps, real, unseen)


def success_rate(episodes: Iterable[Episode]) -> float | None:
    """None if no episode's info says whether it succeeded. One that doesn't, among those that do, has failed."""
    outcomes = [episode.info.get("success", episode.info.get("is_success")) for episode in episodes]
    known = any(outcome is not None for outcome in outcomes)
    return sum((outcome or 0) > 0 for outcome in outcomes) / len(outcomes) if known else None


@dataclass(frozen=True)
class Chunk:
    """Stretches of consecutive steps, laid end to end with one row per frame.

    A stretch never spans a reset. It opens with the frames that its first observation stacks and closes with
    the frame that its last step led to, so a chunk needs no other chunk and can go to any shard.
    """

    frames: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    """0 where the step ended in termination, otherwise 1 (at a time limit too)."""
    ahead: np.ndarray
    """The steps left in the stretch from this row on; 0 on rows that only hold a frame."""
    reward_version: int = 0
    """The reward model that wrote `rewards`."""

    def __len__(self) -> int:
        return len(self.ahead)

    @property
    def step_rows(self) -> np.ndarray:
        return np.flatnonzero(self.ahead)

    def arrays(self) -> Arrays:
        """Its columns as a file holds them."""
        return {name: getattr(self, name) for name in CHUNK_COLUMNS[1:]} | split_frames("frames", self.frames)

    @classmethod
    def of(cls, arrays: Arrays) -> "Chunk":
        return cls(
            join_frames("frames", arrays), arrays["actions"], arrays["rewards"], arrays["discounts"], arrays["ahead"]
        )

    def select(self, steps: np.ndarray, stack: int) -> "Chunk":
        """The steps on those rows, as a chunk in which each run of them is a stretch."""
        runs = np.split(steps, np.flatnonzero(np.diff(steps) != 1) + 1)
        rows = np.concatenate([np.arange(run[0] - stack + 1, run[-1] + 2) for run in runs])
        ahead = np.concatenate([np.pad(np.arange(len(run), 0, -1, dtype=np.int32), (stack - 1, 1)) for run in runs])
        return Chunk(self.frames[rows], self.actions[rows], self.rewards[rows], self.discounts[rows], ahead)

    @classmethod
    def join(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        columns = {name: np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in CHUNK_COLUMNS}
        return cls(**columns, reward_version=min(chunk.reward_version for chunk in chunks))


@dataclass(frozen=True)
class Batch:
    """Sampled transitions, enough for several updates. The target is `returns + discounts * V(next_observations)`."""

    observations: Arrays
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_observations: Arrays
    weights: np.ndarray
    keys: np.ndarray
    """Names the transitions for a later priority update. A key is never reused."""


@dataclass(frozen=True)
class Errors:
    """The learner's absolute TD errors on a batch, which become priorities."""

    keys: np.ndarray
    magnitudes: np.ndarray


class Policy(Protocol):
    def load(self, weights: Weights) -> None: ...

    def __call__(self, observations: Arrays) -> np.ndarray:
        """The best action for each observation."""

    def sample(self, observations: Arrays, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Actions as the policy takes them in training, given standard normal `noise` for their numbers."""


class Scorer(Protocol):
    def load(self, weights: Weights) -> None: ...

    def score(self, chunk: Chunk) -> Chunk:
        """The chunk with the learned reward in place of its rewards."""
