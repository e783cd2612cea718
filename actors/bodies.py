"""MuJoCo bodies: recognising them, and drawing them quickly with no screen."""

import ctypes.util
import os
import sys
import warnings
from typing import Any

import gymnasium

PICTURE_SIDE = 256
FIXED_VIEW = -1
"""Gymnasium's default, which a runner soon leaves."""
PACKAGE = "gymnasium.envs.mujoco"


def _body(env: gymnasium.Env) -> Any:
    """Without importing MuJoCo, which a task that uses it has loaded already."""
    module = sys.modules.get(f"{PACKAGE}.mujoco_env")
    return env.unwrapped if module and isinstance(env.unwrapped, module.MujocoEnv) else None


def quieten() -> None:
    """By default MuJoCo prints its warnings, and appends them to a file in the working folder."""
    import mujoco

    mujoco.set_mju_user_warning(lambda message: "is deprecated" in message or warnings.warn(message, stacklevel=1))


def step_seconds(env: gymnasium.Env) -> float | None:
    """None if this is no MuJoCo body."""
    return body.dt if (body := _body(env)) else None


def render_quickly(env: gymnasium.Env) -> None:
    """Shadows, reflections and multisampling make a software renderer twenty times slower."""
    if body := _body(env):
        if sys.platform == "linux" and "MUJOCO_GL" not in os.environ:
            os.environ["MUJOCO_GL"] = "osmesa" if ctypes.util.find_library("OSMesa") else "egl"
        body.model.vis.quality.shadowsize = body.model.vis.quality.offsamples = 0
        body.model.mat_reflectance[:] = 0
        renderer = body.mujoco_renderer
        renderer.width = renderer.height = PICTURE_SIDE
        cameras = [body.model.camera(number).name for number in range(body.model.ncam)]
        if renderer.camera_id == FIXED_VIEW and "track" in cameras:
            renderer.camera_id = cameras.index("track")
