"""A run in the background, for benchmarks that watch one."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import psutil

from rayward.launch import control
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status


@contextlib.contextmanager
def live_run(arguments: str) -> Iterator[tuple[str, psutil.Process]]:
    """Its folder and its supervisor, once learning has begun."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "rayward", "train", *arguments.split(), "--out", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as launcher:
            try:
                wait_for(out, lambda status: status["updates"])
                yield out, psutil.Process(launcher.pid).children()[0]
            finally:
                launcher.terminate()


def wait_for(run: str, condition: Callable[[Status], object]) -> Status:
    while not (RunFolder(run).summary.exists() and condition(status := control.status(run))):
        time.sleep(0.2)
    return status
