"""An episode as a video."""

import contextlib
import itertools
import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import IO

import av
import numpy as np
from PIL import Image

from actors.cameras import photograph
from actors.evaluation import Choose, play
from actors.task import Task
from rayward_core.errors import unknown
from rayward_core.user_code import blaming

MOST_FRAMES_PER_SECOND = 30
CODECS = {"mp4": "libx264", "webm": "libvpx-vp9"}
ANIMATIONS = ("gif", "webp")
LONGEST_ANIMATION_SECONDS = 60
"""Its pictures are all in memory at once."""


def check_kind(kind: str) -> None:
    if kind not in (*CODECS, *ANIMATIONS):
        raise unknown("kind of video", kind, (*CODECS, *ANIMATIONS))


def film(
    task: Task,
    choose: Choose,
    seed: int,
    file: IO[bytes],
    kind: str,
    comment: str = "",
    seconds: float = LONGEST_ANIMATION_SECONDS,
) -> None:
    """It plays in real time. `seconds` cuts an animation short."""
    check_kind(kind)
    every = math.ceil(task.measures.pictures_per_second / MOST_FRAMES_PER_SECOND)

    def pictures() -> Generator[np.ndarray, None, None]:
        with task.instances(render=True) as (instance,), blaming("rendering"):
            for _ in itertools.islice(play(task, instance, choose, seed), 0, None, every):
                yield photograph(instance.env)[..., ::-1]

    with contextlib.closing(pictures()) as taken:
        write(taken, task.measures.pictures_per_second / every, file, kind, comment, seconds)


def write(
    pictures: Iterator[np.ndarray],
    rate: float,
    file: IO[bytes],
    kind: str,
    comment: str,
    seconds: float = LONGEST_ANIMATION_SECONDS,
) -> None:
    """The pictures are in RGB, and come at `rate` a second."""
    if kind in CODECS:
        _encode(pictures, rate, file, kind, comment)
    else:
        first, *rest = map(Image.fromarray, itertools.islice(pictures, math.ceil(seconds * rate)))
        comments = {"comment": comment} if kind == "gif" else {"xmp": comment.encode()}
        first.save(file, kind, save_all=True, append_images=rest, duration=round(1000 / rate), loop=0, **comments)


def _encode(pictures: Iterator[np.ndarray], rate: float, file: IO[bytes], kind: str, comment: str) -> None:
    first = next(pictures)
    with av.open(file, "w", format=kind) as container:
        container.metadata["comment"] = comment
        stream = container.add_stream(CODECS[kind], Fraction(rate).limit_denominator(100))
        assert isinstance(stream, av.VideoStream)
        # Players want colour at half the resolution, and so even sides.
        stream.height, stream.width = (side + side % 2 for side in first.shape[:2])
        for picture in itertools.chain([first], pictures):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        container.mux(stream.encode())
