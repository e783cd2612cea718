"""The DeepMind Control Suite (Tassa et al. 2018), through Shimmy."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera
from actors.environments.family import Family, import_extra
from actors.environments.mujoco_drawing import (
    PICTURE_SIDE,
    RUNNING_HINT,
    Scene,
    SceneCamera,
    choose_gl,
    drop_effects,
    redirect_warnings,
)
from actors.spaces.observations import holds_pictures
from rayward_core.errors import unknown

ENTRY_POINT = f"{__name__}:make_task"
ADAPTER = "shimmy.dm_control_compatibility"
EXTRA = "dm-control"


def _suite() -> Any:
    choose_gl()
    # A context that has a thread of its own can't be freed as Python exits, and prints a traceback.
    os.environ.setdefault("DISABLE_RENDER_THREAD_OFFLOADING", "1")
    suite = import_extra("dm_control.suite", EXTRA)
    # Only now, since dm_control sets a handler of its own as it loads.
    redirect_warnings()
    return suite


def make_task(
    domain_name: str, task_name: str, render_mode: str | None = None, render_kwargs: Any = None, **options: Any
) -> gymnasium.Env:
    """It takes the arguments that Shimmy's own ids do."""
    suite_env = _suite().load(domain_name, task_name, **options)
    return import_extra(ADAPTER, EXTRA).DmControlCompatibilityV0(suite_env, render_mode, render_kwargs)


class DmControl(Family):
    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        """Shimmy's entry can't be sent to another process, which would load dm_control before it chose a GL."""
        if not re.fullmatch(r"dm_control/[a-z]\w*-\w+(?<!-v0)(-v0)?", name):
            return None
        tasks = {f"dm_control/{domain}-{task}-v0": (domain, task) for domain, task in _suite().ALL_TASKS}
        if (name := name.removesuffix("-v0") + "-v0") not in tasks:
            raise unknown("environment", name, tasks)
        return EnvSpec(name, ENTRY_POINT, kwargs=dict(zip(("domain_name", "task_name"), tasks[name], strict=True)))

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        adapter = sys.modules.get(ADAPTER)
        return bool(env and adapter and isinstance(env.unwrapped, adapter.DmControlCompatibilityV0))

    @property
    def _is_plain(self) -> bool:
        return self.registration is not None and self.registration.entry_point == ENTRY_POINT

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        body: Any = env.unwrapped
        self.step_seconds, model = body.dt, body.physics.model
        # Shimmy gives the milliseconds of a step as its frame rate, in a dict that all its environments share.
        body.metadata = body.metadata | {"render_fps": 1 / body.dt}
        if render and not holds_pictures(env.observation_space):
            drop_effects(model.ptr)
            # The first camera follows the body, and the free one doesn't.
            view = {"width": PICTURE_SIDE, "height": PICTURE_SIDE, "camera_id": 0 if model.ncam else -1}
            body.render_kwargs = view | body.render_kwargs
        # Terrain is made anew at each reset, and is too large to note.
        return Scene(env, model.ptr, body.physics.data.ptr) if self._is_plain and not model.nhfield else env

    def hint(self, env: gymnasium.Env) -> str:
        runs = self.registration and self.registration.kwargs.get("domain_name") in ("cheetah", "hopper", "walker")
        return RUNNING_HINT if runs else ""

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return SceneCamera(env, make) if isinstance(env, Scene) else Camera(env)
