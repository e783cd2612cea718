"""Drawing any MuJoCo model quickly and with no screen, whichever suite it is from."""

import ctypes.util
import functools
import importlib.util
import os
import sys
import warnings
from typing import Any

import gymnasium
import numpy as np

from actors.cameras import StageCamera

GL_LIBRARIES = {"osmesa": "OSMesa", "egl": "EGL"}
PICTURE_SIDE = 256
RUNNING_HINT = "Forward is to the right. The camera follows the body, so watch the floor."
LAYOUT = ("body_pos", "body_quat", "geom_pos", "geom_quat", "geom_size", "site_pos", "site_size", "light_pos")
"""What a task may change in its model at a reset, to place a goal."""
STATE = ("qpos", "mocap_pos", "mocap_quat")


@functools.cache
def _installed_gl() -> str | None:
    return next((name for name, library in GL_LIBRARIES.items() if ctypes.util.find_library(library)), None)


def choose_gl() -> None:
    """A library that draws reads this variable once, and without it would look for a screen."""
    if sys.platform == "linux" and "MUJOCO_GL" not in os.environ and (name := _installed_gl()):
        os.environ["MUJOCO_GL"] = name
    if os.environ.get("MUJOCO_GL") == "osmesa" and "OpenGL" not in sys.modules and importlib.util.find_spec("triton"):
        # It comes with torch's CUDA build, and crashes the process if OSMesa's LLVM is loaded before its own.
        importlib.import_module("triton")


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def gl_advice() -> str:
    """What to add to the message of a fault, if it may come from the want of a GL library."""
    if sys.platform != "linux" or "mujoco" not in sys.modules or _installed_gl():
        return ""
    return ". To draw with no screen MuJoCo needs a GL library: on Debian, install libosmesa6 or libegl1"


def redirect_warnings() -> None:
    """By default MuJoCo prints them, and appends them to a file in the working folder."""
    import mujoco

    mujoco.set_mju_user_warning(lambda message: "is deprecated" in message or warnings.warn(message, stacklevel=1))


def drop_effects(model: Any) -> None:
    """Shadows, reflections and multisampling make a software renderer twenty times slower."""
    model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
    model.mat_reflectance[:] = 0


class OwnContext:
    """Gymnasium's renderer draws in, and frees from, whichever GL context is current, which may be another's."""

    def __init__(self, renderer: Any) -> None:
        self._renderer, self._render, self._close = renderer, renderer.render, renderer.close
        renderer.render, renderer.close = self.render, self.close

    def render(self, *arguments: Any, **options: Any) -> Any:
        if self._renderer.viewer:
            self._renderer.viewer.make_context_current()
        return self._render(*arguments, **options)

    def close(self) -> None:
        for viewer in self._renderer._viewers.values():
            viewer.make_context_current()
            viewer.con.free()
        self._close()
        for viewer in self._renderer._viewers.values():
            # MuJoCo 3.3 frees a context again as Python exits, and prints a traceback.
            if context := getattr(viewer, "opengl_context", None):
                context.free = lambda: None
        self._renderer.viewer, self._renderer._viewers = None, {}


class Scene(gymnasium.Wrapper):
    """It tells all that a picture of the `model` depends on, and can be put back there."""

    def __init__(self, env: gymnasium.Env, model: Any, data: Any) -> None:
        super().__init__(env)
        self._model, self._data = model, data

    def reset(self, **options: Any) -> Any:
        first = self.env.reset(**options)
        # All poses of an episode share these arrays.
        self._layout = [getattr(self._model, name).copy() for name in LAYOUT]
        return first

    def pose(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return self._layout, [getattr(self._data, name).copy() for name in STATE]

    def restore(self, pose: tuple[list[np.ndarray], list[np.ndarray]]) -> None:
        import mujoco

        for owner, names, arrays in zip((self._model, self._data), (LAYOUT, STATE), pose, strict=True):
            for name, array in zip(names, arrays, strict=True):
                getattr(owner, name)[:] = array
        mujoco.mj_fwdPosition(self._model, self._data)


class SceneCamera(StageCamera):
    def pose(self, env: Any) -> Any:
        return env.pose()

    def restore(self, env: Any, pose: Any) -> None:
        env.restore(pose)
