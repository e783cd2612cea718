"""Gymnasium-Robotics: the Fetch arm, hands, mazes and the kitchen."""

import contextlib
import io
import re
import types
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.environments.family import comes_from, register_suite
from actors.environments.mujoco import MuJoCo
from actors.environments.mujoco_drawing import PICTURE_SIDE, choose_gl, drop_effects
from actors.spaces.observations import holds_pictures

PACKAGE = "gymnasium_robotics"
IDS = r"Fetch|Hand(Reach|Manipulate)|PointMaze|AntMaze|Adroit|FrankaKitchen"
FETCH_VIEW = {"lookat": (1.28, 0.75, 0.6), "distance": 1.15, "azimuth": 150.0, "elevation": -18.0}
"""From Fetch's own camera the gripper and its goal are a few pixels apart."""


def _mend_joint_types() -> None:
    """Its helpers look for a NumPy number among MuJoCo's joint types, which MuJoCo 4 never finds equal."""
    import mujoco
    from gymnasium_robotics.utils import mujoco_utils

    plain = types.SimpleNamespace(**{name: int(kind) for name, kind in mujoco.mjtJoint.__members__.items()})
    mujoco_utils.mujoco = types.SimpleNamespace(**vars(mujoco) | {"mjtJoint": plain})


class Robotics(MuJoCo):
    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        if re.match(IDS, name):
            choose_gl()
        # As it loads, it prints a notice about some of its tasks.
        with contextlib.redirect_stderr(io.StringIO()):
            return register_suite(name, IDS, PACKAGE, "robotics")

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        return comes_from(PACKAGE, registration, env) and (env is None or hasattr(env.unwrapped, "mujoco_renderer"))

    def make(self, render: bool, instance: int = 0) -> gymnasium.Env:
        choose_gl()
        with contextlib.redirect_stderr(io.StringIO()):
            _mend_joint_types()
        return super().make(render, instance)

    def hint(self, env: gymnasium.Env) -> str:
        return "The red ball marks the goal." if ".fetch." in type(env.unwrapped).__module__ else ""

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        robot: Any = env.unwrapped
        if render and not holds_pictures(env.observation_space):
            drop_effects(robot.model)
            robot.mujoco_renderer.width = robot.mujoco_renderer.height = PICTURE_SIDE
            if ".fetch." in type(robot).__module__:
                robot.mujoco_renderer.default_cam_config = FETCH_VIEW
        return super().adapt(env, render)
