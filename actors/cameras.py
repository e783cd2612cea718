"""Filming segments for a person.

A camera notes a pose at each step, in the actor, and turns poses into a clip later, in the sampler, and only
for the segments that get asked about.
"""

import atexit
import math
from collections.abc import Sequence
from typing import Any

import cv2
import gymnasium
import numpy as np

from actors.spaces import shrink
from actors.task import Task
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip
from rayward_core.user_code import blaming

LONGEST_SIDE = 360
DEFAULT_FRAMES_PER_SECOND = 30
MOST_FRAMES_PER_SECOND = 50
"""A quicker simulation is shown in slow motion, or its segments would be over in a blink."""
_NEARLY_LOSSLESS = (
    cv2.IMWRITE_JPEG_QUALITY,
    95,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)


class Camera:
    """For any environment: a pose is the picture itself, compressed, since the state can't be restored."""

    costly_poses = True

    def __init__(self, frames_per_second: float) -> None:
        self.frames_per_second = frames_per_second

    def pose(self, env: gymnasium.Env) -> Any:
        return cv2.imencode(".jpg", photograph(env), _NEARLY_LOSSLESS)[1].tobytes()

    def picture(self, pose: Any) -> np.ndarray:
        return np.asarray(cv2.imdecode(np.frombuffer(pose, np.uint8), cv2.IMREAD_COLOR))

    def film(self, poses: Sequence[Any], every: int = 1) -> Clip:
        """With `every` above 1 the clip skips poses, and plays at the same speed."""
        pictures = [self.picture(pose) for pose in poses[::every]]
        height, width, _ = pictures[0].shape
        columns = math.ceil(math.sqrt(len(pictures)))
        sheet = np.zeros((math.ceil(len(pictures) / columns), height, columns, width, 3), np.uint8)
        for index, picture in enumerate(pictures):
            sheet[index // columns, :, index % columns] = picture
        _, encoded = cv2.imencode(".webp", sheet.reshape(-1, columns * width, 3), [cv2.IMWRITE_WEBP_QUALITY, 85])
        return Clip(
            encoded.tobytes(), len(pictures), columns, min(self.frames_per_second / every, MOST_FRAMES_PER_SECOND)
        )


class _StateCamera(Camera):
    """For Gymnasium's classic control tasks, whose picture is a function of `state`."""

    costly_poses = False

    def __init__(self, frames_per_second: float, task: Task) -> None:
        super().__init__(frames_per_second)
        self._task = task
        self._stage: Any = None

    def pose(self, env: gymnasium.Env) -> Any:
        return np.array(env.unwrapped.state)  # type: ignore[attr-defined]

    def picture(self, pose: Any) -> np.ndarray:
        if self._stage is None:
            self._stage = self._task.make(render=True)
            self._stage.reset(seed=0)
            # A GL context can't be freed once the interpreter has begun to take its modules apart.
            atexit.register(self._stage.close)
        self._restore(self._stage.unwrapped, pose)
        return photograph(self._stage)

    def _restore(self, env: Any, pose: Any) -> None:
        env.state = pose


class _BodyCamera(_StateCamera):
    """For Gymnasium's MuJoCo tasks, whose picture is a function of the joints' positions."""

    def pose(self, env: gymnasium.Env) -> Any:
        return env.unwrapped.data.qpos.copy()  # type: ignore[attr-defined]

    def _restore(self, env: Any, pose: Any) -> None:
        env.set_state(pose, env.init_qvel)


def photograph(env: gymnasium.Env) -> np.ndarray:
    """In OpenCV's order of colours, blue first."""
    picture: Any = env.render()
    if not (isinstance(picture, np.ndarray) and picture.ndim == 3 and picture.shape[2] in (3, 4)):
        raise BadInputError(f"render() returned {type(picture).__name__}, not an array of height x width x 3")
    picture = cv2.cvtColor(np.ascontiguousarray(picture[..., :3], np.uint8), cv2.COLOR_RGB2BGR)
    height, width, _ = picture.shape
    factor = math.ceil(max(height, width) / LONGEST_SIDE)
    return shrink(picture, (max(1, height // factor), max(1, width // factor))) if factor > 1 else picture


def steps_per_second(env: gymnasium.Env) -> float:
    return env.metadata.get("render_fps") or DEFAULT_FRAMES_PER_SECOND


def camera_for(task: Task) -> Camera:
    """Takes one picture, so that an environment that can't render is refused at the start."""
    try:
        with task.make(render=True) as env, blaming("rendering"):
            env.reset(seed=0)
            photograph(env)
    except BadInputError as error:
        raise BadInputError(
            f"a person needs clips to compare, but {error}. Let the environment take render_mode='rgb_array' "
            "and return a picture from render(), or use a scripted --teacher"
        ) from error
    # A user's wrapper or subclass may draw more than the state holds.
    layers: list[Any] = [env]
    while hasattr(layers[-1], "env"):
        layers.append(layers[-1].env)
    modules = [type(layer).__module__ for layer in layers]
    restorable = {"gymnasium.envs.classic_control": _StateCamera, "gymnasium.envs.mujoco": _BodyCamera}
    camera = restorable.get(modules[-1].rpartition(".")[0])
    if camera and all(module.startswith("gymnasium.") for module in modules):
        return camera(steps_per_second(env), task)
    return Camera(steps_per_second(env))
