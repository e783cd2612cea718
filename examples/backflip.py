"""Hopper learns a backflip from a scripted teacher.

rayward train examples/backflip.py:hopper --teacher examples/backflip.py:flips \\
    --labels 900 --steps 250000 --out runs/backflip
python examples/backflip.py runs/backflip    # counts the rotations
"""

import math
import sys
from typing import Any

import gymnasium
import numpy as np

import rayward
from rayward_core.preferences import Playback


class Gymnast(gymnasium.Wrapper):
    """A hopper that may be upside down. It sees its angle as a direction, since the angle grows with each flip."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (12,))

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        self.env.reset(**options)
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        *_, truncated, _ = self.env.step(action)
        _, height, angle, *_ = self.unwrapped.data.qpos
        # A positive angle leans forwards.
        return self._observe(), 0.0, False, truncated, {"height": height, "backward_turns": -angle / math.tau}

    def _observe(self) -> np.ndarray:
        _, height, angle, *joints = self.unwrapped.data.qpos
        return np.array([height, math.sin(angle), math.cos(angle), *joints, *self.unwrapped.data.qvel], np.float32)


def hopper(render_mode: str | None = None) -> gymnasium.Env:
    options = {"terminate_when_unhealthy": False, "frame_skip": 8, "max_episode_steps": 300}
    return Gymnast(gymnasium.make("Hopper-v5", render_mode=render_mode, **options))


def flips(segment: Playback) -> float:
    """Turning backwards is good, the more so the higher up, and so is not lying on the floor."""
    heights, turns = np.array([(info["height"], info["backward_turns"]) for info in segment.infos]).T
    return float(2 * np.diff(turns) @ heights[1:] + heights.mean())


def count_rotations(run: str, episodes: int = 10) -> list[int]:
    policy, counts = rayward.load_policy(run), []
    env = policy.make_env()
    for seed in range(episodes):
        (observation, info), over = env.reset(seed=seed), False
        while not over:
            observation, _, _, over, info = env.step(policy(observation))
        counts.append(int(info["backward_turns"]))
    return counts


if __name__ == "__main__":
    print("Full backward rotations in each episode of 4.8 seconds:", *count_rotations(sys.argv[1]))
