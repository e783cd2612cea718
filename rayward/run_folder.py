"""The files of a run. docs/formats.md describes them."""

import fcntl
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rayward.figures import FIGURES
from rayward_core.errors import BadInputError

FORMAT_VERSION = 2
STALE_SECONDS = 30
LIVE_STATES = ("running", "waiting")
Status = dict[str, Any]


@contextmanager
def replacing(path: Path, durable: bool = True, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Readers, and a crash, see the old file or the new one, never a part."""
    scratch = path.parent / f".{path.name}.{secrets.token_hex(4)}"
    try:
        with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """For a file that the user names."""
    try:
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise BadInputError(f"can't write {path}: {error.strerror}") from None


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.config = self.path / "config.toml"
        self.record = self.path / "run.json"
        self.summary = self.path / "summary.json"
        self.metrics = self.path / "metrics.csv"
        self.events = self.path / "tensorboard"
        self.labels = self.path / "labels.sqlite"
        self.log = self.path / "supervisor.log"
        self.checkpoints = self.path / "checkpoints"
        self.training = self.checkpoints / "training.safetensors"
        self.replay = self.checkpoints / "replay"
        self.parts = (self.config, self.record, self.summary, self.metrics, self.events, self.labels, self.checkpoints)

    @classmethod
    def create(cls, path: str | os.PathLike[str], config: str) -> "RunFolder":
        folder = cls(path)
        try:
            folder.checkpoints.mkdir(parents=True)
        except FileExistsError:
            raise BadInputError(f"{path} already holds a run; choose another --out") from None
        except OSError as error:
            raise BadInputError(f"can't make the run folder {path}: {error.strerror}") from None
        folder.write_config(config)
        folder.write_record(id=secrets.token_hex(8), token=secrets.token_urlsafe(24), invitations={})
        return folder

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "RunFolder":
        folder = cls(path)
        if not folder.record.is_file():
            raise BadInputError(f"{path} is not a run folder: it has no run.json")
        if (version := folder.read_record()["format_version"]) > FORMAT_VERSION:
            raise BadInputError(f"{path} has format version {version}, which needs a newer Rayward")
        return folder

    def check_free(self, file: Path) -> None:
        """For a file that the user wants written."""
        if file.exists() and any(file.resolve().is_relative_to(part.resolve()) for part in self.parts):
            raise BadInputError(f"{file} is one of the run's own files; write to another")

    @property
    def is_on_cluster(self) -> bool:
        return self.record.exists() and bool(self.read_record().get("cluster"))

    def write_config(self, text: str) -> None:
        with replacing(self.config) as file:
            file.write(text.encode())

    def read_record(self) -> dict[str, Any]:
        return _read_json(self.record)

    def write_record(self, **changes: Any) -> None:
        """Only its owner can read it, since it holds the run's tokens."""
        record = self.read_record() if self.record.exists() else {"format_version": FORMAT_VERSION}
        with replacing(self.record, mode=0o600) as file:
            file.write(json.dumps(record | changes, indent=2).encode())

    def write_status(self, status: Status) -> None:
        with replacing(self.summary, durable=status["state"] not in LIVE_STATES) as file:
            file.write(json.dumps(status | {"heartbeat": time.time()}, indent=2, allow_nan=False).encode())

    def read_status(self) -> Status:
        status: Status = dict.fromkeys([*FIGURES, "bottleneck"]) | _read_json(self.summary)
        if status["state"] in LIVE_STATES and time.time() - status["heartbeat"] > STALE_SECONDS:
            status |= {"state": "failed", "error": "the supervisor stopped without a word", "processes": []}
        return status

    @contextmanager
    def owned(self, fetching: bool = False) -> Iterator[int]:
        """One command at a time writes to a run. The system lifts the lock once all who hold its descriptor end."""
        if self.is_on_cluster and not fetching:
            raise BadInputError(f"{self.path} is on a cluster; `rayward stop` ends it there and brings it back")
        with (self.path / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if fetching else fcntl.LOCK_NB))
            except BlockingIOError:
                raise BadInputError(f"{self.path} is in use by another Rayward process; stop that first") from None
            yield lock.fileno()

    def is_owned(self) -> bool:
        try:
            with self.owned():
                return False
        except BadInputError:
            return True


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BadInputError(f"{path} can't be read: {error}") from None
