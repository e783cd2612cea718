"""A task: how to make its environment in any process, and how to read it."""

import importlib
import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import FrameStackObservation

from actors import atari, bodies, spaces
from actors.actions import actions_of
from actors.settings import EnvSettings
from rayward_core.errors import BadInputError, unknown
from rayward_core.specs import TaskSpec
from rayward_core.user_code import blaming, load_function, names_a_function

SLOW_STEP_SECONDS = 0.01


def find_registration(env_id: str) -> EnvSpec | None:
    """The id's entry in Gymnasium's registry, or None for a FILE.py:FACTORY."""
    if names_a_function(env_id):
        return None
    module, _, name = env_id.rpartition(":")
    if module:
        with blaming(f"importing {module}"):
            importlib.import_module(module)
    if name not in gymnasium.registry:
        raise unknown("environment", name, gymnasium.registry)
    return gymnasium.registry[name]


class Task:
    """It carries the registry's entry, so an environment that only the user's script registered reaches the actors.

    Making one resets and steps the environment, which brings most faults to light before Ray starts.
    """

    def __init__(self, settings: EnvSettings) -> None:
        self.settings = settings
        self._registration = find_registration(settings.id)
        self.game = atari.game_of(self._registration)
        self.name = self.game or (self._registration.name if self._registration else "")
        with self.make() as env:
            self.step_seconds = bodies.step_seconds(env)
            self.actions = actions_of(env.action_space)
            self.observations = (
                spaces.AtariObservations(settings.frame_size, atari.FRAME_STACK)
                if self.game
                else spaces.observations_of(env.observation_space, settings.frame_size)
            )
            # Twice, since a first step often has something to load.
            self.is_slow = min(self._try_out(env) for _ in range(2)) > SLOW_STEP_SECONDS
        codec = self.observations
        stack = atari.FRAME_STACK if self.game else 1
        self.spec = TaskSpec(
            codec.kind, codec.frame_shape, self.actions.size, stack, codec.states, self.actions.continuous
        )

    def _try_out(self, env: gymnasium.Env) -> float:
        """Returns the seconds that a step took."""
        (action,) = self.actions.decode(self.actions.random((1,), np.random.default_rng(0)))
        with blaming("the environment"):
            first, _ = env.reset(seed=0)
            start = time.perf_counter()
            second, _, _, _, _ = env.step(action)
            seconds = time.perf_counter() - start
        with blaming("reading an observation by the environment's observation_space"):
            self.observations.encode(first)
            self.observations.encode(second)
        return seconds

    @property
    def modules(self) -> list[str]:
        """Those that register and define an environment that has an id."""
        if not self._registration:
            return []
        entry = self._registration.entry_point
        defining = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
        return [self.settings.id.rpartition(":")[0], defining]

    def check_unchanged(self, spec: TaskSpec) -> None:
        if self.spec != spec:
            raise BadInputError(f"{self.settings.id} has changed since the run: it had {spec}, and now has {self.spec}")

    def make(self, render: bool = False) -> gymnasium.Env:
        """An environment that gives one frame per step, and the task's own reward."""
        settings = self.settings
        kwargs: dict[str, Any] = settings.kwargs | ({"render_mode": "rgb_array"} if render else {})
        with blaming(f"making {settings.id}"):
            if any(module.startswith(bodies.PACKAGE) for module in self.modules):
                bodies.quieten()
            if self._registration is None:
                env = load_function(settings.id)(**kwargs)
            elif self.game:
                env = atari.AtariGame(self._registration, settings.kwargs, settings.frame_size, settings.hidden_boxes)
            else:
                env = gymnasium.make(self._registration, disable_env_checker=True, **kwargs)
        if not isinstance(env, gymnasium.Env):
            raise BadInputError(f"{settings.id} returned {type(env).__name__}, not a Gymnasium environment")
        if render:
            bodies.render_quickly(env)
        return env

    def make_stacked(self, render: bool = False) -> gymnasium.Env:
        """An environment that gives whole observations, as a policy takes them."""
        env = self.make(render)
        return FrameStackObservation(env, self.spec.stack) if self.spec.stack > 1 else env
