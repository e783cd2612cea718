"""highway-env's driving tasks (Leurent 2018)."""

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera
from actors.environments.family import Family, comes_from, register_suite

PACKAGE = "highway_env"
IDS = r"(exit|highway|intersection|lane-keeping|merge|parking|racetrack|roundabout|two-way|u-turn)\b.*-v\d"


class _Between:
    """A decision lasts several frames of the simulation. It takes their pictures, but only while a camera is on."""

    def __init__(self, road: Any) -> None:
        self._road, self._step = road, road.step
        self.take: Callable[[], Any] | None = None
        self.taken: list[Any] = []
        road.step, road._automatic_rendering, road.frames_between = self.step, self.note, self

    def step(self, action: Any) -> Any:
        self.taken = []
        result = self._step(action)
        self.take = None
        return result

    def note(self) -> None:
        if self.take:
            self.taken.append(self.take())


class _TrafficCamera(Camera):
    """A pose is the pictures of all the frames that led to it, since one for each decision would be a slide show."""

    def pose(self, env: Any) -> list[Any]:
        between, snap = env.unwrapped.frames_between, super().pose
        between.take = lambda: snap(env)
        return [*between.taken, snap(env)]

    def pictures(self, poses: Sequence[Any]) -> np.ndarray | None:
        return super().pictures([pose[-1] for pose in poses])

    def reel(self, poses: Sequence[Any], segment_steps: int = 0, every: int = 1) -> tuple[list[np.ndarray], float]:
        frames = [poses[0][-1], *(frame for pose in poses[1:] for frame in pose)]
        smooth = copy.copy(self)
        smooth.frames_per_second *= len(poses[-1])
        return Camera.reel(smooth, frames, segment_steps * len(poses[-1]), every)


class Highway(Family):
    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        return register_suite(name, IDS, PACKAGE, "highway")

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        return comes_from(PACKAGE, registration, env)

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        road: Any = env.unwrapped
        self.step_seconds = 1 / road.config["policy_frequency"]
        self.episode_limit = round(road.config.get("duration", 0) / self.step_seconds) or None
        # It takes the dummy driver as a sign that nobody looks, and draws nothing.
        if os.environ.get("SDL_VIDEODRIVER") == "dummy":
            os.environ["SDL_VIDEODRIVER"] = "offscreen"
        if render:
            _Between(road)
        return env

    def hint(self, env: gymnasium.Env) -> str:
        return "The agent drives the green car, which turns red in a crash."

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return _TrafficCamera(env)
