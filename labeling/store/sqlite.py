"""The log as one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from labeling.store.log import FORMAT_VERSION, Entry, NotSavedError
from rayward_core.errors import BadInputError, RaywardError

APPLICATION_ID = int.from_bytes(b"RWlb")
# Payloads have their own table, so that reading the texts never pages through clips.
_SCHEMA = f"""
BEGIN;
CREATE TABLE entries (position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, text TEXT NOT NULL);
CREATE TABLE payloads (key TEXT PRIMARY KEY, payload BLOB NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class SqliteLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._reporting(BadInputError, "opened"):
            self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            # EXTRA also syncs the folder once the journal is gone, which is what commits.
            self._database.execute("PRAGMA synchronous = EXTRA")
            if not self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._database.executescript(_SCHEMA)
            application, version = self._database.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if application != APPLICATION_ID:
            raise BadInputError(f"{path} is not a Rayward label store")
        if version > FORMAT_VERSION:
            raise BadInputError(f"{path} has format version {version}, which needs a newer Rayward")

    @contextmanager
    def _reporting(self, kind: type[RaywardError], verb: str) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise kind(f"{self._path.name} could not be {verb}: {error}") from error

    def append(self, entries: Sequence[Entry]) -> None:
        with self._reporting(NotSavedError, "written"), self._database:
            self._database.executemany(
                "INSERT OR IGNORE INTO entries (key, text) VALUES (?, ?)", ((e.key, e.text) for e in entries)
            )
            self._database.executemany(
                "INSERT OR IGNORE INTO payloads VALUES (?, ?)", ((e.key, e.payload) for e in entries if e.payload)
            )

    def count(self) -> int:
        with self._reporting(BadInputError, "read"):
            return self._database.execute("SELECT max(position) FROM entries").fetchone()[0] or 0

    def texts(self) -> dict[str, str]:
        with self._reporting(BadInputError, "read"):
            return dict(self._database.execute("SELECT key, text FROM entries ORDER BY position"))

    def payload(self, key: str) -> bytes:
        with self._reporting(BadInputError, "read"):
            row = self._database.execute("SELECT payload FROM payloads WHERE key = ?", (key,)).fetchone()
        return row[0] if row else b""

    def close(self) -> None:
        with self._lock:
            self._database.close()
