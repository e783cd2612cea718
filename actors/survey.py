"""What one copy of an environment shows of itself in a little random play."""

import contextlib
import copy
import inspect
import re
import time
import timeit
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from actors.cameras import Camera, is_blank, photograph, steps_per_second
from actors.environments.family import OLD_GYM, Family
from actors.environments.mujoco_drawing import gl_advice
from actors.instance import Instance, Outcome
from actors.settings import EnvSettings
from actors.spaces.actions import actions_of
from actors.spaces.nesting import at
from actors.spaces.observations import Observations, chosen_spaces, reshaped
from actors.watchdog import TimedOutError, watchdog
from rayward_core.errors import BadInputError
from rayward_core.user_code import blaming

SHORTEST_LOOK, LONGEST_LOOK = 2, 200
LOOK_SECONDS = 6
MOST_BLANK_STEPS = 50
ATTEMPTS = 3
ENOUGH_STEPS = 10
"""An environment that fails in each attempt, but only after so many steps, is left for the actors to judge."""
_OLD_GYM_SIGNS = {
    "step": r"expected 5, got 4",
    "reset": r"reset\(\) gave no|unpack \(expected 2|reset\(\) got an unexpected keyword argument '(seed|options)'",
}


class RandomEpisode(NamedTuple):
    terminated: bool = False
    cut_off_at: int | None = None


@dataclass
class Measures:
    """Costs are the least seconds that were seen, which a busy machine changes little."""

    steps: int = 0
    step_cost: float = np.inf
    picture_cost: float | None = None
    opening_cost: float = 0.0
    info_keys: set[str] = field(default_factory=set)
    has_masks: bool = False
    ends_at_once: bool = True
    random_episode: RandomEpisode | None = None
    """This is how the first episode ended, if it did."""
    declared_limit: int | None = None
    step_seconds: float = 0.0
    """This is the simulated time of an agent's step."""
    pictures_per_second: float = 0.0
    """This is the rate at which a picture for each step is meant to be shown."""
    origin: str = ""
    hint: str = ""
    camera: Camera | None = None
    picture_trouble: str | None = None
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Survey:
    family: Family
    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    samples: list[Any]
    """These are the first few observations, as the environment gave them."""
    measures: Measures

    def observations_under(self, settings: EnvSettings) -> Observations:
        chosen = chosen_spaces(self.observation_space, settings.observation_keys)
        if settings.given_shapes:
            chosen = {path: reshaped(space, at(self.samples[0], path)) for path, space in chosen.items()}
        leaves = [self.family.under(settings).leaf_of(space, path) for path, space in chosen.items()]
        return Observations(leaves, settings.flatten, settings.relative_goal)


