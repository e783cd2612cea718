"""Playing a policy greedily on the unmodified task."""

import contextlib
import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from actors.cameras import Camera
from actors.lane import Episode
from actors.task import Task
from rayward_core.experience import Policy
from rayward_core.preferences import Clip
from rayward_core.user_code import blaming

MOST_STEPS = 27_000
"""Half an hour of Atari. It also ends the evaluation of a task that has no end."""
MOST_ENVS = 16
DEMONSTRATION_SECONDS = 8
DEMONSTRATION_FRAMES = 100


def evaluate(task: Task, policy: Policy, seeds: Sequence[int]) -> list[Episode]:
    """One episode per seed, several at a time so that inference is batched."""
    envs = [task.make_stacked() for _ in seeds[:MOST_ENVS]]
    episodes: list[Episode] = []
    with blaming("the environment"):
        for start in range(0, len(seeds), MOST_ENVS):
            playing = {
                index: envs[index].reset(seed=seed)[0] for index, seed in enumerate(seeds[start : start + MOST_ENVS])
            }
            scores, steps = [0.0] * len(playing), [0] * len(playing)
            while playing:
                actions = policy(np.array([task.observations.encode(seen) for seen in playing.values()]))
                for index, action in zip(list(playing), task.actions.decode(actions), strict=True):
                    playing[index], reward, terminated, truncated, _ = envs[index].step(action)
                    scores[index] += float(reward)
                    steps[index] += 1
                    if terminated or truncated or steps[index] == MOST_STEPS:
                        del playing[index]
            episodes += map(Episode, scores, steps)
        for env in envs:
            env.close()
    return episodes


def play(
    task: Task, env: gymnasium.Env, choose: Callable[[np.ndarray], np.ndarray], seed: int
) -> Iterator[tuple[Any, np.ndarray, float]]:
    """Each step of one episode, once it is taken: its observation, its action as Rayward sees it, and its reward."""
    with blaming("the environment"):
        observation, _ = env.reset(seed=seed)
        for _ in range(MOST_STEPS):
            seen, actions = copy.deepcopy(observation), choose(task.observations.encode(observation)[None])
            observation, reward, terminated, truncated, _ = env.step(task.actions.decode(actions)[0])
            yield seen, actions[0], float(reward)
            if terminated or truncated:
                return


def first_steps(
    task: Task, choose: Callable[[np.ndarray], np.ndarray], count: int
) -> list[tuple[Any, np.ndarray, float]]:
    """As `play` gives them, over as many episodes as it takes."""
    with contextlib.closing(task.make_stacked()) as env:
        episodes = (play(task, env, choose, seed) for seed in itertools.count())
        return list(itertools.islice(itertools.chain.from_iterable(episodes), count))


def demonstrate(task: Task, policy: Policy, camera: Camera, seed: int) -> Clip:
    """A clip of the first seconds of an episode."""
    steps = math.ceil(DEMONSTRATION_SECONDS * camera.frames_per_second)
    with task.make_stacked(render=True) as env, blaming("rendering"):
        poses = [camera.pose(env) for _ in itertools.islice(play(task, env, policy, seed), steps)]
    return camera.film(poses, every=-(-len(poses) // DEMONSTRATION_FRAMES))
