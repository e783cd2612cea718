"""The second process: keeps recent segments, picks pairs, and puts them to a scripted teacher or films them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labeling import selection
from labeling.pool import Pool
from labeling.settings import LabelingSettings
from labeling.teachers import Teacher
from labeling.teachers.function import FunctionTeacher
from labeling.teachers.scripted import RecentReturns, ScriptedTeacher
from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Clip, Judge, Label, Pair, Question, Segment
from rayward_core.user_code import short_name
from rayward_core.weights import Weights

MOST_BLANK_IN_A_ROW = 100
MATCHES_PER_CHECK = 6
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
        self._pool = Pool(settings.pool, self._rng)
        self._blank_in_a_row = 0

    def offer(self, candidates: Sequence[Candidate]) -> int:
        """Returns how many segments are fresh."""
        self._pool.add(candidates)
        return len(self._pool.fresh)

    def file(self, step: int, since: int) -> bool:
        return self._pool.file(step, since)

    def ask(self, count: int, step: int, reward: Weights | None = None) -> Asked:
        """Makes up to `count` pairs. Only a shortage reuses segments."""
        if reward:
            self._ensemble.load(reward)
        candidates = [*self._pool.fresh, *(self._pool.shown if len(self._pool.fresh) < 2 * count else ())]
        if len(candidates) < 2:
            return Asked(len(self._pool.fresh))
        selector, chosen = self._select(candidates, count)
        return self._put([(candidates[first], candidates[second]) for first, second in chosen], selector, step)

    def check_progress(self, earlier: int, since: int, step: int, reward: Weights | None = None) -> Asked:
        """Makes one pair that sets the agent, as it has played `since` a step, beside that of the `earlier` step.

        Of a few pairs it takes the one that differs most, whichever way, since a trifle says nothing of either agent.
        """
        if reward:
            self._ensemble.load(reward)
        if not (matches := self._pool.matches(earlier, since, MATCHES_PER_CHECK)):
            return Asked(len(self._pool.fresh))
        returns = self._ensemble.returns([candidate.segment for match in matches for candidate in match])
        match = matches[abs(np.diff(returns.mean(0).reshape(-1, 2))).argmax()]
        self._pool.mark_matched(match)
        order = 1 if self._rng.random() < 0.5 else -1
        return self._put([match[::order]], PROGRESS, step, (earlier, step)[::order])

    def _put(self, chosen: Sequence[Any], selector: str, step: int, agents: Any = None) -> Asked:
        """Films the pairs of candidates, if a person is to see them, and hands them to the teacher."""
        shown = {id(candidate): candidate for pair in chosen for candidate in pair}
        clips = {key: self._clip_of(candidate) for key, candidate in shown.items() if self._film}
        blank = {key: shown[key] for key, clip in clips.items() if not clip}
        asked, peers = (
            Asked(0, len(blank)),
            list(({id(candidate): candidate for candidate in self._pool.fresh} | shown).values()),
        )
        for first, second in chosen:
            if blank.keys().isdisjoint((id(first), id(second))):
                filmed = tuple(filter(None, map(clips.get, (id(first), id(second)))))
                segments = first.segment, second.segment
                pair = Pair(self._pair_id(segments), segments, selector, step, filmed, agents)
                self._put_to_teacher(Question(pair, (first, second)), peers, asked)
        self._pool.mark(shown.values(), blank.values())
        asked.fresh = len(self._pool.fresh)
        return asked

    def _pair_id(self, segments: Sequence[Segment]) -> str:
        """It decides which members hold the pair out, so the same seed and play must give the same id."""
        content = [array.tobytes() for segment in segments for array in (segment.frames, segment.actions)]
        return hashlib.sha256(b"".join([self._rng.bytes(16), *content])).hexdigest()[:32]

    def _clip_of(self, candidate: Candidate) -> Clip | None:
        assert self._film
        clip = self._film(candidate.scene, self._settings.segment_steps)
        self._blank_in_a_row = 0 if clip else self._blank_in_a_row + 1
        if self._blank_in_a_row >= MOST_BLANK_IN_A_ROW:
            raise BadInputError(
                f"render() has given {MOST_BLANK_IN_A_ROW} blank clips in a row, which nobody can judge"
            )
        return clip

    def _put_to_teacher(self, question: Question, peers: Sequence[Candidate], asked: Asked) -> None:
        if isinstance(self._teacher, FunctionTeacher):
            asked.questions.append(question)
            return
        asked.pairs.append(question.pair)
        if isinstance(self._teacher, ScriptedTeacher):
            recent = RecentReturns.of(peers, self._settings.segment_steps)
            choice = self._teacher(*question.evidence, recent, self._rng)
            asked.labels.append(Label(question.pair.id, choice, self._settings.teacher, scripted=True))

    def _select(self, pool: Sequence[Candidate], count: int) -> tuple[str, np.ndarray]:
        segments = [candidate.segment for candidate in pool]
        pairs = selection.random_pairs(len(pool), count * self._settings.candidates, self._rng)
        selector = short_name(self._settings.selector)
        if self._ensemble.version or selector == "random":
            merits = self._selector(self._ensemble, segments, pairs)
        else:
            selector, merits = "contrast", selection.contrast(segments, pairs)
        return selector, selection.best_pairs(pairs, merits, count)
