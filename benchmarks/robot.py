"""Pendulum as a robot: there is one of it on the machine, and a step takes 20 ms."""

import fcntl
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium

STEP_SECONDS = 0.02


class Robot(gymnasium.Wrapper):
    def __init__(self, render_mode: str | None = None) -> None:
        self._port = Path(tempfile.gettempdir(), "rayward-robot.lock").open("a")  # noqa: SIM115
        fcntl.flock(self._port, fcntl.LOCK_EX | fcntl.LOCK_NB)
        super().__init__(gymnasium.make("Pendulum-v1", render_mode=render_mode))

    def step(self, action: Any) -> Any:
        # The file's size counts all the steps that the robot has ever taken.
        self._port.write(".")
        time.sleep(STEP_SECONDS)
        return super().step(action)

    def close(self) -> None:
        self._port.close()
        super().close()
