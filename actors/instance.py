"""One copy of the environment, as every part of Rayward plays it."""

import contextlib
import sys
import time
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from actors.environments.family import Family
from actors.spaces.actions import flat_mask
from actors.watchdog import Alarm, watchdog
from rayward_core.errors import BadInputError, RaywardError
from rayward_core.user_code import describe_error

MASK_KEY = "action_mask"
OPENING_PATIENCE = 10
"""A simulator's start may take this many times what a step may."""
SOUND_STEPS = 50
"""A failure sooner than this, or at the same step as the last, may be the same fault again, unless an episode ended."""
MOST_FAILURES_IN_A_ROW = 10
PAUSES = (0, 0, 0.25, 1, 2, 4, 8, 8, 8)
"""These seconds pass before each new try of a copy that doesn't even start, so that a server can come back."""


class Outcome(NamedTuple):
    """A repeated action's rewards are summed."""

    reward: float
    terminated: bool
    truncated: bool
    unseen: float
    """The part of the reward that no clip shows."""


class Instance:
    """It opens at its first reset. `observation` and `info` are the latest that the environment gave."""

    observation: Any
    info: dict[str, Any]

    def __init__(self, family: Family, render: bool = False, number: int = 0) -> None:
        self.family, self._render, self._number = family, render, number
        self.timeout = family.settings.step_timeout
        self.opening_timeout = OPENING_PATIENCE * self.timeout
        self._env: gymnasium.Env | None = None
        self._has_started = self._has_ended_an_episode = False
        self._steps = self._steps_at_last_failure = self._failures_in_a_row = 0
        self._failures: list[str] = []

    @property
    def env(self) -> gymnasium.Env:
        if self._env is None:
            watchdog.allow(self.opening_timeout)
            self.family, self._env = self.family.open(self._render, self._number)
            has_method = self._env.has_wrapper_attr("action_masks")
            self._action_masks = self._env.get_wrapper_attr("action_masks") if has_method else None
        return self._env

    def reset(self, seed: int | None = None) -> None:
        env = self.env
        watchdog.allow(self.timeout)
        result = env.reset(seed=seed)
        if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict)):
            raise ValueError("reset() gave no (observation, info)")
        self.observation, self.info = result
        self._has_started = True

    def step(self, played: Any) -> Outcome:
        """A repeat stops early once the action may no longer be legal."""
        env, settings, total, unseen = self.env, self.family.settings, 0.0, 0.0
        before = self.mask() if settings.action_repeat > 1 else None
        for repeat in range(1, settings.action_repeat + 1):
            watchdog.allow(self.timeout)
            self.observation, reward, terminated, truncated, self.info = env.step(played)
            total += reward if type(reward) is float else _number(reward)
            for key in settings.unseen_rewards:
                unseen += float(self.info.get(key, 0.0))
            if repeat == settings.action_repeat or terminated or truncated:
                break
            if self.family.lost_life(self.info) or not np.array_equal(before, self.mask()):  # type: ignore[arg-type]
                break
        self._steps += 1
        self._has_ended_an_episode |= bool(terminated or truncated)
        return Outcome(total, bool(terminated), bool(truncated), unseen)

    def mask(self) -> np.ndarray | None:
        """Which actions are legal now, if the environment says so and the run heeds it."""
        if not self.family.settings.action_masks:
            return None
        given = given_mask(self.observation, self.info)
        if given is None and callable(self._action_masks):
            given = self._action_masks()
        return None if given is None else flat_mask(given)

    def restart(self, seed: int | None = None) -> None:
        """Resets it, in a new environment if need be."""
        while True:
            try:
                return self.reset(seed)
            except Exception as error:
                self.recover(error)
                seed = other_seed(seed)

    def recover(self, error: Exception) -> None:
        """Closes the environment, so that the next reset makes a new one. Raises the error if that is of no use."""
        is_mishap = self._has_ended_an_episode or SOUND_STEPS <= self._steps != self._steps_at_last_failure
        self._failures_in_a_row, self._steps_at_last_failure = (
            1 + self._failures_in_a_row * (not is_mishap),
            self._steps,
        )
        is_refusal = isinstance(error, RaywardError) and isinstance(error.__cause__, ModuleNotFoundError | None)
        if is_refusal or self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            raise error
        self._failures.append(describe_error(error))
        pause = 0 if self._has_started else PAUSES[self._failures_in_a_row - 1]
        self.close()
        watchdog.allow(0)
        time.sleep(pause)

    def take_failures(self) -> list[str]:
        """Returns why it was made again, since the last call."""
        taken, self._failures = self._failures, []
        return taken

    def close(self) -> None:
        """A broken environment may not close either, which must not keep the others open."""
        env, self._env, self._steps = self._env, None, 0
        self._has_started = self._has_ended_an_episode = False
        if env is not None:
            with watchdog.watching():
                try:
                    watchdog.allow(self.timeout)
                    env.close()
                except (Exception, Alarm) as error:
                    with contextlib.suppress(OSError):
                        print(f"The environment's close() raised {describe_error(error)}", file=sys.stderr)


def given_mask(observation: Any, info: dict[str, Any] | None) -> Any:
    if info and info.get(MASK_KEY) is not None:
        return info[MASK_KEY]
    return observation.get(MASK_KEY) if isinstance(observation, dict) else None


def other_seed(seed: int | None) -> int | None:
    """A seeded simulator could fail in the same place again."""
    return None if seed is None else int(np.random.default_rng(seed).integers(2**31))


def _number(reward: Any) -> float:
    array = np.asarray(reward)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise BadInputError(f"step() gave {reward!r:.60} as its reward, which should be one number")
    return float(array.item())
