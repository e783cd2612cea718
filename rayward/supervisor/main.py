"""The supervisor's life: from the job on its standard input to the last word in summary.json."""

import contextlib
import os
import signal
import sys
import threading
import time
import traceback

import cloudpickle

from labeling.desk import Desk
from labeling.page.app import Progress
from rayward import serving
from rayward.labels import open_ledger
from rayward.run_folder import RunFolder, Status
from rayward.supervisor import local_ray
from rayward.supervisor.crew import Crew
from rayward.supervisor.job import Job, Surroundings
from rayward.supervisor.metrics import MetricsLog
from rayward.supervisor.run import Run
from rayward_core.errors import RaywardError

HEARTBEAT_SECONDS = 0.5
METRICS_SECONDS = 2.0


class Supervisor:
    def __init__(self, folder: RunFolder, job: Job, surroundings: Surroundings) -> None:
        self._folder, self._job, self._surroundings = folder, job, surroundings
        self._status = folder.read_status()
        self._desk: Desk | None = None
        self._run: Run | None = None
        self._ended = threading.Event()
        self.stop = threading.Event()

    def status(self) -> Status:
        status = self._status | (self._run.status() if self._run else {})
        status["wall_seconds"] = time.time() - status["started"]
        status["labels"] = self._desk.tally().answered if self._desk else 0
        if self._ended.is_set():
            return status | {"waiting_for": None, "processes": []}
        return status | {"state": "waiting" if status["waiting_for"] == "labels" else "running"}

    def progress(self) -> Progress:
        return serving.progress_of(self.status(), self._run.demonstration if self._run else None)

    def supervise(self) -> None:
        metrics = MetricsLog(self._folder)
        heart = threading.Thread(target=self._beat, args=(metrics,))
        heart.start()
        with contextlib.ExitStack() as resources:
            try:
                self._status["state"] = "finished" if self._train(resources) else "stopped"
            except Exception as error:
                traceback.print_exc()
                known = isinstance(error, RaywardError)
                message = str(error) if known else f"{type(error).__name__}: {error} (see {self._folder.log})"
                self._status |= {"state": "failed", "error": message, "exit_status": getattr(error, "exit_status", 1)}
            self._ended.set()
            heart.join()
            if self._run and self._status["state"] == "failed":
                # Networks that a dead role took with it are gone, and the last checkpoint stands.
                with contextlib.suppress(Exception):
                    self._run.save()
        metrics.write(self.status())
        metrics.close()
        self._folder.write_status(self.status())

    def _train(self, resources: contextlib.ExitStack) -> bool:
        config = self._job.config
        if config.asks_teacher:
            self._desk = Desk(
                open_ledger(self._folder, config.labeling.store), config.labeling, self._status["label_budget"]
            )
            resources.callback(self._desk.ledger.close)
        app = serving.build_app(self._folder, config, self._desk, self.status, self.progress, self.stop.set)
        resources.enter_context(serving.served(app, self._folder, config.labeling.host, config.labeling.port))
        roles = config.actors.count + config.replay.shards + 1 + 2 * config.asks_teacher
        self._status["dashboard"] = resources.enter_context(local_ray.running(roles, config.run.dashboard))
        self._run = Run(self._job, Crew(self._job, self._surroundings), self._folder, self._desk, self.stop)
        # Only now, since Ray sets handlers of its own as it starts.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop.set())
        finished = self._run.train() and self._run.evaluate()
        self._run.save()
        return finished

    def _beat(self, metrics: MetricsLog) -> None:
        logged_at, logged = 0.0, None
        while not self._ended.wait(HEARTBEAT_SECONDS):
            status = self.status()
            # On a full disk the run goes on, so that the page can tell labellers.
            with contextlib.suppress(OSError):
                self._folder.write_status(status)
                counts = status["env_steps"], status["labels"]
                if counts != logged and time.monotonic() - logged_at >= METRICS_SECONDS:
                    metrics.write(status)
                    logged_at, logged = time.monotonic(), counts


def main() -> None:
    """The launcher writes the folder, its surroundings and the job, then closes the pipe to ask for a stop."""
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    folder, surroundings = cloudpickle.load(pipe)
    surroundings.enter()
    supervisor = Supervisor(folder, cloudpickle.load(pipe), surroundings)

    def stop_with_launcher() -> None:
        pipe.read()
        supervisor.stop.set()

    threading.Thread(target=stop_with_launcher, daemon=True).start()
    with folder.owned():
        supervisor.supervise()
    sys.stderr.flush()
    # Ray's exit handlers would wait for processes that are already gone.
    os._exit(0)
