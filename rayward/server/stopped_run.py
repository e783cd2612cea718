"""The labelling page of a run that is not training."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator

from labeling.desk import Desk
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from rayward.runs.labels import reopen_ledger
from rayward.runs.status import LIVE_STATES, Status
from rayward.server import client, links, serving
from rayward_core import threads
from rayward_core.errors import BadInputError

REFRESH_SECONDS = 0.25
ABSENT_SECONDS = 2.5
"""An open page is heard from more often than this."""


class _Sitting:
    """It ends when it is stopped, or when the owner asks for `more_labels`."""

    def __init__(self, folder: RunFolder, desk: Desk) -> None:
        self._folder, self._written, self.desk = folder, folder.read_status(), desk
        self.ended, self.more_labels, self.owner_seen_at = threading.Event(), 0, -math.inf

    def status(self) -> Status:
        return self._written | {"labels": self.desk.tally().answered}

    def keep_teaching(self, labels: int) -> None:
        self.more_labels = labels
        self.ended.set()

    def see_owner(self) -> None:
        self.owner_seen_at = time.monotonic()

    def last(self, condition: Callable[[], bool]) -> None:
        """Ctrl-C ends it too."""
        with contextlib.suppress(KeyboardInterrupt):
            while not self.ended.wait(REFRESH_SECONDS) and condition():
                self.save()

    def save(self) -> None:
        if (status := self.status()) != self._written:
            with contextlib.suppress(OSError):
                self._folder.write_status(status)
                self._written = status


@contextlib.contextmanager
def _sitting(folder: RunFolder, host: str | None, port: int | None, invited: list[str]) -> Iterator[_Sitting]:
    config = folder.read_config()
    with folder.owned(), contextlib.closing(reopen_ledger(folder, to_write=True)) as ledger:
        links.invite(folder, invited)
        sitting = _Sitting(folder, Desk(ledger, config.labeling, folder.read_status()["label_budget"]))
        preview, disputes = checkpoints.load_preview(folder), _stored_disputes(folder)
        controls = serving.Controls(sitting.status, sitting.ended.set, None, sitting.keep_teaching, sitting.see_owner)
        app = serving.build_app(folder, controls, sitting.desk, lambda: (preview, disputes))
        address = host or config.labeling.host, config.labeling.port if port is None else port
        with threads.watched(sitting.ended.set), serving.served(app, folder, *address):
            yield sitting
        sitting.save()


def _stored_disputes(folder: RunFolder) -> dict[str, float]:
    """The questions can be answered without them."""
    with contextlib.suppress(BadInputError):
        if training := checkpoints.load_training(folder):
            return training.position.disputes
    return {}


def serve(run: str, host: str | None, port: int | None, invited: list[str]) -> int:
    """Serves until Ctrl-C or `rayward stop`, or until the owner asks for more labels, and returns how many."""
    folder = RunFolder.open(run)
    links.check_names(invited)
    if folder.is_owned():
        for name in invited:
            token = client.ask(folder, "invitations", {"name": name})
            if folder.is_on_cluster:
                folder.write_record(invitations=folder.read_record()["invitations"] | {name: token})
        if not folder.read_record().get("url"):
            is_starting = folder.read_status()["state"] in LIVE_STATES
            raise BadInputError(f"{folder.path} {'is still starting' if is_starting else 'is in use'}; try again")
        _announce(folder)
        return 0
    with _sitting(folder, host, port, invited) as sitting:
        _announce(folder)
        print(f"{sitting.desk.tally().open} questions are queued. Ctrl-C ends this.", file=sys.stderr)
        sitting.last(lambda: True)
    return sitting.more_labels


def linger(folder: RunFolder, say: Callable[[str], None]) -> int:
    """Keeps a finished run's page up while its owner is looking at it. Returns the labels that they ask for."""
    with _sitting(folder, None, None, []) as sitting:
        start = time.monotonic()

        def is_watched() -> bool:
            if sitting.owner_seen_at > start:
                say('The run has finished. Its page offers "Keep teaching" while you look at it; Ctrl-C ends that.')
            return time.monotonic() - max(start, sitting.owner_seen_at) < ABSENT_SECONDS

        sitting.last(is_watched)
    return sitting.more_labels


def _announce(folder: RunFolder) -> None:
    print("\n".join(links.announcements(folder.read_record())), flush=True)
