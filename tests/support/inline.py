"""A whole run in this process, which saves starting Ray where only the learning is in question."""

import contextlib
import math
import threading
import time
from collections import defaultdict, deque

import torch

from labeling.desk import Desk
from rayward import cli
from rayward.launch import demonstrations, inheritance, preflight, resumption
from rayward.launch.compose import compose
from rayward.launch.launcher import Launcher
from rayward.launch.new_run import create_run
from rayward.runs.folder import RunFolder
from rayward.runs.labels import open_ledger
from rayward.supervisor import roles
from rayward.supervisor.metrics import MetricsLog
from rayward.supervisor.run import Run
from rayward.supervisor.workers import Worker, WorkerGroup
from rayward_nets.compute import choose_products

UNPROBED = {"env.per_process": 0}
"""The trial of copies takes a second, for a process of its own."""


class InlineWorkers(WorkerGroup):
    """Calls are carried out at once, and their callbacks come in order. A reference is its value."""

    restarts, most_actors, lacks_nodes = 0, math.inf, False

    def __init__(self, job):
        self.job, self.workers, self.replies = job, [], deque()
        self.processor_seconds = self.charged_seconds = defaultdict(float)
        self.working_seconds = defaultdict(float)

    def add(self, build, replaced=None):
        worker = Worker(self, build, replaced)
        worker.handle, worker.process = build(roles.part_of(self.job, build), len(self.workers)), {"pid": 0}
        self.workers.append(worker)
        return worker

    def send(self, worker, method, arguments):
        return getattr(worker.handle, method)(*arguments)

    def submit(self, worker, method, results, arguments):
        start = time.process_time()
        result = worker.send(method, *arguments)
        self.processor_seconds[worker.role, method] += time.process_time() - start
        return [result] if results == 1 else result

    def expect(self, result, call):
        call.worker.in_flight += 1
        self.replies.append((result, call))

    def settle(self, timeout):
        result, call = self.replies.popleft()
        call.worker.in_flight -= 1
        call.then(result)

    def put(self, value):
        return value

    def notices(self):
        return []


def train_inline(env, out, settings):
    """Returns the summary, and leaves a run folder as `rayward.train` does."""
    job = preflight.check(*compose(env, {"learner.threads": 1, "run.keep_replay": False} | UNPROBED | settings))
    inheritance.check_sources(job.config, job.task)
    shown = demonstrations.gather(job.config, job.task, settings.get("run.demos"))
    return _run(job, create_run(job, out, time.time(), shown))


def resume_inline(run, changes):
    job = resumption.plan(folder := RunFolder.open(run), changes)
    resumption.reopen(job, folder, time.time())
    return _run(job, folder)


def release_process():
    """Undoes what `dedicate_process` has done to the arithmetic."""
    choose_products(width=0)
    torch.set_flush_denormal(False)


def _run(job, folder):
    first, metrics, desk = folder.read_status(), MetricsLog(folder, job), None

    def status():
        labels = desk.tally().answered if desk else 0
        return first | run.status() | {"labels": labels, "wall_seconds": time.time() - first["started"]}

    with contextlib.ExitStack() as resources:
        resources.callback(release_process)
        if job.config.asks_teacher:
            desk = Desk(open_ledger(folder), job.config.labeling, first["label_budget"])
            resources.callback(desk.ledger.close)
        run = Run(job, InlineWorkers(job), folder, desk, threading.Event())
        assert run.train(lambda steps: metrics.note(steps, status))
        notices = first["notices"] + run.status()["notices"] + metrics.notices()
        folder.write_status(status() | {"state": "finished", "notices": notices})
    return folder.read_status()


if __name__ == "__main__":
    # This stands in for the command line, as in `python -m tests.support.inline train CartPole-v1 --out RUN`.
    Launcher.start = lambda _, env, asked, out, invite: train_inline(env, out, asked)
    cli.main()