class RandomPlay:
    """It plays legal actions at random, the same ones for the same seed."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance

    def start(self, seed: int) -> None:
        self.instance.reset(seed)
        self._actions = actions_of(self.instance.env.action_space, self.instance.family.settings.action_bounds)
        self._rng, self._seed, self._is_over = np.random.default_rng(seed), seed, False

    def step(self) -> Outcome:
        if self._is_over:
            self._seed += 1
            self.instance.reset(self._seed)
        action = self._actions.random((1,), self._rng)
        if self._actions.can_be_masked and (mask := self.instance.mask()) is not None:
            action = self._actions.made_legal(action, self._actions.mask(mask)[None], self._rng)
        outcome = self.instance.step(self._actions.decode(action)[0])
        self._is_over = outcome.terminated or outcome.truncated
        return outcome


def survey(family: Family, render: bool = False, thorough: bool = False) -> Survey:
    """It has one copy open at a time, and none afterwards. A `thorough` one sees a short episode to its end."""
    found, instance = survey_and_keep(family, render, thorough)
    instance.close()
    return found


def survey_and_keep(family: Family, render: bool, thorough: bool) -> tuple[Survey, Instance]:
    """A dropped connection, or a step that hangs once, is no reason to refuse a task."""
    for attempt in range(1, ATTEMPTS + 1):
        look = _Look(family, render)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(look.close)
            try:
                with watchdog.watching():
                    look.play(attempt - 1, thorough)
            except BadInputError as error:
                is_mishap = isinstance(error, TimedOutError) or error.__cause__ is not None
                if is_mishap and attempt < ATTEMPTS:
                    continue
                if not (is_mishap and look.measures.steps >= ENOUGH_STEPS):
                    raise look.explained(error) from error.__cause__
            on_failure.pop_all()
            return look.survey, look.instance
    raise AssertionError


class _Look:
    def __init__(self, family: Family, render: bool) -> None:
        self.instance, self.measures, self.is_open = Instance(family, render), Measures(), False
        self._family, self._is_filming = family, render
        self._first_picture: np.ndarray | None = None

    def close(self) -> None:
        self.instance.close()

    def _open(self) -> gymnasium.Env:
        """If it opens only without pictures, it is they that are at fault."""
        try:
            return self.instance.env
        except BadInputError as error:
            if not self._is_filming:
                raise
            self.instance, self._is_filming = Instance(self._family), False
            self.measures.picture_trouble = f"{error}{gl_advice()}"
            return self.instance.env

    def play(self, seed: int, thorough: bool) -> None:
        measures, start = self.measures, time.perf_counter()
        env, instance = self._open(), self.instance
        self.is_open, measures.opening_cost, self._kind = True, time.perf_counter() - start, type(env.unwrapped)
        self.survey = Survey(instance.family, env.observation_space, env.action_space, [], measures)
        repeat, limit = instance.family.settings.action_repeat, env.spec.max_episode_steps if env.spec else None
        limit = limit or instance.family.episode_limit
        measures.origin, measures.declared_limit = instance.family.origin(env), limit and -(-limit // repeat)
        measures.hint = str(env.metadata.get("hint") or instance.family.hint(env))
        measures.pictures_per_second = steps_per_second(env) / repeat
        measures.step_seconds = repeat * (instance.family.step_seconds or 1 / steps_per_second(env))
        (play := RandomPlay(instance)).start(seed)
        self._note()
        while measures.steps < SHORTEST_LOOK or self._is_filming or (thorough and self._wants_episode()):
            start = time.perf_counter()
            _, terminated, truncated, _ = play.step()
            measures.step_cost = min(measures.step_cost, time.perf_counter() - start)
            measures.steps += 1
            measures.ends_at_once &= terminated or truncated
            if (terminated or truncated) and not measures.random_episode:
                measures.random_episode = RandomEpisode(terminated, None if terminated else measures.steps)
            self._note()

    def _wants_episode(self) -> bool:
        measures = self.measures
        return not measures.random_episode and measures.steps < min(LONGEST_LOOK, LOOK_SECONDS / measures.step_cost)

    def _note(self) -> None:
        instance, measures = self.instance, self.measures
        measures.info_keys.update(instance.info)
        measures.has_masks |= instance.mask() is not None
        if measures.steps <= SHORTEST_LOOK:
            self.survey.samples.append(copy.deepcopy(instance.observation))
        if self._is_filming:
            try:
                with blaming("rendering"):
                    self._photograph()
            except BadInputError as error:
                measures.picture_trouble = f"{error}{gl_advice()}"
            self._is_filming = not (measures.camera or measures.picture_trouble)

    def _photograph(self) -> None:
        """It goes on until a picture shows something, so that an environment that draws nothing is refused at once."""
        measures = self.measures
        picture = photograph(self.instance.env)
        if self._first_picture is None:
            self._first_picture = picture
        elif not is_blank([self._first_picture, picture]):
            measures.picture_cost = min(timeit.repeat(lambda: photograph(self.instance.env), number=1, repeat=2))
            measures.camera = self.instance.family.camera_for(self.instance.env)
        elif measures.steps >= MOST_BLANK_STEPS:
            measures.picture_trouble = "render() gives only blank pictures"

    def explained(self, error: BadInputError) -> BadInputError:
        for method, sign in _OLD_GYM_SIGNS.items():
            if self.is_open and re.search(sign, str(error)):
                code = getattr(inspect.unwrap(getattr(self._kind, method)), "__code__", None)
                place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
                return BadInputError(f"{method}(){place} is written for the old Gym. {OLD_GYM}")
        return BadInputError(f"{error}{gl_advice()}")
