"""Whether two copies of an environment can be open together, told by whether one plays as it does alone."""

import copy
import random
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from actors.instance import Instance
from actors.survey import RandomPlay
from actors.watchdog import watchdog
from rayward_core.errors import BadInputError

DISTURBED = "two copies disturb each other"
UNREPEATABLE = "a seed doesn't repeat its play, so it can't be told whether copies disturb each other"


class Player(Protocol):
    def start(self, seed: int, fresh: bool) -> None: ...

    def step(self) -> Any: ...


class Witness:
    """It plays one copy, with the global random generators to itself: to share those does no harm."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self._play = instance, RandomPlay(instance)

    def start(self, seed: int, fresh: bool) -> None:
        """A `fresh` start is in a new environment, since some carry their state across a reset."""
        self._generators: Any = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()
        if fresh:
            self.instance.close()
        self._take_turn(lambda: self._play.start(seed))

    def step(self) -> Any:
        return self._take_turn(self._play.step), copy.deepcopy(self.instance.observation)

    def _take_turn(self, act: Callable[[], Any]) -> Any:
        random.setstate(self._generators[0])
        np.random.set_state(self._generators[1])
        with watchdog.watching():
            result = act()
        self._generators = random.getstate(), np.random.get_state()
        return result


def _record(first: Player, steps: int, fresh: bool = False, second: Player | None = None) -> Any:
    first.start(0, fresh)
    if second:
        second.start(1, False)
    seen = []
    for _ in range(steps):
        if second:
            second.step()
        outcome, observation = first.step()
        # As text, NaN equals itself.
        seen.append((repr(outcome), observation))
    return seen


def trouble_between(first: Player, second: Player, steps: int) -> str | None:
    """Says why the two must not be open together, if they mustn't. The second is opened only when it is needed."""
    try:
        alone = _record(first, steps)
        fresh = not data_equivalence(alone, _record(first, steps), exact=True)
        alone = _record(first, steps, fresh) if fresh else alone
        repeats = not fresh or data_equivalence(alone, _record(first, steps, fresh), exact=True)
    except BadInputError:
        # It fails now and then by itself, so only the second's start can tell anything.
        repeats = False
    try:
        if not repeats:
            second.start(1, False)
            return UNREPEATABLE
        together = _record(first, steps, fresh, second)
    except BadInputError as error:
        return f"with a second copy, {error}"
    return None if data_equivalence(alone, together, exact=True) else DISTURBED
