"""Telling whether labels or a reward were made for a task."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rayward_core.errors import BadInputError
from rayward_core.specs import TaskSpec

Ending = Literal["absorbing", "hidden"]
Boxes = tuple[tuple[int, int, int, int], ...]


def digests(kwargs: Mapping[str, Any]) -> dict[str, str]:
    """Labels are passed on to other people, and an argument may be a key or a private path."""
    texts = {key: json.dumps(value, sort_keys=True, default=str) for key, value in kwargs.items()}
    return {key: hashlib.sha256(text.encode()).hexdigest()[:12] for key, text in texts.items() if key != "render_mode"}


@dataclass(frozen=True)
class TaskRecord:
    """What labels and rewards were made on. None, or an empty name, stands for what an older file doesn't say."""

    name: str
    """The Atari game, the Gymnasium id without its namespace and version, or the factory without its folder."""
    spec: TaskSpec
    kwargs: dict[str, str] | None = None
    """The `digests` of env.kwargs."""
    origin: str | None = None
    """An id's namespace, or the id or class of what a factory made."""
    ending: Ending | None = None
    hidden_boxes: Boxes | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    """The settings of [env] that change what a step means, where they are not at their defaults."""

    def check_fits(self, task: "TaskRecord", source: str, across_tasks: bool = False) -> None:
        """`source` names the labels or the reward that this record came with."""
        self._check(task, source, None if across_tasks else self.difference_from(task))

    def check_body(self, task: "TaskRecord", source: str, across_tasks: bool = False) -> None:
        """A policy or a demonstration suits the same environment, whatever that is given, is wrapped in or pays."""
        is_other = self._body != task._body and not across_tasks
        self._check(task, source, self.difference_from(task) if is_other else None)

    def _check(self, task: "TaskRecord", source: str, difference: str | None) -> None:
        for key in sorted({*self.reading, *task.reading}):
            if self.reading.get(key) != task.reading.get(key):
                raise BadInputError(f"{source} was made with another env.{key}, so its steps mean something else")
        if self.spec != task.spec:
            raise BadInputError(f"{source} is for another task: it has {self.spec}, and this one has {task.spec}")
        if difference:
            raise BadInputError(f"{source} is for {difference}; to use it here on purpose, give --across-tasks")

    @property
    def _body(self) -> str:
        """A factory that made an id has the origin ID (CLASS)."""
        made, _, kind = (self.origin or "").partition(" (")
        return made if kind else self.name

    def difference_from(self, task: "TaskRecord") -> str | None:
        if self.name and task.name and self.name != task.name:
            return f"{self.name}, not {task.name}"
        if None not in (self.origin, task.origin) and self.origin != task.origin:
            return f"{self.name} from {self.origin or 'no namespace'}, not from {task.origin or 'no namespace'}"
        if self.kwargs is not None and task.kwargs is not None and self.kwargs != task.kwargs:
            keys = sorted({key for key, _ in self.kwargs.items() ^ task.kwargs.items()})
            return f"{self.name} with another {' and '.join(f'env.kwargs.{key}' for key in keys)}"
        return None

    def doubts(self, source: str) -> list[str]:
        if self.name and self.kwargs is not None:
            return []
        return [
            f"{source} is from an older Rayward, which didn't record all of its task: make sure that it is this one."
        ]
