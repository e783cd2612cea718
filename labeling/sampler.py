"""The second process: keeps recent segments, picks pairs, and puts them to a scripted teacher or films them."""

import copy
import functools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labeling import selection
from labeling.settings import LabelingSettings
from labeling.teachers import Teacher
from labeling.teachers.function import FunctionTeacher
from labeling.teachers.scripted import RecentReturns, ScriptedTeacher
from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Clip, Judge, Label, Pair, Question, pair_id
from rayward_core.user_code import short_name
from rayward_core.weights import Weights

MOST_BLANK_IN_A_ROW = 100
PROGRESS = "progress"


@dataclass
class Asked:
    """`pairs` and `labels` are for the desk, and `questions` for a teacher function."""

    fresh: int
    """The segments that are left in the pool, and have not been shown."""
    blank: int = 0
    """The segments that were thrown away, because their clips showed nothing."""
    pairs: list[Pair] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


class Sampler:
    def __init__(
        self,
        settings: LabelingSettings,
        ensemble: Judge,
        seed: int,
        teacher: Teacher,
        film: Callable[[Any, int], Clip | None] | None = None,
    ) -> None:
        self._settings, self._ensemble, self._teacher, self._film = settings, ensemble, teacher, film
        self._selector = selection.find_selector(settings.selector)
        self._rng = np.random.default_rng(seed)
        self._fresh: deque[Candidate] = deque(maxlen=settings.pool)
        self._shown: deque[Candidate] = deque(maxlen=settings.pool)
        self._blank_in_a_row = 0

    def offer(self, candidates: Sequence[Candidate]) -> int:
        """Returns how many segments are fresh."""
        # Copies, because a view would pin the actor's whole offer in Ray's object store.
        self._fresh.extend(copy.deepcopy(candidates))
        return len(self._fresh)

    def ask(self, count: int, step: int, reward: Weights | None = None) -> Asked:
        """Makes up to `count` pairs. Only a shortage reuses segments."""
        if reward:
            self._ensemble.load(reward)
        asked, pool = Asked(len(self._fresh)), [*self._fresh, *(self._shown if len(self._fresh) < 2 * count else ())]
        if len(pool) < 2:
            return asked
        selector, chosen = self._select(pool, count, has_model=reward is not None)
        blank = self._put(pool, chosen, functools.partial(Pair, selector=selector, step=step), asked)
        shown = set(chosen.flat)
        self._shown.extend(pool[index] for index in sorted(shown - blank) if index < len(self._fresh))
        self._fresh = deque((c for index, c in enumerate(self._fresh) if index not in shown), self._settings.pool)
        asked.fresh, asked.blank = len(self._fresh), len(blank)
        return asked

    def check_progress(
        self, moments: Sequence[tuple[Candidate, Candidate]], earlier: int, step: int, reward: Weights | None = None
    ) -> Asked:
        """Makes one pair of a contest between the agents of the `earlier` step and of `step`.

        It is from the moment at which they differ most, whichever way, since a trifle says nothing of either.
        """
        if reward:
            self._ensemble.load(reward)
        asked = Asked(len(self._fresh))
        if moments:
            returns = self._ensemble.returns([candidate.segment for moment in moments for candidate in moment])
            moment, order = moments[abs(np.diff(returns.mean(0).reshape(-1, 2))).argmax()], self._rng.permutation(2)
            agents = (step, earlier) if order[0] else (earlier, step)
            make_pair = functools.partial(Pair, selector=PROGRESS, step=step, agents=agents)
            self._put([*moment, *self._fresh], order[None], make_pair, asked)
        return asked

    def _put(
        self, pool: Sequence[Candidate], chosen: np.ndarray, make_pair: Callable[..., Pair], asked: Asked
    ) -> set[int]:
        """Films the chosen pairs if a person is to see them, and hands them on. Returns the blank ones' indices."""
        clips = {index: self._clip_of(pool[index]) for index in sorted(set(chosen.flat)) if self._film}
        blank = {index for index, clip in clips.items() if not clip}
        recent = RecentReturns.of(pool, self._settings.segment_steps)
        for first, second in filter(blank.isdisjoint, chosen):
            segments = pool[first].segment, pool[second].segment
            pair = make_pair(
                pair_id(segments, self._rng.bytes(16)),
                segments,
                clips=tuple(filter(None, map(clips.get, (first, second)))),
            )
            self._put_to_teacher(Question(pair, (pool[first], pool[second])), recent, asked)
        return blank

    def _clip_of(self, candidate: Candidate) -> Clip | None:
        assert self._film
        clip = self._film(candidate.scene, self._settings.segment_steps)
        self._blank_in_a_row = 0 if clip else self._blank_in_a_row + 1
        if self._blank_in_a_row >= MOST_BLANK_IN_A_ROW:
            raise BadInputError(
                f"render() has given {MOST_BLANK_IN_A_ROW} blank clips in a row, which nobody can judge"
            )
        return clip

    def _put_to_teacher(self, question: Question, recent: RecentReturns, asked: Asked) -> None:
        if isinstance(self._teacher, FunctionTeacher):
            asked.questions.append(question)
            return
        asked.pairs.append(question.pair)
        if isinstance(self._teacher, ScriptedTeacher):
            choice = self._teacher(*question.evidence, recent, self._rng)
            asked.labels.append(Label(question.pair.id, choice, self._settings.teacher, scripted=True))

    def _select(self, pool: Sequence[Candidate], count: int, has_model: bool) -> tuple[str, np.ndarray]:
        segments = [candidate.segment for candidate in pool]
        pairs = selection.random_pairs(len(pool), count * self._settings.candidates, self._rng)
        selector = short_name(self._settings.selector)
        if has_model or selector == "random":
            merits = self._selector(self._ensemble, segments, pairs)
        else:
            selector, merits = "contrast", selection.contrast(segments, pairs)
        return selector, selection.best_pairs(pairs, merits, count)
