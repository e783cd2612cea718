"""A user's function as the teacher. It has a process of its own, since it may be slow, or fail now and then."""

import copy
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from labeling.teachers.scripted import higher
from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Choice, Needs, Playback, Question
from rayward_core.user_code import blaming

FIRST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 30
FAILURES_UNPROVEN = 8
"""So many in a row end the run, if the teacher has never answered. Their pauses take about a second."""
FAILURES_PROVEN = 22
"""So many end it if it has, after about five minutes."""


def compares(function: Callable[..., Any] | None = None, *, pictures: bool = True) -> Any:
    """Marks a teacher that takes both segments, with their `.pictures`, and returns "first", "second", "tie" or None.

    `@compares(pictures=False)` saves the filming.
    """
    if function is None:
        return functools.partial(compares, pictures=pictures)

    @functools.wraps(function)
    def marked(first: Playback, second: Playback) -> Any:
        return function(first, second)

    marked.compares_by = Needs(playback=True, pictures=pictures)  # type: ignore[attr-defined]
    return marked


@dataclass(frozen=True)
class FunctionTeacher:
    """The function scores one segment, unless it `compares` two. None means "can't tell"."""

    function: Callable[..., Any]

    @property
    def needs(self) -> Needs:
        return getattr(self.function, "compares_by", Needs(playback=True))

    def __call__(self, first: Playback, second: Playback) -> Choice:
        if hasattr(self.function, "compares_by"):
            return self._compare(first, second)
        first_score, second_score = self._score(first), self._score(second)
        return "skip" if first_score is None or second_score is None else higher(first_score, second_score)

    def _compare(self, first: Playback, second: Playback) -> Choice:
        with blaming("the teacher"):
            answer = self.function(first, second)
        choice: Any = "skip" if answer is None else str(answer).strip().lower()
        if choice not in get_args(Choice):
            raise BadInputError(f'the teacher answered {answer!r:.80}, not "first", "second", "tie" or None')
        return choice

    def _score(self, playback: Playback) -> float | None:
        with blaming("the teacher"):
            score = self.function(playback)
        if score is None:
            return None
        with blaming("reading the teacher's score as one number"):
            number = float(np.asarray(score).item())
        if math.isnan(number):
            raise BadInputError('the teacher returned NaN; a score is a number, or None for "can\'t tell"')
        return number


@dataclass(frozen=True)
class Failure:
    """The question is dropped, and costs no label."""

    cause: str


class Answerer:
    """The teacher's role. `develop` turns a candidate's scene into its pictures, or into None if they are blank."""

    def __init__(self, teacher: FunctionTeacher, develop: Callable[[Any], np.ndarray | None] | None = None) -> None:
        self._teacher, self._develop = teacher, develop
        self._failures, self._most_failures = 0, FAILURES_UNPROVEN

    def answer(self, questions: Sequence[Question], seconds: float) -> list[Choice | Failure]:
        """Answers in order until `seconds` have passed, so that a slow teacher's work is saved as it comes."""
        deadline, answers = time.monotonic() + seconds, list[Choice | Failure]()
        for question in questions:
            answers.append(self._try(question))
            if time.monotonic() > deadline or isinstance(answers[-1], Failure):
                break
        return answers

    def _try(self, question: Question) -> Choice | Failure:
        if self._failures:
            time.sleep(min(LONGEST_PAUSE_SECONDS, FIRST_PAUSE_SECONDS * 2 ** (self._failures - 1)))
        try:
            choice = self._teacher(*map(self._playback, question.evidence))
        except BadInputError as error:
            self._failures += 1
            if self._failures >= self._most_failures:
                raise BadInputError(f"{error}, the last of {self._failures} failures in a row") from error
            return Failure(str(error))
        self._failures, self._most_failures = 0, FAILURES_PROVEN
        return choice

    def _playback(self, candidate: Candidate) -> Playback:
        # A copy, because arrays from Ray's object store are read-only, and the function may write to them.
        playback = copy.deepcopy(candidate.playback)
        assert playback
        if not self._develop:
            return playback
        if (pictures := self._develop(candidate.scene)) is None:
            raise BadInputError("render() gave a blank clip")
        return dataclasses.replace(playback, pictures=pictures)
