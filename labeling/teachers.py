"""Teachers that answer without a person."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Choice
from rayward_core.user_code import blaming, find_plug_in, names_a_function

HUMAN = "human"


class Teacher(Protocol):
    def __call__(self, first: Candidate, second: Candidate, typical: float, rng: np.random.Generator) -> Choice:
        """`typical` is the recent mean true return of a full segment."""


def _higher(first: float, second: float) -> Choice:
    return "tie" if first == second else "first" if first > second else "second"


@dataclass(frozen=True)
class ScriptedTeacher:
    """The teachers of B-Pref (Lee et al. 2021), who judge by the true reward. The defaults are the oracle."""

    rationality: float = math.inf
    mistakes: float = 0.0
    memory: float = 1.0
    """The weight of a step relative to the one after it."""
    skip_below: float | None = None
    tie_within: float = 0.0

    def __call__(self, first: Candidate, second: Candidate, typical: float, rng: np.random.Generator) -> Choice:
        returns = self._judge(first), self._judge(second)
        # Written so that it is skip_below * typical for positive returns, and as far under negative ones.
        if self.skip_below is not None and max(returns) < typical - (1 - self.skip_below) * abs(typical):
            return "skip"
        lead = returns[1] - returns[0]
        if abs(lead) < self.tie_within * abs(typical):
            return "tie"
        # With logistic noise on the lead, the second wins with the Bradley-Terry probability.
        lead += rng.logistic() / self.rationality
        return _higher(0, -lead if rng.random() < self.mistakes else lead)

    def _judge(self, candidate: Candidate) -> float:
        rewards = candidate.true_rewards
        if not np.isfinite(rewards).all():
            raise BadInputError("the environment gave a reward of NaN or infinity, which this teacher judges by")
        return math.fsum(rewards * self.memory ** np.arange(len(rewards))[::-1])


SCRIPTED = {
    "oracle": ScriptedTeacher(),
    "stochastic": ScriptedTeacher(rationality=1.0),
    "mistaken": ScriptedTeacher(mistakes=0.1),
    "myopic": ScriptedTeacher(memory=0.9),
    "skipping": ScriptedTeacher(skip_below=0.1),
    "indifferent": ScriptedTeacher(tie_within=0.1),
}


@dataclass(frozen=True)
class FunctionTeacher:
    """A user's function that scores one segment, or returns None for "can't tell"."""

    function: Callable[..., Any]

    def __call__(self, first: Candidate, second: Candidate, typical: float, rng: np.random.Generator) -> Choice:
        first_score, second_score = self._score(first), self._score(second)
        return "skip" if first_score is None or second_score is None else _higher(first_score, second_score)

    def _score(self, candidate: Candidate) -> float | None:
        with blaming("the teacher"):
            score = self.function(candidate.playback)
        if score is None:
            return None
        with blaming("reading the teacher's score as one number"):
            number = float(np.asarray(score).item())
        if math.isnan(number):
            raise BadInputError('the teacher returned NaN; a score is a number, or None for "can\'t tell"')
        return number


def find_teacher(name: str) -> Teacher | None:
    """None stands for a person."""
    found = find_plug_in("teacher", name, {HUMAN: None, **SCRIPTED})
    return FunctionTeacher(found) if found and names_a_function(name) else found
