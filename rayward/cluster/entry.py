"""What a job runs on the cluster's head. It reports through its log, which is all that the user's machine can read."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import cloudpickle
import ray

from rayward.cluster.bundle import JOB_FILE, RECORD_FILE
from rayward.cluster.jobs import REPORT_MARK
from rayward.runs import labels, transfer
from rayward.runs.folder import RunFolder
from rayward.server import inbox, serving
from rayward.supervisor.main import Supervisor
from rayward_core.errors import RaywardError
from rayward_core.name_clashes import ROOT
from rayward_core.streams import forgive_standard_streams

HAND_OVER_SECONDS = 3600


def _report(**news: object) -> None:
    print(f"\n{REPORT_MARK}{json.dumps(news)}", flush=True)


def _report_port(folder: RunFolder, listener: str) -> None:
    _report(**{listener: urllib.parse.urlsplit(folder.read_record()["url"]).port})


def _receive(folder: RunFolder, host: str, port: int) -> None:
    """The run's files take the place of any that an earlier stay has left here."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.path) as scratch:
        arriving = RunFolder(scratch)
        shutil.copy(ROOT / RECORD_FILE, arriving.record)
        inbox.receive(arriving, host, port, lambda: _report_port(arriving, "inbox"))
        transfer.move_in(arriving.path, folder)


def train(folder: RunFolder) -> bool:
    with (ROOT / JOB_FILE).open("rb") as file:
        surroundings = cloudpickle.load(file)
        surroundings.enter()
        with surroundings.packages.naming_the_missing():
            job = cloudpickle.load(file)

    @contextlib.contextmanager
    def cluster() -> Iterator[None]:
        labels.check_store(job.config.labeling.store)
        _report_port(folder, "page")
        ray.init("auto")
        yield

    folder.checkpoints.mkdir(parents=True, exist_ok=True)
    with folder.owned():
        _receive(folder, job.config.labeling.host, job.config.labeling.port)
        # Where the head shares the user's disk, this folder would otherwise pass for a copy of theirs.
        folder.write_record(path=str(folder.path))
        # This machine's clock may differ from the user's.
        status = json.loads(folder.summary.read_bytes())
        folder.write_status(status | {"started": time.time() - status["wall_seconds"]})
        status = Supervisor(folder, job, surroundings).supervise(cluster)
    _report(status=status)
    return status["state"] != "failed"


def hand_over(folder: RunFolder, host: str, port: str) -> bool:
    """Serves a run that has ended, until it has been fetched."""
    if not folder.record.exists():
        raise RaywardError(f"the cluster has no {folder.path}; `rayward fetch --abandon` keeps what is here")
    fetched = threading.Event()
    app = serving.build_app(folder, serving.Controls(folder.read_status, fetched.set), None)
    with folder.owned(), serving.served(app, folder, host, int(port)):
        _report_port(folder, "page")
        return fetched.wait(HAND_OVER_SECONDS)


def main() -> None:
    forgive_standard_streams()
    errand, name, *arguments = sys.argv[1:]
    folder = RunFolder(Path(os.environ.get("RAYWARD_RUNS", "~/rayward-runs"), name).expanduser())
    try:
        done = train(folder) if errand == "train" else hand_over(folder, *arguments)
    except RaywardError as error:
        _report(error=str(error))
        done = False
    sys.exit(not done)
