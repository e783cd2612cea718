"""A task: how to make its environment in any process, and how to read it."""

import contextlib
import functools
import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera, is_blank, photograph, steps_per_second
from actors.environments import FAMILIES, family_of
from actors.settings import EnvSettings
from actors.spaces.actions import actions_of
from actors.spaces.leaves import Picture
from actors.spaces.observations import History, holds_pictures
from rayward_core.errors import BadInputError, unknown
from rayward_core.specs import TaskSpec
from rayward_core.tasks import TaskRecord, digests
from rayward_core.user_code import blaming, import_module, module_of, names_a_function

SLOW_STEP_SECONDS = 0.01
MOST_BLANK_STEPS = 50
LONGEST_EPISODE = 1000
LONGEST_LOOK = 200


class RandomEpisode(NamedTuple):
    terminated: bool
    cut_off_at: int | None


def find_registration(env_id: str) -> EnvSpec | None:
    """The id's entry in Gymnasium's registry, or None for a class or factory. MODULE:NAME can be either."""
    name = env_id.rpartition(":")[2]
    if provided := next(filter(None, (family.registration_of(name) for family in FAMILIES)), None):
        return provided
    if module := module_of(env_id):
        if hasattr(import_module(module), name) and name not in gymnasium.registry:
            return None
    elif names_a_function(env_id):
        return None
    if name not in gymnasium.registry:
        raise unknown("environment", name, gymnasium.registry)
    return gymnasium.registry[name]


class Task:
    """It carries the registry's entry, so an environment that only the user's script registered reaches the actors.

    Making one resets and steps the environment, which brings most faults to light before Ray starts.
    """

    def __init__(self, settings: EnvSettings) -> None:
        self.settings, registration = settings, find_registration(settings.id)
        self.family = family_of(registration, None)(settings, registration)
        made = self._make_bare(render=False)
        self.family = family_of(registration, made)(settings, registration)
        with self.family.adapt(made, render=False) as env:
            self.actions = actions_of(env.action_space, settings.action_bounds)
            self.observations = self.family.observations(env)
            self.holds_pictures = holds_pictures(env.observation_space)
            """Whether an observation has a picture anywhere in it, even one that is read as a vector."""
            self.info_keys: set[str] = set()
            # Twice, since a first step often has something to load.
            seconds, ended = zip(*(self._try_out(env) for _ in range(2)), strict=True)
            self.is_slow, self.ends_at_once = min(seconds) > SLOW_STEP_SECONDS, all(ended)
            origin = self.family.origin(env)
            self.step_seconds = self.family.step_seconds or 1 / steps_per_second(env)
            self._declared_limit = env.spec.max_episode_steps if env.spec else None
        stack = settings.frame_stack or self.family.frame_stack
        self.spec = TaskSpec(self.observations.parts, self.actions.size, stack, self.actions.continuous)
        self.record = TaskRecord(
            self.family.task_name, self.spec, digests(settings.kwargs), origin, settings.ending, settings.hidden_boxes
        )

    def _try_out(self, env: gymnasium.Env) -> tuple[float, bool]:
        """Returns the seconds that a step took, and whether it ended the episode."""
        action = next(self._random_actions())
        with blaming("the environment"):
            first, _ = env.reset(seed=0)
            start = time.perf_counter()
            second, _, terminated, truncated, info = env.step(action)
            seconds = time.perf_counter() - start
            self.info_keys.update(info)
        with blaming("reading an observation by the environment's observation_space"):
            self.observations.encode(first)
            self.observations.encode(second)
            self._sample = [array.copy() for array in self.observations.read(second)]
        return seconds, bool(terminated or truncated)

    def _random_actions(self) -> Iterator[Any]:
        rng = np.random.default_rng(0)
        while True:
            yield from self.actions.decode(self.actions.random((1,), rng))

    def _wander(self, env: gymnasium.Env) -> Iterator[tuple[bool, bool]]:
        """Plays at random without end. After each reset and each step, it gives terminated and truncated."""
        actions = self._random_actions()
        for seed in itertools.count():
            env.reset(seed=seed)
            terminated = truncated = False
            yield terminated, truncated
            while not (terminated or truncated):
                _, _, terminated, truncated, _ = env.step(next(actions))
                yield bool(terminated), bool(truncated)

    @functools.cached_property
    def random_episode(self) -> RandomEpisode:
        """How one episode of random play ends, if it does within `LONGEST_LOOK` steps."""
        with contextlib.closing(self.make()) as env, blaming("the environment"):
            for steps, (terminated, truncated) in enumerate(itertools.islice(self._wander(env), LONGEST_LOOK + 1)):
                if terminated or truncated:
                    return RandomEpisode(terminated, None if terminated else steps)
        return RandomEpisode(False, None)

    @property
    def episode_limit(self) -> int:
        """The steps after which an episode is cut off, as far as that can be told, and at most `LONGEST_EPISODE`."""
        return min(LONGEST_EPISODE, self.random_episode.cut_off_at or self._declared_limit or LONGEST_EPISODE)

    @property
    def modules(self) -> list[str]:
        """Those that register and define an environment that has an id."""
        entry = self.family.registration.entry_point if self.family.registration else ""
        defining = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
        return [module_of(self.settings.id), defining]

    def check_trainable(self) -> None:
        """Refuses what would train without an error, and to no use."""
        self.family.check_kwargs()
        self.actions.check_trainable()
        for leaf, array in zip(self.observations.leaves, self._sample, strict=True):
            if isinstance(leaf, Picture):
                leaf.check_brightness(array)

    def check_unchanged(self, spec: TaskSpec) -> None:
        if self.spec != spec:
            raise BadInputError(f"{self.settings.id} has changed since the run: it had {spec}, and now has {self.spec}")

    def _make_bare(self, render: bool) -> gymnasium.Env:
        with blaming(f"making {self.settings.id}"):
            env = self.family.make(render)
        if not isinstance(env, gymnasium.Env):
            raise BadInputError(f"{self.settings.id} returned {type(env).__name__}, not a Gymnasium environment")
        return env

    def make(self, render: bool = False) -> gymnasium.Env:
        """An environment that gives one frame per step, and the task's own reward."""
        return self.family.adapt(self._make_bare(render), render)

    def unseen_reward(self, info: dict[str, Any]) -> float:
        """The part of a step's reward that no clip shows."""
        return float(sum(info.get(key, 0.0) for key in self.settings.unseen_rewards))

    def history(self) -> History:
        return History(self.observations, self.spec.stack)

    def camera(self) -> Camera:
        """Takes pictures until one shows something, so that an environment that draws nothing is refused at once."""
        with self.make(render=True) as env, blaming("rendering"):
            pictures = (photograph(env) for _ in self._wander(env))
            first = next(pictures)
            if not all(is_blank([first, later]) for later in itertools.islice(pictures, MOST_BLANK_STEPS)):
                return self.family.camera(env, self.make)
        raise BadInputError("render() gives only blank pictures")
