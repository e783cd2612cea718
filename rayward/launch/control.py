"""Controlling a run from outside: by its folder, or by its link."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from rayward.runs.folder import RunFolder
from rayward.runs.status import LIVE_STATES, Status
from rayward.server.client import UnreachableError, ask, is_link, local_status, request
from rayward_core.errors import BadInputError, RaywardError

STOP_SECONDS = 120


def status(run: str) -> Status:
    if is_link(run):
        return request(run, "status")
    folder = RunFolder.open(run)
    if folder.original or not folder.is_on_cluster:
        return local_status(folder)
    try:
        return ask(folder, "status")
    except UnreachableError:
        # Imported late, because Ray takes a second to load.
        from rayward.cluster import remote

        return remote.last_status(folder)


def scale(run: str, actors: int) -> None:
    if is_link(run):
        request(run, "scale", {"actors": actors})
    elif not _tell(RunFolder.open(run), "scale", {"actors": actors}):
        raise BadInputError(f"{run} is not training; give --actors to `rayward resume`")


def stop(run: str) -> None:
    """Stops training, or `rayward serve`. By folder, it returns once the run is saved there."""
    if is_link(run):
        request(run, "stop", {})
    elif (folder := RunFolder.open(run)).is_on_cluster:
        from rayward.cluster import remote

        remote.stop(folder)
    else:
        _tell(folder, "stop", {})
        for _ in _while_live(folder):
            pass


def _tell(folder: RunFolder, path: str, body: dict[str, Any]) -> bool:
    """Returns whether the run heard it. One that is starting has no link yet, and one that is ending has none."""
    for _ in _while_live(folder):
        with contextlib.suppress(UnreachableError):
            ask(folder, path, body)
            return True
    return False


def _while_live(folder: RunFolder) -> Iterator[None]:
    deadline = time.monotonic() + STOP_SECONDS
    while (now := status(str(folder.path)))["state"] in LIVE_STATES or (not folder.is_on_cluster and folder.is_owned()):
        if time.monotonic() > deadline:
            raise RaywardError(" ".join([f"{folder.path} has not obeyed after {STOP_SECONDS} s.", *now["notices"]]))
        yield
        time.sleep(0.1)
