import itertools
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest

from labeling.teachers import SCRIPTED, FunctionTeacher, find_teacher
from labeling.teachers.function import FAILURES_PROVEN, Answerer, Failure, compares
from labeling.teachers.scripted import RecentReturns
from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Question
from tests.support.samples import TASKS, segment


def candidate(rewards):
    return Candidate(segment(), np.array(rewards, float))


def answers(teacher, first, second, typical=10.0, times=1, size=0.0):
    rng = np.random.default_rng(0)
    if isinstance(teacher, FunctionTeacher):
        return Counter([teacher(first, second)])
    return Counter(
        teacher(candidate(first), candidate(second), RecentReturns(typical, size), rng) for _ in range(times)
    )


@pytest.mark.parametrize(
    ("name", "first", "second", "typical", "expected"),
    [
        ("oracle", [1, 1], [0, 2.001], 10, "second"),
        ("oracle", [0.1, 0.2, 0.3], [0.3, 0.2, 0.1], 10, "tie"),
        ("oracle", [1.05, 0], [0, 1], 10, "first"),
        ("myopic", [1.05, 0], [0, 1], 10, "second"),
        ("skipping", [0.9], [0], 10, "skip"),
        ("skipping", [1.1], [0], 10, "first"),
        ("skipping", [-11], [-12], -10, "first"),
        ("indifferent", [5], [5.9], 10, "tie"),
        ("indifferent", [5], [6.1], 10, "second"),
        ("indifferent", [-5], [-5.9], -10, "tie"),
    ],
)
def test_the_certain_teachers(name, first, second, typical, expected):
    assert answers(SCRIPTED[name], first, second, typical) == {expected: 1}


@pytest.mark.parametrize(("name", "share"), [("stochastic", 1 / (1 + np.exp(-1))), ("mistaken", 0.9)])
def test_the_erring_teachers(name, share):
    assert answers(SCRIPTED[name], [0], [1], times=4000)["second"] / 4000 == pytest.approx(share, abs=0.02)


def test_the_eye_blurs_by_the_recent_returns_and_ties_what_feels_close():
    recent = RecentReturns.of([candidate([-4, 0, 0]), candidate([5, 5, 2])], segment_steps=30)
    assert recent == pytest.approx((40, 8 + 0.5 * 8))
    given, felt = answers(SCRIPTED["eye"], [0], [3], times=8000, size=10), NormalDist(3, 3)
    expected = [felt.cdf(-1.5), felt.cdf(1.5) - felt.cdf(-1.5), 1 - felt.cdf(1.5)]
    assert [given[choice] / 8000 for choice in ("first", "tie", "second")] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(("scores", "expected"), [((2, 1), "first"), ((1, 1.0), "tie"), ((None, 1), "skip")])
def test_a_functions_higher_score_wins(scores, expected):
    assert answers(FunctionTeacher(lambda playback: scores[playback[0]]), [0], [1]) == {expected: 1}


@pytest.mark.parametrize("score", [float("nan"), "good", [1, 2]])
def test_a_score_that_is_not_a_number_is_refused(score):
    with pytest.raises(BadInputError, match="teacher"):
        answers(FunctionTeacher(lambda _: score), [0], [1])


def test_an_exception_names_the_users_line():
    with pytest.raises(BadInputError, match=r"the teacher raised KeyError: 'missing' \(.*tasks.py, line \d+\)"):
        answers(find_teacher(f"{TASKS}:broken_teacher"), [0], [1])


@pytest.mark.parametrize(("answer", "expected"), [("first", "first"), (" Tie\n", "tie"), (None, "skip")])
def test_a_function_that_compares_gives_the_answer_itself(answer, expected):
    teacher = FunctionTeacher(compares(lambda first, second: answer))
    assert (teacher(0, 1), teacher.needs.pictures) == (expected, True)
    assert not FunctionTeacher(compares(pictures=False)(max)).needs.pictures


def test_a_failure_costs_one_question_and_only_a_long_row_of_them_ends_the_run(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    replies = itertools.chain(["first", "left"], ["tie"], itertools.repeat("no idea"))
    answerer = Answerer(FunctionTeacher(compares(lambda first, second: next(replies))))
    questions = [Question(None, (Candidate(segment(), (), "playback"),) * 2)] * 5
    first, failure = answerer.answer(questions, seconds=9)
    assert (first, "answered 'left'" in failure.cause) == ("first", True)
    assert answerer.answer(questions, seconds=0) == ["tie"]
    assert all(isinstance(answerer.answer(questions, 9)[0], Failure) for _ in range(FAILURES_PROVEN - 1))
    with pytest.raises(BadInputError, match=r"'no idea'.*failures in a row"):
        answerer.answer(questions, 9)
