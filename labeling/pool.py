"""The segments that questions are made of: recent ones, and a few of each earlier agent."""

import copy
from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from rayward_core.preferences import Candidate

FILED_SEGMENTS = 24
FEWEST_RECENT = 8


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

    def _recent(self, since: int) -> list[Candidate]:
        """These are the present agent's segments, in a random order."""
        recent = [candidate for candidate in self._latest if candidate.step >= since]
        recent = recent if len(recent) >= FEWEST_RECENT else list(self._latest)[-FEWEST_RECENT:]
        return [recent[index] for index in self._rng.permutation(len(recent))]

    def file(self, step: int, since: int) -> bool:
        """Keeps some of the segments `since` a step as those of the agent of `step`. Returns whether there were any."""
        self._filed[step] = self._recent(since)[:FILED_SEGMENTS]
        return bool(self._filed[step])

    def matches(self, earlier: int, since: int, count: int) -> list[tuple[Candidate, Candidate]]:
        """Pairs of a filed segment and a recent one, at random, each from about the same moment of an episode."""
        filed, recent = (
            [one for one in some if id(one) not in self._matched] or some
            for some in (self._filed.get(earlier, []), self._recent(since))
        )
        pairs = []
        for now in recent[:count] if filed else ():
            gaps = np.array([abs(then.offset - now.offset) // len(now.segment) for then in filed])
            pairs.append((filed[self._rng.choice(np.flatnonzero(gaps == gaps.min()))], now))
        return pairs

    def mark_matched(self, pair: Collection[Candidate]) -> None:
        self._matched.update(map(id, pair))
