"""Teachers who judge by the true reward. They answer at once, in the sampler."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Choice, Needs


def higher(first: float, second: float) -> Choice:
    return "tie" if first == second else "first" if first > second else "second"


class RecentReturns(NamedTuple):
    """The true returns of the segments that pairs are being drawn from."""

    typical: float
    """This is the mean reward of a step, times a full segment's steps."""
    size: float
    """This is their standard deviation plus half their mean size."""

    @classmethod
    def of(cls, pool: Sequence[Candidate], segment_steps: int) -> "RecentReturns":
        returns = np.array([candidate.true_rewards.sum() for candidate in pool])
        steps = sum(len(candidate.segment) for candidate in pool)
        return cls(segment_steps * returns.sum() / steps, returns.std() + abs(returns).mean() / 2)


@dataclass(frozen=True)
class ScriptedTeacher:
    """The teachers of B-Pref (Lee et al. 2021), and an eye that misses small gaps. The defaults are the oracle."""

    needs: ClassVar[Needs] = Needs(true_rewards=True)

    rationality: float = math.inf
    mistakes: float = 0.0
    memory: float = 1.0
    """The weight of a step relative to the one after it."""
    skip_below: float | None = None
    tie_within: float = 0.0
    blur: float = 0.0
    """This share of the recent size is the noise on what it feels, and it ties within half of that."""

    def __call__(self, first: Candidate, second: Candidate, recent: RecentReturns, rng: np.random.Generator) -> Choice:
        returns, typical = (self._return_of(first), self._return_of(second)), recent.typical
        # Written so that it is skip_below * typical for positive returns, and as far under negative ones.
        if self.skip_below is not None and max(returns) < typical - (1 - self.skip_below) * abs(typical):
            return "skip"
        lead = returns[1] - returns[0]
        if blur := self.blur and self.blur * recent.size:
            lead += rng.normal(0, blur)
        if abs(lead) < self.tie_within * abs(typical) + blur / 2:
            return "tie"
        # With logistic noise on the lead, the second wins with the Bradley-Terry probability.
        lead += rng.logistic() / self.rationality
        return higher(0, -lead if rng.random() < self.mistakes else lead)

    def _return_of(self, candidate: Candidate) -> float:
        rewards = candidate.true_rewards
        if not np.isfinite(rewards).all():
            raise BadInputError("the environment gave a reward of NaN or infinity, which this teacher judges by")
        return math.fsum(rewards * self.memory ** np.arange(len(rewards))[::-1])


SCRIPTED = {
    "oracle": ScriptedTeacher(),
    "eye": ScriptedTeacher(blur=0.3),
    "stochastic": ScriptedTeacher(rationality=1.0),
    "mistaken": ScriptedTeacher(mistakes=0.1),
    "myopic": ScriptedTeacher(memory=0.9),
    "skipping": ScriptedTeacher(skip_below=0.1),
    "indifferent": ScriptedTeacher(tie_within=0.1),
}
