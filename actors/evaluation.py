"""Playing a policy greedily on the unmodified task."""

from collections.abc import Sequence
from typing import Any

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
                for index, action in zip(list(playing), actions.tolist(), strict=True):
                    playing[index], reward, terminated, truncated, _ = envs[index].step(task.actions[action])
                    scores[index] += float(reward)
                    steps[index] += 1
                    if terminated or truncated or steps[index] == MOST_STEPS:
                        del playing[index]
            episodes += map(Episode, scores, steps)
        for env in envs:
            env.close()
    return episodes


def demonstrate(task: Task, policy: Policy, camera: Camera, seed: int) -> Clip:
    """A clip of the first seconds of an episode."""
    with task.make_stacked(render=True) as env, blaming("the environment"):
        observation, _ = env.reset(seed=seed)
        poses: list[Any] = [camera.pose(env)]
        while len(poses) < DEMONSTRATION_SECONDS * camera.frames_per_second:
            action = policy(task.observations.encode(observation)[None])[0]
            observation, _, terminated, truncated, _ = env.step(task.actions[action])
            poses.append(camera.pose(env))
            if terminated or truncated:
                break
    return camera.film(poses, every=-(-len(poses) // DEMONSTRATION_FRAMES))
