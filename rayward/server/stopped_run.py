"""The labelling page of a run that is not training."""

import contextlib
import sys
import threading

from labeling.desk import Desk
from rayward.runs.folder import RunFolder
from rayward.runs.labels import reopen_ledger
from rayward.runs.status import Status
from rayward.server import client, links, serving
from rayward_core import threads

REFRESH_SECONDS = 0.5


def serve(run: str, host: str | None, port: int | None, invited: list[str]) -> None:
    """Serves until Ctrl-C or `rayward stop`."""
    folder = RunFolder.open(run)
    links.check_names(invited)
    if invited and folder.is_owned():
        for name in invited:
            token = client.ask(folder, "invitations", {"name": name})
            if folder.is_on_cluster:
                folder.write_record(invitations=folder.read_record()["invitations"] | {name: token})
        _announce(folder)
        return

    config = folder.read_config()
    with folder.owned(), contextlib.closing(reopen_ledger(folder, to_write=True)) as ledger:
        links.invite(folder, invited)
        last, stop = folder.read_status(), threading.Event()
        desk = Desk(ledger, config.labeling, last["label_budget"])

        def status() -> Status:
            return last | {"labels": desk.tally().answered}

        app = serving.build_app(folder, config, desk, status, lambda: serving.progress_of(status()), stop.set)
        address = host or config.labeling.host, config.labeling.port if port is None else port
        with threads.watched(stop.set), serving.served(app, folder, *address):
            _announce(folder)
            print(f"{desk.tally().open} questions are queued. Ctrl-C ends this.", file=sys.stderr)
            with contextlib.suppress(KeyboardInterrupt):
                while not stop.wait(REFRESH_SECONDS):
                    if status() != last:
                        with contextlib.suppress(OSError):
                            folder.write_status(last := status())
        folder.write_status(status())


def _announce(folder: RunFolder) -> None:
    print("\n".join(links.announcements(folder.read_record())), flush=True)
