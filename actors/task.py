"""A task: how to make its environment in any process, and how to read it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from actors.cameras import Camera
from actors.environments import family_for
from actors.instance import Instance
from actors.settings import EnvSettings, reading_of
from actors.spaces.action_leaves import Numbers
from actors.spaces.actions import actions_of
from actors.spaces.leaves import Picture
from actors.spaces.observations import History
from actors.survey import RandomEpisode, Survey, survey
from actors.watchdog import watchdog
from rayward_core.errors import BadInputError
from rayward_core.specs import MASK, Arrays, TaskSpec
from rayward_core.tasks import TaskRecord, digests
from rayward_core.user_code import module_of

SLOW_STEP_SECONDS = 0.005
LONGEST_EPISODE = 1000


class Task:
    """Its family carries the registry's entry, so an id that only the user's script registered reaches the actors.

    Without what a survey has `found`, it takes a brief one.
    """

    def __init__(self, settings: EnvSettings, found: Survey | None = None) -> None:
        found = found or survey(family_for(settings))
        self.settings, self.family, self.measures = settings, found.family.under(settings), found.measures
        self.observation_space, self.action_space = found.observation_space, found.action_space
        self.actions = actions_of(found.action_space, settings.action_bounds, settings.factor_actions)
        self.observations = found.observations_under(settings)
        self._sample, *_ = [self.observations.checked(observation) for observation in found.samples]
        self.spec = TaskSpec(
            self.observations.parts,
            self.actions.size,
            settings.frame_stack or self.family.frame_stack,
            self.actions.continuous,
            self.actions.groups,
            settings.action_masks and self.actions.can_be_masked,
        )
        self.record = TaskRecord(
            self.family.task_name,
            self.spec,
            digests(settings.kwargs),
            self.measures.origin,
            settings.ending,
            settings.hidden_boxes,
            reading_of(settings),
        )
        self._blank = self.spec.blank_frames(1)

    @property
    def is_slow(self) -> bool:
        return self.measures.step_cost > SLOW_STEP_SECONDS * self.settings.action_repeat

    @property
    def step_seconds(self) -> float:
        return self.measures.step_seconds

    @property
    def random_episode(self) -> RandomEpisode:
        return self.measures.random_episode or RandomEpisode()

    @property
    def episode_limit(self) -> int:
        """The steps after which an episode is cut off, as far as that can be told, and at most `LONGEST_EPISODE`."""
        return min(LONGEST_EPISODE, self.random_episode.cut_off_at or self.measures.declared_limit or LONGEST_EPISODE)

    @property
    def modules(self) -> list[str]:
        """Those that register and define an environment that has an id."""
        entry = self.family.registration.entry_point if self.family.registration else ""
        defining = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
        return [module_of(self.settings.id), defining]

    def check_trainable(self) -> None:
        """Refuses what would train without an error, and to no use."""
        self.family.check_kwargs()
        for numbers in self.actions.leaves:
            if isinstance(numbers, Numbers):
                numbers.check_trainable()
        for leaf, array in zip(self.observations.leaves, self._sample, strict=True):
            if isinstance(leaf, Picture):
                leaf.check_brightness(array)

    def check_unchanged(self, spec: TaskSpec) -> None:
        if self.spec != spec:
            raise BadInputError(f"{self.settings.id} has changed since the run: it had {spec}, and now has {self.spec}")

    def make(self, render: bool = False, instance: int = 0) -> gymnasium.Env:
        """An environment that gives one frame per step, and the task's own reward. It repeats no action."""
        return self.family.open(render, instance)[1]

    def make_for_users(self, render: bool = False, instance: int = 0) -> gymnasium.Env:
        return self.family.for_users(self.make(render, instance), self.spec.stack)

    @contextlib.contextmanager
    def instances(self, count: int = 1, render: bool = False) -> Iterator[list[Instance]]:
        """As many copies as one process may have open, up to `count`, for play outside an actor."""
        most = min(count, self.settings.instances or count, self.settings.per_process or count)
        with watchdog.watching(), contextlib.ExitStack() as opened:
            yield [opened.enter_context(contextlib.closing(Instance(self.family, render, n))) for n in range(most)]

    def frame(self, observation: Any, mask: np.ndarray | None = None) -> np.ndarray:
        """It is always a new array, since an environment may reuse its own. With no mask, all actions are legal."""
        encoded = self.observations.encode(observation)
        if not self._blank.dtype.names:
            return encoded[0][0].astype(self._blank.dtype, order="C")
        if self.spec.masked:
            encoded.append(True if mask is None else self.actions.mask(mask))
        frames = self._blank.copy()
        for part, array in zip(self.spec.fields, encoded, strict=True):
            frames[part.name] = array
        return frames.reshape(())

    def frame_of(self, instance: Instance) -> np.ndarray:
        return self.frame(instance.observation, instance.mask())

    def history(self) -> History:
        return History(self.spec.stack)

    def random_actions(self, observations: Arrays, rng: np.random.Generator) -> np.ndarray:
        """A legal action for each of the observations."""
        actions = self.actions.random((len(next(iter(observations.values()))),), rng)
        if not self.spec.masked:
            return actions
        return self.actions.made_legal(actions, observations[MASK][:, -self.spec.choices :], rng)

    def camera(self) -> Camera:
        measures = self.measures
        if not (measures.camera or measures.picture_trouble):
            measures = survey(self.family, render=True).measures
        if not measures.camera:
            raise BadInputError(measures.picture_trouble)
        return measures.camera
