"""Filming segments for a teacher who looks at them.

A camera notes a pose at each step, in the actor, and turns poses into pictures later, in another process, and only
for the segments that get asked about.
"""

import atexit
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import gymnasium
import numpy as np

from actors.spaces.leaves import shrink
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip

LONGEST_SIDE = 360
"""A wide picture may have twice this, with no more pixels than a square one."""
DEFAULT_FRAMES_PER_SECOND = 30
MOST_FRAMES_PER_SECOND = 50
FAINTEST_VISIBLE = 4
"""The least difference that an eye can see, of 255."""
_NEARLY_LOSSLESS = (
    cv2.IMWRITE_JPEG_QUALITY,
    95,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)


class Camera:
    """It works for any environment: a pose is the picture itself, compressed, since the state can't be restored."""

    costly_poses = True

    def __init__(self, env: gymnasium.Env) -> None:
        self.frames_per_second = steps_per_second(env)

    def pose(self, env: gymnasium.Env) -> Any:
        return cv2.imencode(".jpg", photograph(env), _NEARLY_LOSSLESS)[1].tobytes()

    def picture(self, pose: Any) -> np.ndarray:
        return np.asarray(cv2.imdecode(np.frombuffer(pose, np.uint8), cv2.IMREAD_COLOR))

    def pictures(self, poses: Sequence[Any]) -> np.ndarray | None:
        """The pictures [poses, height, width, 3] in RGB, or None if they are blank."""
        pictures = [self.picture(pose) for pose in poses]
        return None if is_blank(pictures) else np.array([cv2.cvtColor(one, cv2.COLOR_BGR2RGB) for one in pictures])

    def reel(self, poses: Sequence[Any], segment_steps: int = 0, every: int = 1) -> tuple[list[np.ndarray], float]:
        """A clip's pictures and their rate. With `every` above 1 it skips poses, and plays at the same speed.

        It plays at natural speed, unless a whole segment would then be over in less than a second.
        """
        speed = min(self.frames_per_second, max(MOST_FRAMES_PER_SECOND, segment_steps or len(poses)))
        every = max(every, math.ceil(speed / MOST_FRAMES_PER_SECOND))
        return [self.picture(pose) for pose in (*poses[:-1:every], poses[-1])], speed / every

    def film(self, poses: Sequence[Any], segment_steps: int = 0, every: int = 1) -> Clip | None:
        """None stands for a blank clip."""
        pictures, rate = self.reel(poses, segment_steps, every)
        if is_blank(pictures):
            return None
        height, width, _ = pictures[0].shape
        columns = math.ceil(math.sqrt(len(pictures)))
        sheet = np.zeros((math.ceil(len(pictures) / columns), height, columns, width, 3), np.uint8)
        for index, picture in enumerate(pictures):
            sheet[index // columns, :, index % columns] = picture
        _, encoded = cv2.imencode(".webp", sheet.reshape(-1, columns * width, 3), [cv2.IMWRITE_WEBP_QUALITY, 85])
        return Clip(encoded.tobytes(), len(pictures), columns, rate)

    def close(self) -> None:
        """Frees what it draws with. Later work opens that again."""


class StageCamera(Camera, ABC):
    """Where the picture is a function of a small state, that is the pose, and an environment of its own draws it."""

    costly_poses = False

    def __init__(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> None:
        super().__init__(env)
        self._make = make
        self._stage: gymnasium.Env | None = None

    @abstractmethod
    def pose(self, env: gymnasium.Env) -> Any: ...

    @abstractmethod
    def restore(self, env: Any, pose: Any) -> None:
        """Puts the environment into the pose."""

    def picture(self, pose: Any) -> np.ndarray:
        if self._stage is None:
            self._stage = self._make(True)
            self._stage.reset(seed=0)
            # A GL context can't be freed once the interpreter has begun to take its modules apart.
            atexit.register(self.close)
        self.restore(self._stage, pose)
        return photograph(self._stage)

    def close(self) -> None:
        if self._stage is not None:
            self._stage.close()
            self._stage = None


def photograph(env: gymnasium.Env) -> np.ndarray:
    """The environment's picture as bytes, in OpenCV's order of colours, blue first."""
    rendered: Any = env.render()
    picture = np.asarray(rendered)
    if picture.ndim not in (2, 3) or picture.shape[2:] not in ((), (1,), (3,), (4,)):
        raise BadInputError(f"render() returned {type(rendered).__name__}, not an array of height x width x 3")
    if picture.dtype != np.uint8:
        picture = np.nan_to_num(picture.astype(np.float32))
        # On a scale to 255, values this low would all be black.
        picture = (picture * (255 if picture.max() < 2 else 1)).round().clip(0, 255)
    colours = np.broadcast_to(np.atleast_3d(picture)[..., :3], (*picture.shape[:2], 3))
    picture = cv2.cvtColor(np.ascontiguousarray(colours, np.uint8), cv2.COLOR_RGB2BGR)
    height, width, _ = picture.shape
    factor = math.ceil(max(math.sqrt(height * width), height / 2, width / 2) / LONGEST_SIDE)
    return shrink(picture, (max(1, height // factor), max(1, width // factor))) if factor > 1 else picture


def is_blank(pictures: Sequence[np.ndarray]) -> bool:
    """Whether all of them are of one and the same colour."""
    colour = pictures[0][0, 0].astype(np.int16)
    return all(abs(picture - colour).max() < FAINTEST_VISIBLE for picture in pictures)


def steps_per_second(env: gymnasium.Env) -> float:
    return env.metadata.get("render_fps") or DEFAULT_FRAMES_PER_SECOND
