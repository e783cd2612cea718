"""Running the real command, and watching it."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from rayward.launch import control
from rayward.server import client
from rayward.supervisor.local_ray import is_alive

COMMAND = [sys.executable, "-m", "rayward"]
QUICK = ["--set", "run.dashboard=false"]
PATIENCE = 600
"""Seconds after which a wait counts as a hang. It judges no speed: a shared machine can be ten times slower."""


def rayward(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False, **options)


@contextmanager
def started(*arguments, environment=None):
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (environment or {}),
    )
    try:
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=PATIENCE)


def eventually(condition):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {PATIENCE} s"
        time.sleep(0.05)
    return value


def read_json(path):
    return json.loads(path.read_text()) if path.exists() else {}


def link_of(run):
    return eventually(lambda: read_json(run / "run.json").get("url"))


def family_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    return list(filter(is_alive, processes))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_silent(link):
    try:
        return not control.status(link)
    except client.UnreachableError:
        return True
