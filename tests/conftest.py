import os
import shutil
import subprocess

import pytest
import torch
from hypothesis import settings
from playwright.sync_api import sync_playwright

from tests.support.processes import free_port

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


def pytest_collection_modifyitems(items):
    """The files that start Ray go first, so that the quick ones can even out the workers at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("tests", "rayward"))


@pytest.fixture(scope="session")
def program():
    """Finds a program on the PATH. Its absence skips the test, except in CI."""

    def find(*names):
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


class RedisServer:
    """A real redis-server with a password and no persistence, so a restart empties it."""

    PASSWORD = "hunter2-secret"

    def __init__(self, program, folder):
        self.port = free_port()
        self.url = f"redis://:{self.PASSWORD}@127.0.0.1:{self.port}/0"
        self._command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", folder]
        self.start()

    def start(self):
        self._process = subprocess.Popen([*self._command, "--requirepass", self.PASSWORD], stdout=subprocess.PIPE)
        assert any(b"Ready to accept" in line for line in self._process.stdout)

    def kill(self):
        self._process.kill()
        self._process.communicate()


@pytest.fixture
def redis_server(program, tmp_path):
    server = RedisServer(program("redis-server"), tmp_path)
    yield server
    server.kill()
