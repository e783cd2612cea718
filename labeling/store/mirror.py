"""A log in Redis with a mirror in the run folder. Either one can restore the other."""

import contextlib
import threading
from collections.abc import Sequence

from labeling.store.log import Entry, Log
from rayward_core import threads
from rayward_core.errors import RaywardError

CHECK_SECONDS = 1.0
ENTRIES_PER_COPY = 64


def _copy_missing(source: Log, destination: Log) -> None:
    present = destination.texts()
    missing = [(key, text) for key, text in source.texts().items() if key not in present]
    for start in range(0, len(missing), ENTRIES_PER_COPY):
        part = missing[start : start + ENTRIES_PER_COPY]
        destination.append([Entry(key, text, source.payload(key)) for key, text in part])


class MirroredLog:
    """A write counts once the mirror has it. While the remote is away labelling goes on, and it catches up later."""

    def __init__(self, remote: Log, mirror: Log) -> None:
        self._remote, self._mirror = remote, mirror
        self._in_step = False
        self._writing = threading.Lock()
        self._closing = threading.Event()
        with contextlib.suppress(RaywardError):
            _copy_missing(remote, mirror)
        self._catch_up()
        self._watcher = threads.start("copying to Redis", self._watch, daemon=True)

    def _watch(self) -> None:
        while not self._closing.wait(CHECK_SECONDS):
            self._catch_up()

    def _catch_up(self) -> None:
        try:
            if self._remote.count() < self._mirror.count():
                self._in_step = False
                _copy_missing(self._mirror, self._remote)
            if not self._in_step:
                with self._writing:
                    self._in_step = self._remote.count() >= self._mirror.count()
        except RaywardError:
            self._in_step = False

    def append(self, entries: Sequence[Entry]) -> None:
        with self._writing:
            before = self._mirror.count()
            self._mirror.append(entries)
            try:
                # A remote that has lost entries must get them back first, or a label would precede its pair.
                self._in_step = self._in_step and self._remote.count() >= before
                if self._in_step:
                    self._remote.append(entries)
            except RaywardError:
                self._in_step = False

    def count(self) -> int:
        return self._mirror.count()

    def texts(self) -> dict[str, str]:
        return self._mirror.texts()

    def payload(self, key: str) -> bytes:
        return self._mirror.payload(key)

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        self._catch_up()
        self._remote.close()
        self._mirror.close()
