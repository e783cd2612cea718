"""Playing a policy greedily on the unmodified task."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from actors.cameras import Camera
from actors.instance import MOST_FAILURES_IN_A_ROW, Instance, other_seed
from actors.task import Task
from rayward_core.experience import Episode
from rayward_core.preferences import Clip
from rayward_core.specs import Arrays

MOST_STEPS = 27_000
"""Half an hour of Atari. It also ends the evaluation of a task that has no end."""
MOST_ENVS = 16
PREVIEW_SECONDS = 8
PREVIEW_FRAMES = 100
Choose = Callable[[Arrays], np.ndarray]


class _Game:
    """One episode on one copy. It begins again if the environment fails."""

    def __init__(self, task: Task, instance: Instance, seed: int) -> None:
        self._task, self.instance, self._failures = task, instance, 0
        self._begin(seed)

    def _begin(self, seed: int | None) -> None:
        self.instance.restart(seed)
        self._seed, self._history, self._steps, self._score, self._unseen = seed, self._task.history(), 0, 0.0, 0.0
        self.frames = self._history.push(self._task.frame_of(self.instance))
        self.episode: Episode | None = None

    def step(self, played: object) -> float | None:
        """Returns the reward, or None if the step failed."""
        try:
            reward, self.terminated, truncated, unseen = self.instance.step(played)
            self.frames = self._history.push(self._task.frame_of(self.instance))
        except Exception as error:
            self._failures += 1
            if self._failures >= MOST_FAILURES_IN_A_ROW:
                raise
            self.instance.recover(error)
            self._begin(other_seed(self._seed))
            return None
        self._steps, self._score, self._unseen = self._steps + 1, self._score + reward, self._unseen + unseen
        if self.terminated or truncated or self._steps == MOST_STEPS:
            self.episode = Episode.ending_with(self.instance.info, self._score, self._steps, self._unseen)
        return reward


class Evaluation:
    """One episode for each seed, on all the copies at once so that inference is batched."""

    def __init__(self, task: Task, choose: Choose, instances: Sequence[Instance], seeds: Sequence[int]) -> None:
        self._task, self._choose, self._free = task, choose, list(instances)
        self._waiting, self._playing = deque(enumerate(seeds)), dict[int, _Game]()
        self._ended: dict[int, Episode] = {}

    def advance(self) -> list[Episode] | None:
        """Takes a step of each copy. Returns the episodes, in the order of their seeds, once all have ended."""
        while self._waiting and self._free:
            place, seed = self._waiting.popleft()
            self._playing[place] = _Game(self._task, self._free.pop(0), seed)
        if not self._playing:
            return [self._ended[place] for place in sorted(self._ended)]
        actions = self._choose(self._task.spec.joined(np.array([game.frames for game in self._playing.values()])))
        for (place, game), played in zip(list(self._playing.items()), self._task.actions.decode(actions), strict=True):
            game.step(played)
            if game.episode:
                self._ended[place] = game.episode
                self._free.append(self._playing.pop(place).instance)
        return None


def evaluate(task: Task, choose: Choose, seeds: Sequence[int]) -> list[Episode]:
    with task.instances(min(len(seeds), MOST_ENVS)) as instances:
        evaluation = Evaluation(task, choose, instances, seeds)
        while (episodes := evaluation.advance()) is None:
            pass
        return episodes


class Step(NamedTuple):
    given: list[list[np.ndarray]]
    """For each frame of the observation, the arrays that the environment gave."""
    frames: np.ndarray
    action: np.ndarray
    reward: float
    next_frame: np.ndarray
    terminated: bool


def play(task: Task, instance: Instance, choose: Choose, seed: int) -> Iterator[Step]:
    """Yields each step of one episode, once it is taken."""
    game, given = _Game(task, instance, seed), list[list[np.ndarray]]()
    while not game.episode:
        arrays, frames = [array.copy() for array in task.observations.read(instance.observation)], game.frames
        given = [*given[1:], arrays] if given else [arrays] * task.spec.stack
        actions = choose(task.spec.joined(frames))
        if (reward := game.step(task.actions.decode(actions)[0])) is None:
            given = []
        else:
            yield Step(given, frames, actions[0], reward, game.frames[-1], game.terminated)


def first_steps(task: Task, choose: Choose, count: int) -> list[Step]:
    """Plays as many episodes as it takes."""
    with task.instances() as (instance,):
        episodes = (play(task, instance, choose, seed) for seed in itertools.count())
        return list(itertools.islice(itertools.chain.from_iterable(episodes), count))


def preview_steps(camera: Camera) -> int:
    return math.ceil(PREVIEW_SECONDS * camera.frames_per_second)


def preview(task: Task, instance: Instance, choose: Choose, camera: Camera, seed: int) -> Clip | None:
    """Films the first seconds of an episode."""
    steps = itertools.islice(play(task, instance, choose, seed), preview_steps(camera))
    poses = [camera.pose(instance.env) for _ in steps]
    return camera.film(poses, every=-(-len(poses) // PREVIEW_FRAMES))
