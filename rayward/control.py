"""Talking to a run from outside: by its folder, or by its link."""

import json
import time
import urllib.error
import urllib.request
from typing import Any

from rayward.run_folder import LIVE_STATES, RunFolder, Status
from rayward_core.errors import BadInputError, RaywardError

TIMEOUT_SECONDS = 10
STOP_SECONDS = 120


class UnreachableError(RaywardError):
    pass


def is_link(run: str) -> bool:
    return run.startswith(("http://", "https://"))


def request(link: str, path: str, body: dict[str, Any] | None = None) -> Any:
    """A POST if there is a body. It goes past any proxy, which has no business seeing the token."""
    data = None if body is None else json.dumps(body).encode()
    message = urllib.request.Request(f"{link.rstrip('/')}/api/{path}", data, {"Content-Type": "application/json"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            message, timeout=TIMEOUT_SECONDS
        ) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        raise BadInputError(
            f"the run refused this link ({error.code} {error.reason}); use the url in run.json"
        ) from None
    except (OSError, ValueError) as error:
        raise UnreachableError(f"no run answers at that link: {getattr(error, 'reason', error)}") from None


def status(run: str) -> Status:
    return request(run, "status") if is_link(run) else RunFolder.open(run).read_status()


def stop(run: str) -> None:
    """Stops training, or `rayward serve`. By folder, it returns once the run is saved."""
    if is_link(run):
        request(run, "stop", {})
        return
    folder = RunFolder.open(run)
    deadline = time.monotonic() + STOP_SECONDS
    asked = False
    while folder.read_status()["state"] in LIVE_STATES or folder.is_owned():
        if time.monotonic() > deadline:
            raise RaywardError(f"{run} has not stopped after {STOP_SECONDS} s")
        # A run that is only starting has no link yet, and one that is ending has none any more.
        if not asked and (link := folder.read_record().get("url")):
            try:
                request(link, "stop", {})
                asked = True
            except UnreachableError:
                pass
        time.sleep(0.1)
