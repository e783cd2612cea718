"""Small ready-made values."""

from pathlib import Path

import numpy as np

from actors.settings import EnvSettings
from actors.task import Task
from rayward_core.preferences import Clip, Pair, Segment
from rayward_core.specs import TaskSpec

TASKS = Path(__file__).with_name("tasks.py")
SPEC = TaskSpec.plain("vector", (2,), actions=2)


def task(name, **settings):
    return Task(EnvSettings(id=f"{TASKS}:{name}", **settings))


def segment(value=0.0, steps=3, terminated=False):
    return Segment(np.full((steps + 1, 2), value, np.float32), np.zeros(steps, np.int32), terminated)


def pair(number):
    clips = tuple(Clip(f"{side} of {number}".encode(), 4, 2, 10.0) for side in ("first", "second"))
    return Pair(f"p{number}", (segment(number), segment(-number, terminated=True)), "random", 10 * number, clips)
