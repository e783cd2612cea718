"""Talking to a run's server."""

import contextlib
import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import IO, Any

from rayward.runs.folder import RunFolder
from rayward.runs.status import Status
from rayward_core.errors import BadInputError, RaywardError

TIMEOUT_SECONDS = 60
QUIET_SECONDS = 2
"""A summary is this old only if it can't be written."""


class UnreachableError(RaywardError):
    pass


def is_link(run: str) -> bool:
    return run.startswith(("http://", "https://"))


@contextlib.contextmanager
def opened(link: str, path: str, body: dict[str, Any] | Iterator[bytes] | None = None) -> Iterator[IO[bytes]]:
    """A POST if there is a body. It goes past any proxy, which has no business seeing the token."""
    data, kind = (json.dumps(body).encode(), "json") if isinstance(body, dict) else (body, "octet-stream")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        message = urllib.request.Request(
            f"{link.rstrip('/')}/api/{path}", data, {"Content-Type": f"application/{kind}"}
        )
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


def request(link: str, path: str, body: dict[str, Any] | Iterator[bytes] | None = None) -> Any:
    with opened(link, path, body) as reply:
        return json.load(reply)


def ask(folder: RunFolder, path: str, body: dict[str, Any] | None = None) -> Any:
    """A request to the folder's own run."""
    folder.check_not_a_copy()
    return request(folder.read_record().get("url") or "", path, body)


def local_status(folder: RunFolder) -> Status:
    """On a full disk the summary stands still, and only the run itself can say so."""
    status = folder.read_status()
    if status["state"] not in ("finished", "stopped"):
        with contextlib.suppress(RaywardError):
            if time.time() - status["heartbeat"] > QUIET_SECONDS and folder.is_owned():
                return ask(folder, "status")
    return status
