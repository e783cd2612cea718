"""A run's progress for whoever started it: a live display on a terminal, plain lines elsewhere, and a callback."""

import sys
import time
from collections.abc import Callable
from typing import Any, Self, TextIO, cast

import numpy as np
from rich.console import Console, Group, NewLine
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from rayward.runs.folder import RunFolder
from rayward.runs.status import Status, describe, figures_of
from rayward.server import links
from rayward_core.streams import Forgiving

PLAIN_LINE_SECONDS = 5
CALLBACK_SECONDS = 1
Callback = Callable[[dict[str, float]], Any]


class StopAsked(Exception):
    """The callback returned False."""


class Display:
    def __init__(self, folder: RunFolder, page: bool, quiet: bool, callback: Callback | None = None) -> None:
        self._folder, self._page, self._callback, self._called_at = folder, page, callback, 0.0
        self._is_stopping = False
        self._console = Console(
            file=cast(TextIO, Forgiving(sys.stderr)), quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._live = (
            Live(console=self._console, auto_refresh=False, transient=True) if self._console.is_terminal else None
        )
        self._said: set[str] = set()
        self._last_line = (time.monotonic(), "")

    def __enter__(self) -> Self:
        self.say(f"Run folder: {self._folder.path}")
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def say(self, message: str) -> None:
        """Prints each message once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message, soft_wrap=True)

    def stopping(self) -> None:
        self.say("Stopping and saving.")
        self._is_stopping = True

    def conclude(self, summary: Status) -> None:
        """The callback gets the last figures too, unless it has asked for the stop."""
        if not self._is_stopping:
            self._call_back(summary)

    def _call_back(self, status: Status) -> Any:
        figures = figures_of(status) | {"eval_return": status["eval_return"]}
        return self._callback and self._callback({name: value for name, value in figures.items() if value is not None})

    def show(self, status: Status) -> None:
        """Raises StopAsked if the callback returns False."""
        self._draw(status)
        if not self._is_stopping and status["env_steps"] and time.monotonic() - self._called_at >= CALLBACK_SECONDS:
            self._called_at = time.monotonic()
            # A comparison with NumPy gives a False of its own kind.
            if (verdict := self._call_back(status)) is False or verdict is np.False_:
                raise StopAsked

    def _draw(self, status: Status) -> None:
        if self._page and (record := self._folder.read_record()).get("url"):
            self._page = False
            for line in links.announcements(record):
                self.say(line)
        if status["dashboard"]:
            self.say(f"Ray dashboard: {status['dashboard']} (its token: ray get-auth-token)")
        for notice in status["notices"]:
            self.say(notice)
        line = describe(status)
        if self._live:
            # A bar ends with no line break, and would push the text out of sight.
            picture = Group(ProgressBar(status["total_steps"], status["env_steps"]), NewLine(), Text(line))
            self._live.update(picture, refresh=True)
            return
        # While the run waits, only its speed changes, and that is no news.
        news = repr((status["env_steps"], status["labels"], status["waiting_for"]))
        if time.monotonic() - self._last_line[0] >= PLAIN_LINE_SECONDS and news != self._last_line[1]:
            self._last_line = (time.monotonic(), news)
            self._console.print(f"[{status['wall_seconds']:5.0f} s] {line}", soft_wrap=True)
