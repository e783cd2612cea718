"""MuJoCo bodies: filming them, and teaching them as Christiano et al. 2017 did."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.cameras import Camera, StageCamera
from actors.environments.family import Family, comes_from, is_plain
from actors.environments.mujoco_drawing import (
    PICTURE_SIDE,
    RUNNING_HINT,
    OwnContext,
    choose_gl,
    drop_effects,
    redirect_warnings,
)
from actors.spaces.observations import holds_pictures
from rayward_core.settings import Layer

if TYPE_CHECKING:
    from actors.task import Task

PACKAGE = "gymnasium.envs.mujoco"
FIXED_VIEW = -1
"""Gymnasium's default, which a runner soon leaves."""
TORQUE_KEYS = ("reward_ctrl", "reward_quadctrl")
SEGMENT_SECONDS = 1.5
HORIZON_SECONDS, PPO_HORIZON_SECONDS = 2.7, 1.15
"""With under a second, a hopper lunges and never minds the fall. With the longer one, PPO's never dares to move."""

_FROM_ROUNDS: Layer = {"run.steps": 2_000_000, "pacer.warmup_steps": 20_000}
_PPO: Layer = {"actors.envs": 32, "learner.batch_size": 512}
_TEACHING: Layer = {"labeling.labels": 700, "pacer.label_round": 16, "pacer.label_margin": 32, "env.end_penalty": 25.0}


def _is_a(thing: object, module: str, name: str) -> bool:
    """This doesn't import MuJoCo, which a task that uses it has loaded already."""
    loaded = sys.modules.get(f"{PACKAGE}.{module}")
    return loaded is not None and isinstance(thing, getattr(loaded, name))


class _TorqueInInfo(gymnasium.Wrapper):
    """Of the bodies at version 4, some leave their torque cost out of the info, and Ant can put another there."""

    def step(self, action: Any) -> Any:
        *results, info = self.env.step(action)
        return *results, info | {TORQUE_KEYS[0]: -self.env.get_wrapper_attr("control_cost")(action)}


class _JointCamera(StageCamera):
    def pose(self, env: Any) -> Any:
        return env.unwrapped.data.qpos.copy()

    def restore(self, env: Any, pose: Any) -> None:
        env.unwrapped.set_state(pose, env.unwrapped.init_qvel)


class MuJoCo(Family):
    """Whatever draws with Gymnasium's MuJoCo renderer. The defaults are for a `MujocoEnv`."""

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        if env is None:
            return comes_from(PACKAGE, registration, None)
        return _is_a(getattr(env.unwrapped, "mujoco_renderer", None), "mujoco_rendering", "MujocoRenderer")

    def make(self, render: bool, instance: int = 0) -> gymnasium.Env:
        redirect_warnings()
        return super().make(render, instance)

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        body: Any = env.unwrapped
        sees_pictures = holds_pictures(env.observation_space)
        if render or sees_pictures:
            choose_gl()
        OwnContext(body.mujoco_renderer)
        if _is_a(body, "mujoco_env", "MujocoEnv"):
            self.step_seconds = body.dt
            # An agent that sees the pictures must see the same ones, whether or not it is filmed.
            if render and not sees_pictures:
                _render_quickly(body)
        hides_torque = is_plain(env) and type(body).__module__.endswith("_v4") and hasattr(body, "control_cost")
        return _TorqueInInfo(env) if hides_torque else env

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return _JointCamera(env, make) if is_plain(env.env if isinstance(env, _TorqueInInfo) else env) else Camera(env)

    def hint(self, env: gymnasium.Env) -> str:
        runs = is_plain(env.unwrapped) and hasattr(env.unwrapped, "_forward_reward_weight")
        return RUNNING_HINT if runs else ""

    def defaults(self, task: "Task", preset: Layer, learns_reward: bool, rounds: bool) -> Layer:
        # A teacher can't see torques.
        unseen: Layer = {
            "env.unseen_rewards": [key for key in TORQUE_KEYS if key in task.measures.info_keys and learns_reward][:1]
        }
        if not self.step_seconds or task.spec.has_pictures:
            return super().defaults(task, preset, learns_reward, rounds) | unseen
        seconds = task.step_seconds
        layer = unseen
        if rounds:
            tuning, horizon = (_PPO, PPO_HORIZON_SECONDS) if preset["run.algo"] == "ppo" else ({}, HORIZON_SECONDS)
            layer = layer | _FROM_ROUNDS | tuning | {"learner.gamma": round(max(0.99, 1 - seconds / horizon), 4)}
        segments = {"labeling.segment_steps": min(60, max(15, round(SEGMENT_SECONDS / seconds)))}
        return layer | _TEACHING | segments if learns_reward else layer


def _render_quickly(body: Any) -> None:
    drop_effects(body.model)
    renderer = body.mujoco_renderer
    renderer.width = renderer.height = PICTURE_SIDE
    cameras = [body.model.camera(number).name for number in range(body.model.ncam)]
    if renderer.camera_id == FIXED_VIEW and "track" in cameras:
        renderer.camera_id = cameras.index("track")
