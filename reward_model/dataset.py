"""The labels that the ensemble is fitted on, and each member's sample of them."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rayward_core.preferences import Comparison, Segment
from rayward_core.specs import Arrays, TaskSpec
from reward_model.settings import RewardModelSettings

FOLDS = 4
DISPLACED_PER_ANSWER = 2


def sample_weights(settings: RewardModelSettings, seed: int, pair_id: str) -> np.ndarray:
    """How often each member's sample holds this pair. Nothing else decides it, so a held-out pair stays held out.

    A network's is a bootstrap sample: Poisson(1), which holds out 1/e of all pairs. Bayesian members have their own
    uncertainty, so each pair is held out from just one of a few folds, which they take in turn.
    """
    digest = hashlib.sha256(f"{seed}:{pair_id}".encode()).digest()
    rng, members = np.random.default_rng(int.from_bytes(digest[:16])), settings.members
    return (
        rng.poisson(1.0, members)
        if settings.kind == "network"
        else np.resize(rng.permutation(FOLDS).clip(max=1), members)
    )


def steps_of(segments: Sequence[Segment], stack: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The segments' frames end to end, and for each step its newest frame's row, its action, and if it terminated."""
    starts = np.cumsum([0, *(len(segment.frames) for segment in segments[:-1])]) + stack - 1
    rows = np.concatenate([start + np.arange(len(segment)) for start, segment in zip(starts, segments, strict=True)])
    frames = np.concatenate([segment.frames for segment in segments])
    ended = np.zeros(len(rows), bool)
    ended[np.cumsum([len(segment) for segment in segments]) - 1] = [segment.terminated for segment in segments]
    return frames, rows, np.concatenate([segment.actions for segment in segments]), ended


@dataclass(frozen=True)
class Minibatch:
    """Arrays that lead with [members, labels]; the first three go on with [2, steps]."""

    observations: Arrays
    actions: np.ndarray
    real: np.ndarray
    """False on the padding after a segment's end, which earns no reward."""
    second_preferred: np.ndarray


class Dataset:
    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, seed: int) -> None:
        self._spec, self._settings, self._window, self._seed = spec, settings, settings.window, seed
        self._comparisons: dict[str, Comparison] = {}
        self._weights: dict[str, np.ndarray] = {}
        self._retired = 0

    def __len__(self) -> int:
        return len(self._comparisons)

    def change(self, added: Iterable[Comparison], withdrawn: Iterable[str] = ()) -> None:
        for comparison in added:
            self._comparisons[comparison.label_id] = comparison
            self._weights[comparison.label_id] = sample_weights(self._settings, self._seed, comparison.pair_id)
        self._forget(withdrawn)
        self._retire()
        if self._window:
            self._forget(list(itertools.islice(self._comparisons, max(0, len(self) - self._window))))

    def _retire(self) -> None:
        """The teacher outranks the demonstrations: each answer that prefers a side displaces some automatic labels."""
        if automatic := [key for key, one in self._comparisons.items() if one.is_automatic]:
            answers = sum(one.second_preferred != 0.5 for one in self._comparisons.values()) - len(automatic)
            self._forget(due := automatic[: max(0, DISPLACED_PER_ANSWER * answers - self._retired)])
            self._retired += len(due)

    def _forget(self, label_ids: Iterable[str]) -> None:
        for label_id in label_ids:
            self._comparisons.pop(label_id, None)
            self._weights.pop(label_id, None)

    def latest_segments(self, labels: int) -> list[Segment]:
        latest = itertools.islice(reversed(self._comparisons.values()), labels)
        return [segment for comparison in latest for segment in comparison.segments]

    def split(self) -> tuple[list[Comparison], np.ndarray, np.ndarray]:
        """The comparisons, and each member's training weights and held-out flags for them [members, labels]."""
        weights = np.array(list(self._weights.values())).T
        # With a handful of labels a member's sample can be empty; it then trains on all and validates on none.
        weights[~weights.any(1)] = 1
        return list(self._comparisons.values()), weights, weights == 0

    def assemble(self, comparisons: Sequence[Comparison], drawn: np.ndarray) -> Minibatch:
        """The minibatch of `comparisons` at the indices `drawn` [members, labels]."""
        chosen = [comparisons[index] for index in drawn.flat]
        segments = [segment for comparison in chosen for segment in comparison.segments]
        lengths = np.array([len(segment.actions) for segment in segments])[:, None]
        steps = np.arange(lengths.max())
        repeated_last = np.minimum(steps, lengths - 1)
        first_actions = lengths.cumsum(0) - lengths
        first_frames = first_actions + np.arange(len(segments))[:, None] * self._spec.stack + self._spec.stack - 1
        shape, delay = (*drawn.shape, 2, len(steps)), self._settings.delay
        frames = np.concatenate([segment.frames for segment in segments])
        actions = np.concatenate([segment.actions for segment in segments])
        return Minibatch(
            observations=self._spec.observations(frames, (first_frames + repeated_last).reshape(shape) + delay),
            actions=actions[(first_actions + repeated_last).reshape(shape)],
            real=(steps < lengths).reshape(shape),
            second_preferred=np.array([c.second_preferred for c in chosen], np.float32).reshape(drawn.shape),
        )
