"""The second process: keeps recent segments, picks pairs, and puts them to a scripted teacher or films them."""

import copy
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from labeling import selection
from labeling.settings import LabelingSettings
from labeling.teachers import Teacher
from rayward_core.preferences import Candidate, Clip, Judge, Label, Pair, new_id
from rayward_core.weights import Weights


class Sampler:
    """Both methods first return how many segments are fresh: in the pool, and not yet shown."""

    def __init__(
        self,
        settings: LabelingSettings,
        judge: Judge,
        seed: int,
        teacher: Teacher | None = None,
        film: Callable[[Any], Clip] | None = None,
    ) -> None:
        self._settings, self._judge, self._teacher, self._film = settings, judge, teacher, film
        self._selector = selection.find_selector(settings.selector)
        self._rng = np.random.default_rng(seed)
        self._fresh: deque[Candidate] = deque(maxlen=settings.pool)
        self._shown: deque[Candidate] = deque(maxlen=settings.pool)

    def offer(self, candidates: Sequence[Candidate]) -> int:
        # Copies, because a view would pin the actor's whole offer in Ray's object store.
        self._fresh.extend(copy.deepcopy(candidates))
        return len(self._fresh)

    def ask(self, count: int, step: int, reward: Weights | None = None) -> tuple[int, list[Pair], list[Label]]:
        """`count` pairs, with their labels if the teacher is scripted. Only a shortage reuses segments."""
        if reward:
            self._judge.load(reward)
        pool = [*self._fresh, *(self._shown if len(self._fresh) < 2 * count else ())]
        if len(pool) < 2:
            return len(self._fresh), [], []
        selector, chosen = self._select(pool, count)
        typical = self._settings.segment_steps * float(np.concatenate([c.true_rewards for c in pool]).mean())

        pairs, labels = [], []
        for first, second in ((pool[first], pool[second]) for first, second in chosen):
            clips = (self._film(first.scene), self._film(second.scene)) if self._film else ()
            pair = Pair(new_id(), (first.segment, second.segment), selector, step, clips)
            pairs.append(pair)
            if self._teacher:
                choice = self._teacher(first, second, typical, self._rng)
                labels.append(Label(pair.id, choice, self._settings.teacher.rpartition("/")[2], scripted=True))

        shown = set(chosen.flat)
        self._shown.extend(candidate for index, candidate in enumerate(self._fresh) if index in shown)
        self._fresh = deque((c for index, c in enumerate(self._fresh) if index not in shown), self._settings.pool)
        return len(self._fresh), pairs, labels

    def _select(self, pool: Sequence[Candidate], count: int) -> tuple[str, np.ndarray]:
        segments = [candidate.segment for candidate in pool]
        pairs = selection.random_pairs(len(pool), count * self._settings.candidates, self._rng)
        selector = self._settings.selector.rpartition("/")[2]
        if self._judge.version or selector == "random":
            merits = self._selector(self._judge, segments, pairs)
        else:
            selector, merits = "contrast", selection.contrast(segments, pairs)
        return selector, selection.best_pairs(pairs, merits, count)
