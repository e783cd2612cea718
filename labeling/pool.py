"""The segments that questions are made of: recent ones, and a few of each earlier agent."""

import copy
from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from rayward_core.preferences import Candidate

FILED_SEGMENTS = 24
FEWEST_RECENT = 8
RECENT_SHARE = 0.08
"""Segments from within this share of the steps so far count as the present agent's."""


class Pool:
    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self._size, self._rng = size, rng
        self.fresh: deque[Candidate] = deque(maxlen=size)
        self.shown: deque[Candidate] = deque(maxlen=size)
        self._latest: deque[Candidate] = deque(maxlen=size)
        """These are all that came, since what a selector takes or leaves is no fair sample."""
        self._filed: dict[int, list[Candidate]] = {}
        self._matched: set[int] = set()

    def add(self, candidates: Sequence[Candidate]) -> None:
        # Copies, because a view would pin the actor's whole offer in Ray's object store.
        copies = copy.deepcopy(candidates)
        self.fresh.extend(copies)
        self._latest.extend(copies)

    def mark(self, shown: Collection[Candidate], blank: Collection[Candidate]) -> None:
        """These are fresh no more, and the blank ones are dropped."""
        used, dropped = ({id(candidate) for candidate in some} for some in (shown, blank))
        self.shown.extend(candidate for candidate in self.fresh if id(candidate) in used - dropped)
        self.fresh = deque((candidate for candidate in self.fresh if id(candidate) not in used), self._size)

    def _recent(self, step: int) -> list[Candidate]:
        """These are the present agent's segments, in a random order."""
        recent = [candidate for candidate in self._latest if candidate.step >= (1 - RECENT_SHARE) * step]
        recent = recent if len(recent) >= FEWEST_RECENT else list(self._latest)[-FEWEST_RECENT:]
        return [recent[index] for index in self._rng.permutation(len(recent))]

    def file(self, step: int) -> bool:
        """Keeps some segments as those of the agent of that step. Returns whether there were any."""
        self._filed[step] = self._recent(step)[:FILED_SEGMENTS]
        return bool(self._filed[step])

    def match(self, earlier: int, step: int) -> tuple[Candidate, Candidate] | None:
        """A filed segment and a recent one, at random, from about the same moment of their episodes."""
        filed, recent = (
            [one for one in some if id(one) not in self._matched] or some
            for some in (self._filed.get(earlier, []), self._recent(step))
        )
        if not (filed and recent):
            return None
        pair = min(filed, key=lambda candidate: abs(candidate.offset - recent[0].offset)), recent[0]
        self._matched.update(map(id, pair))
        return pair
