"""Exploration that depends on no actor's identity, so it survives scaling."""

import math
from collections.abc import Callable

import numpy as np

from actors.settings import ActorSettings
from actors.spaces.actions import Actions

LADDER = 0.4 ** (1 + 7 * np.linspace(0, 1, 8))
"""Ape-X's epsilons (Horgan et al. 2018)."""


def scheduled_epsilon(settings: ActorSettings, step: int) -> float:
    first, final = settings.first_epsilon, settings.final_epsilon
    return first + (final - first) * min(1.0, step / settings.epsilon_steps)


class Explorer:
    """A random action can be held for a heavy-tailed number of steps (Dabney et al. 2021), to build up momentum.

    A policy's own noise can persist too (Eberhard et al. 2023). Drawn anew at each of a body's short steps, it would
    average out before it had moved a limb, and the agent would never meet another gait.
    """

    def __init__(self, settings: ActorSettings, actions: Actions, rng: np.random.Generator) -> None:
        self._settings, self._actions, self._rng = settings, actions, rng
        self._rungs = rng.choice(LADDER, settings.envs)
        self._held = actions.random((settings.envs,), rng)
        self._steps_left = np.zeros(settings.envs, np.int64)
        self._strengths = np.array([self._strength() for _ in range(settings.envs)], np.float32)
        self._noise = np.zeros((settings.envs, actions.numbers), np.float32)

    def _strength(self) -> float:
        """At full strength every episode of a body is the same brief spasm, and a teacher can't choose among them."""
        return self._settings.least_strength ** (self._rng.random() ** 2)

    def plan(self, steps: int, global_step: int, has_policy: bool, searches: bool = False) -> None:
        """Draws the randomness of the next `steps` calls to `act` at once, which is several times faster."""
        self._leaves_it_to_policy = has_policy and self._settings.exploration == "policy"
        if self._leaves_it_to_policy:
            return
        shape = (steps, self._settings.envs)
        lengths = np.arange(1, max(self._settings.longest_repeat, self._settings.search_repeat * searches) + 1)
        odds = lengths**-2.0
        holds = self._rng.choice(lengths, shape, p=odds / odds.sum())
        self._plan = zip(self._rng.random(shape), self._actions.random(shape, self._rng), holds, strict=True)
        self._epsilon: float | np.ndarray = scheduled_epsilon(self._settings, global_step)
        if not has_policy:
            self._epsilon = 1.0
        elif self._settings.exploration == "ladder":
            self._epsilon = self._rungs

    def act(self, envs: int, policy: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Actions for the first `envs` environments. `policy` gets the indices that it decides for, and their noise."""
        kept = self._settings.noise_persistence
        fresh = self._rng.standard_normal(self._noise.shape, np.float32)
        self._noise = kept * self._noise + math.sqrt(1 - kept**2) * fresh
        if self._leaves_it_to_policy:
            return policy(np.arange(envs), self._noise[:envs])
        chances, random_actions, holds = next(self._plan)
        starting = (self._steps_left <= 0) & (chances < self._epsilon)
        if self._actions.continuous:
            random_actions[:, : self._actions.numbers] *= self._strengths[:, None]
        self._held[starting] = random_actions[starting]
        self._steps_left = np.where(starting, holds, self._steps_left) - 1
        actions, deciding = self._held[:envs].copy(), np.flatnonzero(self._steps_left[:envs] < 0)
        if len(deciding):
            actions[deciding] = policy(deciding, self._noise[deciding])
        return actions

    def new_episode(self, env: int) -> None:
        self._steps_left[env], self._strengths[env] = 0, self._strength()
        self._rungs[env] = LADDER[self._rng.integers(len(LADDER))]
