"""Segments of behaviour, the questions asked about them, and the answers."""

import hashlib
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args

import numpy as np

from rayward_core.errors import BadInputError
from rayward_core.weights import Weights

Choice = Literal["first", "second", "tie", "skip"]
SECOND_PREFERRED: dict[Choice, float] = {"first": 0.0, "second": 1.0, "tie": 0.5}
"""The training target for each choice. A skip ("can't tell") has none."""


DEMONSTRATION = "demonstration"
"""This is the selector of the pairs that have automatic labels."""


def choice_of(given: Any) -> Choice:
    """Takes a choice, its training target, or None for a skip."""
    for choice in get_args(Choice):
        if (given.strip().lower() == choice) if isinstance(given, str) else (given == SECOND_PREFERRED.get(choice)):
            return choice
    raise BadInputError(f'the choice {given!r:.40} should be "first" or 0, "second" or 1, "tie" or 0.5, or None')


def new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Segment:
    """Consecutive steps as the agent saw them. It holds no reward, so none can reach the fitter.

    `frames` runs from the oldest frame of the first observation to the frame that the last step led to. If an
    observation has several parts, each is a field of it, as in `frames["camera"]`.
    """

    frames: np.ndarray
    actions: np.ndarray
    terminated: bool

    def __len__(self) -> int:
        return len(self.actions)


def pair_id(segments: Sequence[Segment], salt: bytes) -> str:
    """It decides which members hold the pair out, so the same seed and play must give the same id."""
    content = [array.tobytes() for segment in segments for array in (segment.frames, segment.actions)]
    return hashlib.sha256(b"".join([salt, *content])).hexdigest()[:32]


@dataclass(frozen=True)
class Playback:
    """A segment as the environment gave it: what a teacher function receives.

    `observations[t]` is what `actions[t]` was chosen on, and `infos[t]` came back from that step.
    """

    observations: Any
    actions: np.ndarray
    terminated: bool
    infos: list[dict[str, Any]]
    pictures: np.ndarray | None = None
    """For a teacher that compares: RGB bytes [steps + 1, height, width, 3], before each step and after the last."""


@dataclass(frozen=True)
class Needs:
    """The evidence that a teacher judges by. Actors record no other."""

    true_rewards: bool = False
    playback: bool = False
    pictures: bool = False


@dataclass(frozen=True)
class Candidate:
    """A segment that could be asked about, with the evidence that only its teacher may see."""

    segment: Segment
    true_rewards: np.ndarray
    playback: Playback | None = None
    scene: Any = None
    """What a camera needs to film the segment."""


@dataclass(frozen=True)
class Clip:
    """A segment's pictures, tiled row by row into one WebP image: from before its first step to after its last."""

    sheet: bytes
    frames: int
    columns: int
    frames_per_second: float


@dataclass(frozen=True)
class Pair:
    """Two segments to compare. `step` is the agent's step count when `selector` chose them."""

    id: str
    segments: tuple[Segment, Segment]
    selector: str
    step: int
    clips: tuple[Clip, ...] = ()
    """One for each segment, or none if the teacher is scripted."""
    agents: tuple[int, int] | None = None
    """In a check of progress, the step of each segment's agent. It means nothing in another run, so no copy has it."""


@dataclass(frozen=True)
class Question:
    """A pair that waits for a teacher function, with the evidence for each of its segments."""

    pair: Pair
    evidence: tuple[Candidate, Candidate]


@dataclass(frozen=True)
class Label:
    """One answer. `swapped` says that the second segment was shown on the left; `seconds` is the time taken."""

    pair_id: str
    choice: Choice
    labeller: str
    scripted: bool = False
    swapped: bool = False
    seconds: float = 0.0
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    corrects: str = ""
    """The id that this answer had before it was first changed."""


@dataclass(frozen=True)
class Comparison:
    """A label joined with its segments, as the fitter takes it."""

    label_id: str
    pair_id: str
    segments: tuple[Segment, Segment]
    second_preferred: float
    is_automatic: bool = False
    """No teacher gave it: it prefers a demonstration to random play."""


class Judge(Protocol):
    """A reward ensemble, as pair selection uses it. Its `version` is 0 until it has been fitted."""

    version: int

    def load(self, weights: Weights) -> None: ...

    def returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """Gives each member's return [members, segments]."""

    def preferences(self, returns: np.ndarray) -> np.ndarray:
        """Turns returns [..., 2] into the probability that the second is preferred."""
