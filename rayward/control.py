"""Talking to a run from outside: by its folder, or by its link."""

import contextlib
import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import IO, Any

from rayward.run_folder import LIVE_STATES, RunFolder, Status
from rayward_core.errors import BadInputError, RaywardError

TIMEOUT_SECONDS = 60
STOP_SECONDS = 120


class UnreachableError(RaywardError):
    pass


def is_link(run: str) -> bool:
    return run.startswith(("http://", "https://"))


@contextlib.contextmanager
def opened(link: str, path: str, body: dict[str, Any] | None = None) -> Iterator[IO[bytes]]:
    """A POST if there is a body. It goes past any proxy, which has no business seeing the token."""
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        message = urllib.request.Request(f"{link.rstrip('/')}/api/{path}", data, {"Content-Type": "application/json"})
        with opener.open(message, timeout=TIMEOUT_SECONDS) as reply:
            yield reply
    except urllib.error.HTTPError as error:
        if error.code == 409:
            raise BadInputError(json.load(error)["detail"]) from None
        raise BadInputError(
            f"the run refused this link ({error.code} {error.reason}); use the url in run.json"
        ) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UnreachableError(f"no run answers at that link: {getattr(error, 'reason', error)}") from None


def request(link: str, path: str, body: dict[str, Any] | None = None) -> Any:
    with opened(link, path, body) as reply:
        return json.load(reply)


def status(run: str) -> Status:
    if is_link(run):
        return request(run, "status")
    folder = RunFolder.open(run)
    if not folder.is_on_cluster:
        return folder.read_status()
    try:
        return request(folder.read_record().get("url") or "", "status")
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
    """Whether the run heard it. One that is only starting has no link yet, and one that is ending has none any more."""
    for _ in _while_live(folder):
        with contextlib.suppress(UnreachableError):
            request(folder.read_record().get("url") or "", path, body)
            return True
    return False


def _while_live(folder: RunFolder) -> Iterator[None]:
    deadline = time.monotonic() + STOP_SECONDS
    while status(str(folder.path))["state"] in LIVE_STATES or (not folder.is_on_cluster and folder.is_owned()):
        if time.monotonic() > deadline:
            raise RaywardError(f"{folder.path} has not obeyed after {STOP_SECONDS} s")
        yield
        time.sleep(0.1)
