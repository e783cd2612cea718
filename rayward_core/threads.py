"""Background threads whose failures are seen."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rayward_core.errors import RaywardError

_MARK = "Rayward's "


def start(name: str, work: Callable[[], object], daemon: bool = False) -> threading.Thread:
    thread = threading.Thread(target=work, name=_MARK + name, daemon=daemon)
    thread.start()
    return thread


@contextmanager
def watched(stop: Callable[[], None]) -> Iterator[None]:
    """If an exception ends one of these threads, `stop` is called, and the block ends with the cause."""
    usual, failures = threading.excepthook, []

    def note(failure: threading.ExceptHookArgs) -> None:
        if failure.thread and failure.thread.name.startswith(_MARK):
            failures.append(f"{failure.thread.name} failed with {failure.exc_type.__name__}: {failure.exc_value}")
            stop()
        usual(failure)

    threading.excepthook = note
    try:
        yield
    finally:
        threading.excepthook = usual
    if failures:
        raise RaywardError(failures[0])
