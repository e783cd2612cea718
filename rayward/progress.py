"""A run's progress on standard error: a live display on a terminal, plain lines elsewhere."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from rayward import links
from rayward.run_folder import RunFolder, Status

PLAIN_LINE_SECONDS = 5


def describe(status: Status) -> str:
    """One line."""
    parts = [f"{status['env_steps']:,}/{status['total_steps']:,} steps"]
    speed = status["env_steps_per_second"]
    if speed and status["state"] == "running":
        speed = status["recent_steps_per_second"] or speed
    if speed:
        parts.append(f"{speed:,.0f} steps/s")
    if status["episode_return"] is not None:
        parts.append(f"return {status['episode_return']:,.1f}")
    if status["label_budget"]:
        parts.append(f"{status['labels']:,}/{status['label_budget']:,} labels")
    if status["reward_accuracy"] is not None:
        parts.append(f"reward accuracy {status['reward_accuracy']:.0%}")
    if status["waiting_for"]:
        parts.append(f"waiting for {status['waiting_for']}")
    elif status["state"] == "running":
        left = status["total_steps"] - status["env_steps"]
        phase = "starting" if not status["env_steps"] else "warming up" if left else "evaluating"
        parts.append(f"{timedelta(seconds=round(left / speed))} left" if speed and left else phase)
        if status["bottleneck"] and speed and left:
            parts.append(f"bottleneck: {status['bottleneck']}")
    return ", ".join(parts)


class Display:
    def __init__(self, folder: RunFolder, page: bool, quiet: bool) -> None:
        self._folder, self._page = folder, page
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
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
        """Each message once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message, soft_wrap=True)

    def show(self, status: Status) -> None:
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
            self._live.update(Group(ProgressBar(status["total_steps"], status["env_steps"]), Text(line)), refresh=True)
            return
        # While the run waits, only its speed changes, and that is no news.
        news = repr((status["env_steps"], status["labels"], status["waiting_for"]))
        if time.monotonic() - self._last_line[0] >= PLAIN_LINE_SECONDS and news != self._last_line[1]:
            self._last_line = (time.monotonic(), news)
            self._console.print(f"[{status['wall_seconds']:5.0f} s] {line}", soft_wrap=True)
