"""Choosing which pairs of segments to ask about. Nothing here sees a true reward."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from rayward_core.errors import BadInputError
from rayward_core.preferences import Judge, Segment
from rayward_core.specs import split_frames
from rayward_core.user_code import blaming, find_plug_in

BLUR = 3.0
LEAD_BONUS = 0.1
FOREGONE_LEAD = 4.0
"""At this lead the odds are over 50 to 1."""
BRIEF_SHARE = 0.4
"""A segment that is shorter than this share of the longest is hard to see."""
Selector = Callable[[Judge, Sequence[Segment], np.ndarray], np.ndarray]
"""Gives each candidate pair [pairs, 2] of indices into the segments a merit. The highest are asked."""


def random_pairs(segments: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices [count, 2] of two different segments each."""
    first = rng.integers(segments, size=count)
    return np.stack([first, (first + rng.integers(1, segments, size=count)) % segments], axis=1)


def _returns(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """[members, pairs, 2], scoring each segment once."""
    involved, positions = np.unique(pairs, return_inverse=True)
    return ensemble.returns([segments[index] for index in involved])[:, positions.reshape(pairs.shape)]


def disagreement(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """The variance of the members' predictions (Christiano et al. 2017, section 2.2.4)."""
    return ensemble.preferences(_returns(ensemble, segments, pairs)).var(0)


def blurred(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """The disagreement that would be left for a teacher who sees less well. It passes over what an eye would tie."""
    return ensemble.preferences(_returns(ensemble, segments, pairs) / BLUR).var(0)


def lead(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """How unsure the members are of one segment's lead, with a bonus for its size.

    Probabilities vary most where the sigmoid is steep, so with sparse rewards `disagreement` asks mostly ties.
    """
    return _merit_and_lead(ensemble, segments, pairs)[0]


def close(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """This is `lead` without the largest leads. The members differ most over those, but their answers are foregone."""
    merits, sizes = _merit_and_lead(ensemble, segments, pairs)
    return merits / (1 + (sizes / FOREGONE_LEAD) ** 4)


def _merit_and_lead(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    leads = np.diff(_returns(ensemble, segments, pairs))[..., 0]
    sizes = abs(leads.mean(0))
    return leads.std(0) + LEAD_BONUS * sizes, sizes


def random(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """The candidates are drawn at random already."""
    return np.zeros(len(pairs))


def find_selector(name: str) -> Selector:
    selector = find_plug_in(
        "selector",
        name,
        {"disagreement": disagreement, "blurred": blurred, "lead": lead, "close": close, "random": random},
    )

    def checked(ensemble: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
        with blaming("the selector"):
            merits = np.asarray(selector(ensemble, segments, pairs), float)
        if merits.shape != (len(pairs),) or np.isnan(merits).any():
            raise BadInputError(f"the selector must return one number for each of the {len(pairs)} pairs, and no NaN")
        return merits

    return checked


def contrast(segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """With no model to disagree yet, these are the pairs that look least alike, and last long enough to be seen."""
    ended, lengths = np.array([(segment.terminated, len(segment)) for segment in segments], float).T
    durations = (lengths / lengths.max())[pairs]
    looks = np.array([_mean_frame(segment) for segment in segments])
    looks /= looks.std(0) + 1e-6
    apart = np.array([np.square(looks[first] - looks[second]).mean() for first, second in pairs]) ** 0.5
    difference = np.ptp(ended[pairs], axis=1) + np.ptp(durations, axis=1) + durations.mean(1) * apart
    return difference * np.minimum(1, durations.min(1) / BRIEF_SHARE)


def _mean_frame(segment: Segment) -> np.ndarray:
    parts = split_frames("frames", segment.frames).values()
    return np.concatenate([part.mean(0, np.float32).ravel() for part in parts])


def best_pairs(pairs: np.ndarray, merits: np.ndarray, count: int) -> np.ndarray:
    """The `count` best, with no segment used twice unless there are too few, and then all about equally often."""
    ranked = pairs[np.argsort(-merits, kind="stable")]
    # Each pair joins the first round that has neither of its segments. A segment's rounds are the bits of a number.
    rounds_of: defaultdict[int, int] = defaultdict(int)
    rounds = []
    for first, second in ranked.tolist():
        taken = rounds_of[first] | rounds_of[second]
        first_free = (taken + 1) & ~taken
        rounds_of[first] |= first_free
        rounds_of[second] |= first_free
        rounds.append(first_free.bit_length())
    return ranked[np.argsort(rounds, kind="stable")[:count]]
