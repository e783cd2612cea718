"""A task: how to make its environment in any process, and how to read it."""

import importlib
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import FrameStackObservation

from actors import atari, spaces
from actors.settings import EnvSettings
from rayward_core.errors import BadInputError, unknown
from rayward_core.specs import TaskSpec
from rayward_core.user_code import blaming, load_function, names_a_function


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

    Making one resets and steps the environment once, which brings most faults to light before Ray starts.
    """

    def __init__(self, settings: EnvSettings) -> None:
        self.settings = settings
        self._registration = find_registration(settings.id)
        self.game = atari.game_of(self._registration)
        self.name = self.game or (self._registration.name if self._registration else "")
        with self.make() as env:
            self.actions = spaces.actions_of(env.action_space)
            self.observations = (
                spaces.AtariObservations(settings.frame_size)
                if self.game
                else spaces.observations_of(env.observation_space, settings.frame_size)
            )
            with blaming("the environment"):
                first, _ = env.reset(seed=0)
                second, _, _, _, _ = env.step(self.actions[0])
            with blaming("reading an observation by the environment's observation_space"):
                self.observations.encode(first)
                self.observations.encode(second)
        codec = self.observations
        stack = atari.FRAME_STACK if self.game else 1
        self.spec = TaskSpec(codec.kind, codec.frame_shape, len(self.actions), stack, codec.states)

    def make(self, render: bool = False) -> gymnasium.Env:
        """An environment that gives one frame per step, and the task's own reward."""
        settings = self.settings
        kwargs: dict[str, Any] = settings.kwargs | ({"render_mode": "rgb_array"} if render else {})
        with blaming(f"making {settings.id}"):
            if self._registration is None:
                env = load_function(settings.id)(**kwargs)
            elif self.game:
                env = atari.AtariGame(self._registration, settings.kwargs, settings.frame_size, settings.hidden_boxes)
            else:
                env = gymnasium.make(self._registration, disable_env_checker=True, **kwargs)
        if not isinstance(env, gymnasium.Env):
            raise BadInputError(f"{settings.id} returned {type(env).__name__}, not a Gymnasium environment")
        return env

    def make_stacked(self, render: bool = False) -> gymnasium.Env:
        """An environment that gives whole observations, as a policy takes them."""
        env = self.make(render)
        return FrameStackObservation(env, self.spec.stack) if self.spec.stack > 1 else env
