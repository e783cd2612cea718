"""Progress with no true reward: what the teacher says of the agent beside earlier ones."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from labeling.store.records import SIDES, PairRecord
from rayward_core.preferences import Choice

UNTRAINED = 0
"""This stands for the step of the agent that a run began with: one that plays at random, or that of --policy-from."""
FEWEST_MATCHES = 4
FEWEST_FRESH_ANSWERS = 15
CLEAR = 0.04
"""A coin would give so one-sided a result at most this often: 5 to 0, 7 to 1, or 9 to 2."""


class Match(NamedTuple):
    """An answer about the agents of two steps. `result` is 1 if the later one won, -1 if it lost, or else 0."""

    earlier: int
    later: int
    result: int

    @classmethod
    def of(cls, pair: PairRecord, choice: Choice) -> "Match":
        assert pair.agents
        earlier, later = sorted(pair.agents)
        return cls(earlier, later, 0 if choice not in SIDES else 1 if pair.agents[SIDES.index(choice)] == later else -1)


class Standing(NamedTuple):
    """How the later agent has done."""

    wins: int = 0
    losses: int = 0
    ties: int = 0

    @classmethod
    def of(cls, matches: Iterable[Match]) -> "Standing":
        results = [match.result for match in matches]
        return cls(*map(results.count, (1, -1, 0)))

    @property
    def answers(self) -> int:
        return sum(self)

    @property
    def chance(self) -> float:
        """This is the chance that a coin gives it so many wins."""
        return chance_of(self.wins, self.wins + self.losses)

    @property
    def is_clearly_worse(self) -> bool:
        return chance_of(self.losses, self.wins + self.losses) <= CLEAR

    def __str__(self) -> str:
        return f"{self.wins} better, {self.losses} worse" + f", {self.ties} undecided" * bool(self.ties)


@functools.lru_cache(maxsize=256)
def chance_of(hits: int, tries: int) -> float:
    """The chance that a coin comes up at least so often."""
    ways, total = math.comb(tries, hits), 0
    for heads in range(hits, tries + 1):
        total, ways = total + ways, ways * (tries - heads) // (heads + 1)
    return total / 2**tries


def latest_standing(matches: Iterable[Match]) -> Standing:
    """How the agent has done against the untrained one, from the step on at which it began to win."""
    own = [match for match in matches if match.earlier == UNTRAINED]
    since = (Standing.of(match for match in own if match.later >= step) for step in sorted({m.later for m in own}))
    return min(
        (one for one in since if one.answers >= FEWEST_MATCHES), key=lambda one: one.chance, default=Standing.of(own)
    )


def standings(matches: Iterable[Match], later: int) -> dict[int, Standing]:
    """How the agent of that step has done against each earlier one that it has met."""
    own = [match for match in matches if match.later == later]
    return {step: Standing.of(match for match in own if match.earlier == step) for step in {m.earlier for m in own}}


def next_opponent(earlier: Sequence[int], so_far: dict[int, Standing], asked: int) -> int:
    """Which of the `earlier` agents the last one meets, after `asked` such questions.

    One that is ahead is met again until that is settled. Otherwise trained ones and the untrained one take turns.
    """
    trained = sorted((step for step in earlier if step != UNTRAINED), reverse=True)
    leads = {step: own.losses - own.wins for step, own in so_far.items() if step in trained}
    if leads and max(leads.values()) > 0:
        return max(leads, key=leads.__getitem__)
    if UNTRAINED in earlier and (asked % 3 or not trained):
        return UNTRAINED
    # The very latest is too like the last agent to show a decline, so its turn comes last.
    unmet = [step for step in [*trained[1:], *trained[:1]] if step not in so_far]
    return unmet[0] if unmet else trained[asked % len(trained)]


def clearly_better(so_far: dict[int, Standing]) -> int | None:
    """The earlier agent that the teacher most clearly prefers to the last one, if there is such a one."""
    leads = {step: own.losses - own.wins for step, own in so_far.items() if own.is_clearly_worse}
    return max(leads, key=leads.__getitem__, default=None)
