"""Gymnasium's classic control tasks, whose picture is a function of their state."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera, StageCamera
from actors.environments.family import Family, is_plain


class _StateCamera(StageCamera):
    def pose(self, env: Any) -> Any:
        return np.array(env.unwrapped.state)

    def restore(self, env: Any, pose: Any) -> None:
        env.unwrapped.state = pose


class ClassicControl(Family):
    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        return env is not None and is_plain(env) and ".classic_control." in type(env.unwrapped).__module__

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return _StateCamera(env, make)
