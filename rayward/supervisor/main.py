"""The supervisor's life: from its job to the last word in summary.json."""

import contextlib
import dataclasses
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

import cloudpickle

from labeling.desk import Desk
from labeling.store.log import NotSavedError
from rayward.config import schema
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from rayward.runs.labels import open_ledger
from rayward.runs.status import Status, describe, failed
from rayward.server import serving
from rayward.supervisor import local_ray
from rayward.supervisor.cluster_placement import ClusterPlacement
from rayward.supervisor.gauges import Gauges
from rayward.supervisor.job import Job
from rayward.supervisor.metrics import MetricsLog
from rayward.supervisor.placement import Placement
from rayward.supervisor.ray_workers import RayWorkers
from rayward.supervisor.run import Run
from rayward.supervisor.surroundings import Surroundings
from rayward_core import threads
from rayward_core.errors import RaywardError
from rayward_core.preferences import Clip, Pair
from rayward_core.streams import forgive_standard_streams

HEARTBEAT_SECONDS = 0.5
LOG_LINE_SECONDS = 10
FAREWELL_SECONDS = 2.5
StartDashboard = Callable[[], str | None]


class Supervisor:
    """The `opening` pairs are a person's first questions, which come while Ray starts."""

    def __init__(self, folder: RunFolder, job: Job, surroundings: Surroundings, opening: Iterable[Pair] = ()) -> None:
        self._folder, self._job, self._surroundings, self._opening = folder, job, surroundings, opening
        self._status = folder.read_status()
        self._metrics = MetricsLog(folder, job)
        self._stored_preview = checkpoints.load_preview(folder)
        self._desk: Desk | None = None
        self._run: Run | None = None
        self._gauges: Gauges | None = None
        self._trouble: str | None = None
        self._started, self._ended = threading.Event(), threading.Event()
        self.stop = threading.Event()

    def status(self) -> Status:
        status = self._status | (self._run.status() if self._run else {})
        status["wall_seconds"] = time.time() - status["started"]
        status["labels"] = self._desk.tally().answered if self._desk else status["labels"]
        status["notices"] = [*dict.fromkeys(self._status["notices"] + status["notices"]), *self._metrics.notices()]
        if self._ended.is_set():
            status = failed(status, status["error"]) if status["state"] == "failed" else status
            return status | {"waiting_for": None, "bottleneck": None, "processes": []}
        status["notices"] += filter(None, [self._trouble])
        return status | {
            "state": "waiting" if status["waiting_for"] == "labels" else "running",
            "heartbeat": time.time(),
        }

    def _extras(self) -> tuple[tuple[int, Clip] | None, dict[str, float]]:
        return (self._run and self._run.preview) or self._stored_preview, self._run.disputes if self._run else {}

    def scale(self, actors: int) -> None:
        schema.build({"actors.count": actors})
        self._started.wait()
        if self._run:
            self._run.scale(actors)

    def supervise(self, ray_at_hand: Callable[[], AbstractContextManager[StartDashboard | None]]) -> Status:
        """`ray_at_hand` starts Ray or joins it, and gives the way to start its dashboard, if it has none yet."""
        with contextlib.ExitStack() as resources:
            try:
                with threads.watched(self.stop.set):
                    heart = threads.start("heartbeat", self._beat)
                    self._status["state"] = "finished" if self._train(resources, ray_at_hand) else "stopped"
            except Exception as error:
                traceback.print_exc()
                known = isinstance(error, RaywardError)
                message = str(error) if known else f"{type(error).__name__}: {error} (see {self._folder.log.name})"
                self._status = failed(self._status, message) | {"exit_status": getattr(error, "exit_status", 1)}
            self._started.set()
            self._ended_at = time.monotonic()
            self._ended.set()
            heart.join()
        status = self.status()
        self._metrics.write(status)
        while not self._try_writing(status):
            time.sleep(HEARTBEAT_SECONDS)
        return status

    def _let_pages_see_the_end(self) -> None:
        if self._desk and self._desk.tally().labellers:
            time.sleep(max(0, self._ended_at + FAREWELL_SECONDS - time.monotonic()))

    def _try_writing(self, status: Status) -> bool:
        try:
            self._folder.write_status(status)
            self._trouble = None
        except OSError as error:
            self._trouble = f"The run goes on, but can't write to its folder: {error.strerror}."
        return not self._trouble

    def _train(self, resources: contextlib.ExitStack, ray_at_hand: Callable[[], AbstractContextManager]) -> bool:
        job, config, folder = self._job, self._job.config, self._folder
        if config.asks_teacher:
            self._desk = Desk(open_ledger(folder, config.labeling.store), config.labeling, self._status["label_budget"])
            resources.callback(self._desk.ledger.close)
        app = serving.build_app(
            folder, serving.Controls(self.status, self.stop.set, self.scale), self._desk, self._extras
        )
        resources.enter_context(serving.served(app, folder, config.labeling.host, config.labeling.port))
        resources.callback(self._let_pages_see_the_end)
        opening = threads.start("first questions", self._post_opening, daemon=True)
        start_dashboard = resources.enter_context(ray_at_hand())
        # Only now, since Ray sets handlers of its own as it starts.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop.set())
        # The pacer has to count these questions before it grants any.
        opening.join()
        self._gauges = Gauges(folder.path.name)
        job = dataclasses.replace(job, on_cluster=bool(self._surroundings.shipped))
        placement = (ClusterPlacement if job.on_cluster else Placement)(job)
        workers = RayWorkers(job, self._surroundings, placement)
        self._run = Run(job, workers, folder, self._desk, self.stop)
        self._started.set()
        if start_dashboard and config.run.dashboard:
            threads.start("dashboard", lambda: self._keep_dashboard(start_dashboard, workers), daemon=True)
        return self._run.train(lambda steps: self._metrics.note(steps, self.status))

    def _post_opening(self) -> None:
        # A run that was cut off before its first step has these questions already.
        if not self._desk or self._desk.ledger.pairs:
            return
        for pair in self._opening:
            # The run's own questions wait for room on a full disk, and say so.
            with contextlib.suppress(NotSavedError):
                self._desk.post([pair])

    def _keep_dashboard(self, start: StartDashboard, workers: RayWorkers) -> None:
        """Its processes take as long to load as the roles do, so it leaves the cores to those at first."""
        while not self._ended.wait(HEARTBEAT_SECONDS):
            if not workers.are_starting:
                self._status["dashboard"] = start()
                self._ended.wait()

    def _beat(self) -> None:
        said_at = 0.0
        while not self._ended.wait(HEARTBEAT_SECONDS):
            self._try_writing(status := self.status())
            if self._run and self._gauges:
                self._gauges.set(status)
                if time.monotonic() - said_at > LOG_LINE_SECONDS:
                    self._run.log_line, said_at = describe(status), time.monotonic()


def main() -> None:
    """Supervises a local run. The launcher pipes it the job and the first questions, and closes the pipe for a stop."""
    forgive_standard_streams()
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    folder, surroundings, home = cloudpickle.load(pipe)
    surroundings.enter()
    job = cloudpickle.load(pipe)
    opening: queue.SimpleQueue[Pair | None] = queue.SimpleQueue()
    supervisor = Supervisor(folder, job, surroundings, iter(opening.get, None))

    def listen_to_launcher() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                opening.put(cloudpickle.load(pipe))
        supervisor.stop.set()
        opening.put(None)

    threads.start("watch on the command", listen_to_launcher, daemon=True)
    supervisor.supervise(lambda: local_ray.running(home, job.config.processes, job.config.run.metrics_port))
    sys.stderr.flush()
    # Ray's exit handlers would wait for processes that are already gone.
    os._exit(0)
