"""Meta-World's manipulation tasks (Yu et al. 2019)."""

import re
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera
from actors.environments.family import import_extra
from actors.environments.mujoco import MuJoCo
from actors.environments.mujoco_drawing import Scene, SceneCamera
from actors.spaces.observations import holds_pictures
from rayward_core.errors import unknown

ENTRY_POINT = f"{__name__}:make_task"
ROBOT = "metaworld.sawyer_xyz_env"
VIEW = {"lookat": (0.0, 0.68, 0.14), "distance": 1.05, "azimuth": 140.0, "elevation": -28.0}
"""It looks over the robot's shoulder. Meta-World's own camera is behind it, where the arm hides the gripper."""


def _tasks() -> dict[str, Any]:
    classes = import_extra("metaworld.env_dict", "metaworld").ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
    return {f"Meta-World/{name.removesuffix('-goal-observable')}": task for name, task in classes.items()}


def make_task(name: str, render_mode: str | None = None) -> gymnasium.Env:
    """The goal is observed, and is placed anew in each episode."""
    robot = _tasks()[name](seed=0, render_mode=render_mode)
    robot._freeze_rand_vec, robot.seeded_rand_vec = False, True
    robot.observation_space = robot.sawyer_observation_space
    return robot


class _Attempts(gymnasium.Wrapper):
    """A reset heeds its seed, and an episode that has succeeded stays a success, as the benchmark counts it."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._succeeded = 0.0
        if seed is not None:
            self.env.get_wrapper_attr("seed")(seed)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        *results, info = self.env.step(action)
        self._succeeded = max(self._succeeded, float(info.get("success", 0)))
        return *results, info | {"success": self._succeeded}


class MetaWorld(MuJoCo):
    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        """Meta-World itself has no id for a single task."""
        if not re.fullmatch(r"Meta-World/[a-z0-9-]+", name):
            return None
        if (name := name.removesuffix("-v3") + "-v3") not in _tasks():
            raise unknown("environment", name, _tasks())
        return EnvSpec(name, ENTRY_POINT, kwargs={"name": name})

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        if env is None:
            return registration is not None and registration.namespace == "Meta-World"
        return ROBOT in sys.modules and isinstance(env.unwrapped, sys.modules[ROBOT].SawyerXYZEnv)

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        robot: Any = env.unwrapped
        self.episode_limit = robot.max_path_length
        if not (robot.mujoco_renderer.default_cam_config or holds_pictures(env.observation_space)):
            robot.mujoco_renderer.default_cam_config = VIEW
        env = _Attempts(super().adapt(env, render))
        # A user's factory may draw more than the scene holds.
        is_plain = self.registration is not None and self.registration.namespace == "Meta-World"
        return Scene(env, robot.model, robot.data) if is_plain else env

    def hint(self, env: gymnasium.Env) -> str:
        return "The agent moves the gripper. A coloured ball marks a goal."

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return SceneCamera(env, make) if isinstance(env, Scene) else Camera(env)
