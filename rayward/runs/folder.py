"""The files of a run. docs/formats.md describes them."""

import contextlib
import fcntl
import json
import os
import secrets
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayward.runs.figures import FIGURES, read_history
from rayward.runs.files import path_of, replacing
from rayward.runs.status import LIVE_STATES, Status, completed, failed
from rayward_core.errors import BadInputError

if TYPE_CHECKING:
    from rayward.config.schema import Config
    from rayward_core.settings import Layer

FORMAT_VERSION = 8
STALE_SECONDS = 30


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path_of(path)
        self.config = self.path / "config.toml"
        self.record = self.path / "run.json"
        self.summary = self.path / "summary.json"
        self.metrics = self.path / "metrics.csv"
        self.events = self.path / "tensorboard"
        self.labels = self.path / "labels.sqlite"
        self.log = self.path / "supervisor.log"
        self.checkpoints = self.path / "checkpoints"
        self.training = self.checkpoints / "training.safetensors"
        self.preview = self.checkpoints / "preview.safetensors"
        self.demonstrations = self.checkpoints / "demonstrations.safetensors"
        self.replay = self.checkpoints / "replay"
        self.parts = (self.record, self.config, self.summary, self.metrics, self.events, self.labels, self.checkpoints)
        """What makes up the run, wherever it goes."""
        self._lock = self.path / ".lock"
        self._own_paths = (*self.parts, self.log, self.path / "labels.sqlite-journal")

    @classmethod
    def vacant(cls, path: str | os.PathLike[str]) -> "RunFolder":
        """The folder may hold other files, but none by a name that the run will write to."""
        folder = cls(path)
        if taken := next(filter(os.path.lexists, folder._own_paths), None):
            holding = "a run" if taken == folder.record else f"{taken.name}, which the run would overwrite"
            raise BadInputError(f"{path} already holds {holding}; choose another --out")
        return folder

    @classmethod
    def create(cls, path: str | os.PathLike[str], config: str) -> "RunFolder":
        folder = cls.vacant(path)
        try:
            # Of two commands that get this far at once, only one can make it.
            folder.checkpoints.mkdir(parents=True)
        except OSError as error:
            raise BadInputError(f"can't make the run folder {path}: {error.strerror}") from None
        folder.write_config(config)
        secret = {"id": secrets.token_hex(8), "token": secrets.token_urlsafe(24)}
        folder.write_record(**secret, path=str(folder.path), invitations={})
        return folder

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "RunFolder":
        folder = cls(path)
        if not folder.record.is_file():
            raise BadInputError(f"{path} is not a run folder: it has no run.json")
        if (version := folder.read_record()["format_version"]) > FORMAT_VERSION:
            raise BadInputError(f"{path} has format version {version}, which needs a newer Rayward")
        return folder

    def claims(self, file: Path) -> bool:
        """Whether this is a run, and the file has one of the places that it writes to."""
        return any(map(file.is_relative_to, (*self._own_paths, self._lock))) and self.record.exists()

    @property
    def is_on_cluster(self) -> bool:
        return self.record.exists() and bool(self.read_record().get("cluster"))

    @property
    def original(self) -> Path | None:
        """The folder that this one is a copy of. One that was only moved has none."""
        record = self.read_record()
        source = RunFolder(record.get("path", self.path))
        with contextlib.suppress(BadInputError, OSError):
            if not source.path.samefile(self.path) and source.read_record()["id"] == record["id"]:
                return source.path
        return None

    def check_not_a_copy(self) -> None:
        """A copy's run.json holds the original's link, and its place on a cluster."""
        if original := self.original:
            raise BadInputError(f"{self.path} is only a copy: the run itself is {original}")

    def take_over(self) -> None:
        """Before its labels or its training change, a copy becomes a run of its own, with its own keys in Redis."""
        if self.original:
            self.write_status(self.read_status())
            self.write_record(id=secrets.token_hex(8), url=None, port=None)
        record = self.read_record()
        port = record.get("port") or urllib.parse.urlsplit(record.get("url") or "").port
        self.write_record(path=str(self.path), url=None, port=port)

    def read_config(self, changes: "Layer | None" = None) -> "Config":
        # Imported late, because `rayward status` has no need of pydantic.
        from rayward.config import schema

        layer = schema.read_toml(self.config)
        if "env.id" not in layer:
            raise BadInputError(f"{self.config} is damaged: it names no environment")
        return schema.build(layer | (changes or {}))

    def write_config(self, text: str) -> None:
        with replacing(self.config) as file:
            file.write(text.encode())

    def read_record(self) -> dict[str, Any]:
        return _read_json(self.record, "format_version")

    def write_record(self, **changes: Any) -> None:
        """Only its owner can read it, since it holds the run's tokens."""
        record = self.read_record() if self.record.exists() else {"format_version": FORMAT_VERSION}
        with replacing(self.record, mode=0o600) as file:
            file.write(json.dumps(record | changes, indent=2).encode())

    def write_status(self, status: Status) -> None:
        with replacing(self.summary, durable=status["state"] not in LIVE_STATES) as file:
            file.write(json.dumps(status | {"heartbeat": time.time()}, indent=2, allow_nan=False).encode())

    def read_status(self) -> Status:
        try:
            status = completed(_read_json(self.summary, "state"))
        except BadInputError:
            return self._recovered_status()
        if status["state"] not in LIVE_STATES:
            return status
        if original := self.original:
            notice = f"This is a copy of {original}, taken while that was training."
            return status | {"state": "stopped", "waiting_for": None, "processes": [], "notices": [notice]}
        if time.time() - status["heartbeat"] > STALE_SECONDS:
            return failed(status, "the supervisor stopped without a word")
        return status

    def _recovered_status(self) -> Status:
        """A live run's summary is not synced, so a power cut can leave it empty. Other files say most of it."""
        config, row = self.read_config(), (read_history(self.metrics) or [{}])[-1]
        known: dict[str, Any] = {name: value for name in FIGURES if (value := row.get(name)) is not None}
        budget = max(known.get("labels", 0), config.labeling.labels * config.asks_teacher)
        known |= {"run": str(self.path), "env": config.env.id, "started": time.time(), "heartbeat": 0.0}
        known |= {"total_steps": config.run.steps, "label_budget": self.read_record().get("label_budget", budget)}
        return failed(completed(known), f"summary.json is lost; `rayward resume {self.path}` writes it again")

    @contextlib.contextmanager
    def owned(self, fetching: bool = False) -> Iterator[int]:
        """One command at a time writes to a run. The system lifts the lock once all who hold its descriptor end."""
        if self.is_on_cluster and not fetching:
            raise BadInputError(f"{self.path} is on a cluster; `rayward stop` ends it there and brings it back")
        with self._lock.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if fetching else fcntl.LOCK_NB))
            except BlockingIOError:
                raise BadInputError(f"{self.path} is in use by another Rayward process; stop that first") from None
            yield lock.fileno()

    def is_owned(self) -> bool:
        try:
            with contextlib.suppress(OSError), self.owned():
                pass
        except BadInputError:
            return True
        return False


def _read_json(path: Path, key: str) -> dict[str, Any]:
    """`key` is one that every such file has."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BadInputError(f"{path} can't be read: {error}") from None
    if not (isinstance(content, dict) and key in content):
        raise BadInputError(f"{path} is not Rayward's: it has no {key}")
    return content
