"""Gymnasium's classic control tasks, whose picture is a function of their state."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera, StageCamera
from actors.environments.family import Family, is_plain

HINTS = {
    "acrobot": "The usual aim is to swing the tip above the line.",
    "cartpole": "The usual aim is to keep the pole up, and the cart in sight.",
    "mountain_car": "The usual aim is to reach the flag.",
    "pendulum": "The usual aim is to swing the rod up, and hold it there.",
}


class _StateCamera(StageCamera):
    def pose(self, env: Any) -> Any:
        return np.array(env.unwrapped.state)

    def restore(self, env: Any, pose: Any) -> None:
        env.unwrapped.state = pose


class ClassicControl(Family):
    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        return env is not None and is_plain(env) and ".classic_control." in type(env.unwrapped).__module__

    def hint(self, env: gymnasium.Env) -> str:
        return HINTS.get(type(env.unwrapped).__module__.rpartition(".")[2].removeprefix("continuous_"), "")

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return _StateCamera(env, make)
