"""The links to a run. A link's token says who is labelling."""

import contextlib
import secrets
import socket
from collections.abc import Iterable
from typing import Any

from rayward.runs.folder import RunFolder
from rayward_core.errors import BadInputError

OWNER = "owner"
LONGEST_NAME = 80
PORTS_TRIED = 9
LASTING_PORTS = range(20_000, 32_000)
"""The system hands out none of these by itself, and neither does Ray."""


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
            raise BadInputError(
                f"a labeller's name has 1 to {LONGEST_NAME} printable characters, unlike {name[:100]!r}"
            )
        if name == OWNER:
            raise BadInputError(f"{OWNER!r} is the name of the run's own link; invite someone by another")


def invite(folder: RunFolder, names: list[str]) -> dict[str, str]:
    """Returns everyone's token. A name keeps the one that it has."""
    check_names(names)
    invitations = {name: secrets.token_urlsafe(24) for name in names} | folder.read_record()["invitations"]
    folder.write_record(invitations=invitations)
    return invitations


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInputError(f"can't listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, a reply in two writes waits 40 ms for the first one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_as_before(host: str, record: dict[str, Any]) -> socket.socket:
    """A run keeps its port, so that its links last. Only if another program has taken that does it get a new one."""
    for port in filter(None, [record.get("port"), *secrets.SystemRandom().sample(LASTING_PORTS, PORTS_TRIED)]):
        with contextlib.suppress(BadInputError):
            return listen(host, port)
    return listen(host, 0)


def owner_link(host: str, port: int, token: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{token}/"


def link(owner_url: str, token: str) -> str:
    return f"{owner_url.rsplit('/', 2)[0]}/{token}/"


def announcements(record: dict[str, Any]) -> list[str]:
    """A line for each link in run.json."""
    invited = (f"Link for {name}: {link(record['url'], token)}" for name, token in record["invitations"].items())
    warning = "  That is your own link, which can also stop and download the run. For others, use --invite NAME."
    return [f"Teach the agent at {record['url']}", warning, *invited]
