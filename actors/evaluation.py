"""Playing a policy greedily on the unmodified task."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import gymnasium
import numpy as np

from actors.cameras import Camera
from actors.task import Task
from rayward_core.experience import Episode, Policy
from rayward_core.preferences import Clip
from rayward_core.specs import Arrays
from rayward_core.user_code import blaming

MOST_STEPS = 27_000
"""Half an hour of Atari. It also ends the evaluation of a task that has no end."""
MOST_ENVS = 16
PREVIEW_SECONDS = 8
PREVIEW_FRAMES = 100
Choose = Callable[[Arrays], np.ndarray]


def evaluate(task: Task, policy: Policy, seeds: Sequence[int]) -> list[Episode]:
    """Plays one episode per seed, several at a time so that inference is batched."""
    with contextlib.ExitStack() as opened, blaming("the environment"):
        envs = [opened.enter_context(task.make()) for _ in seeds[:MOST_ENVS]]
        groups = (seeds[start : start + MOST_ENVS] for start in range(0, len(seeds), MOST_ENVS))
        return [episode for group in groups for episode in _play_together(task, policy, envs, group)]


def _play_together(task: Task, policy: Policy, envs: Sequence[gymnasium.Env], seeds: Sequence[int]) -> list[Episode]:
    histories, scores, ended = [task.history() for _ in seeds], [0.0] * len(seeds), {}
    unseen = scores.copy()
    playing = {index: histories[index].push(envs[index].reset(seed=seed)[0]) for index, seed in enumerate(seeds)}
    for steps in itertools.takewhile(lambda _: playing, itertools.count(1)):
        actions = policy(task.spec.joined(np.array(list(playing.values()))))
        for index, action in zip(list(playing), task.actions.decode(actions), strict=True):
            observation, reward, terminated, truncated, info = envs[index].step(action)
            playing[index] = histories[index].push(observation)
            scores[index] += float(reward)
            unseen[index] += task.unseen_reward(info)
            if terminated or truncated or steps == MOST_STEPS:
                ended[index] = Episode.ending_with(info, scores[index], steps, unseen[index])
                del playing[index]
    return [ended[index] for index in range(len(seeds))]


class Step(NamedTuple):
    given: list[list[np.ndarray]]
    """For each frame of the observation, the arrays that the environment gave."""
    frames: np.ndarray
    action: np.ndarray
    reward: float


def play(task: Task, env: gymnasium.Env, choose: Choose, seed: int) -> Iterator[Step]:
    """Yields each step of one episode, once it is taken."""
    history, given = task.history(), list[list[np.ndarray]]()
    with blaming("the environment"):
        observation, _ = env.reset(seed=seed)
        for _ in range(MOST_STEPS):
            arrays, frames = [array.copy() for array in task.observations.read(observation)], history.push(observation)
            given = [*given[1:], arrays] if given else [arrays] * task.spec.stack
            actions = choose(task.spec.joined(frames))
            observation, reward, terminated, truncated, _ = env.step(task.actions.decode(actions)[0])
            yield Step(given, frames, actions[0], float(reward))
            if terminated or truncated:
                return


def first_steps(task: Task, choose: Choose, count: int) -> list[Step]:
    """Plays as many episodes as it takes."""
    with contextlib.closing(task.make()) as env:
        episodes = (play(task, env, choose, seed) for seed in itertools.count())
        return list(itertools.islice(itertools.chain.from_iterable(episodes), count))


def preview(task: Task, env: gymnasium.Env, policy: Policy, camera: Camera, seed: int) -> Clip | None:
    """Films the first seconds of an episode."""
    steps = math.ceil(PREVIEW_SECONDS * camera.frames_per_second)
    with blaming("rendering"):
        poses = [camera.pose(env) for _ in itertools.islice(play(task, env, policy, seed), steps)]
    return camera.film(poses, every=-(-len(poses) // PREVIEW_FRAMES))
