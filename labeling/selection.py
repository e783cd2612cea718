"""Choosing which pairs of segments to ask about. Nothing here sees a true reward."""

from collections.abc import Sequence

import numpy as np

from rayward_core.preferences import Judge, Segment


def random_pairs(segments: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices [count, 2] of two different segments each."""
    first = rng.integers(segments, size=count)
    return np.stack([first, (first + rng.integers(1, segments, size=count)) % segments], axis=1)


def disagreement(judge: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """The variance of the members' predictions (Christiano et al. 2017, section 2.2.4)."""
    involved, positions = np.unique(pairs, return_inverse=True)
    returns = judge.returns([segments[index] for index in involved])
    return judge.preferences(returns[:, positions.reshape(pairs.shape)]).var(0)


def contrast(segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """With no model to disagree yet, a segment that ends against one that doesn't is the least likely to tie."""
    ended = np.array([segment.terminated for segment in segments])
    return (ended[pairs[:, 0]] != ended[pairs[:, 1]]).astype(float)


def best_pairs(pairs: np.ndarray, merits: np.ndarray, count: int) -> np.ndarray:
    """The `count` best, with no segment used twice unless there are too few."""
    ranked = pairs[np.argsort(-merits, kind="stable")]
    used: set[int] = set()
    repeats = np.zeros(len(ranked), bool)
    for index, pair in enumerate(ranked.tolist()):
        repeats[index] = not used.isdisjoint(pair)
        if not repeats[index]:
            used.update(pair)
    return ranked[np.argsort(repeats, kind="stable")[:count]]
