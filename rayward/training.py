"""Starting a run, or resuming one, and seeing it to its end."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cloudpickle

from rayward import links, new_run, preflight
from rayward.config import schema
from rayward.config.compose import compose
from rayward.config.flags import layer_from_flags
from rayward.config.schema import Layer
from rayward.progress import Display
from rayward.run_folder import LIVE_STATES, RunFolder, Status
from rayward.supervisor import local_ray
from rayward.supervisor.job import Job, Surroundings
from rayward_core.errors import BadInputError, RaywardError

if TYPE_CHECKING:
    from rayward.cluster.jobs import Cluster

PathLike = str | os.PathLike[str]
REFRESH_SECONDS = 0.25


def train(
    env: PathLike,
    *,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    invite: Sequence[str] = (),
    address: str | None = None,
    detach: bool = False,
    quiet: bool = False,
    **flags: Any,
) -> Status:
    """Trains an agent, and returns what summary.json holds.

    `env` is a Gymnasium id, FILE.py:FACTORY or a TOML file. `flags` are those of `rayward train`: algo, preset,
    reward, teacher, labels, reward_from, labels_from, steps, actors, shards, seed, store and device. `settings`
    takes any other, as in `{"learner.gamma": 0.9}`. After Ctrl-C the run is saved and KeyboardInterrupt is raised.
    """
    asked = layer_from_flags(flags) | schema.flatten(settings or {})
    return Launcher(address, detach, quiet).start(os.fspath(env), asked, out, invite)


def resume(
    run: PathLike,
    *,
    steps: int | None = None,
    labels: int | None = None,
    actors: int | None = None,
    address: str | None = None,
    detach: bool = False,
    quiet: bool = False,
) -> Status:
    """Goes on from a run's checkpoint, as `train` would have. The numbers are new totals."""
    changes = layer_from_flags({"steps": steps, "labels": labels, "actors": actors})
    return Launcher(address, detach, quiet).resume(run, changes)


@dataclass
class Stopped(KeyboardInterrupt):
    """Ctrl-C, raised again once the run is saved."""

    summary: Status


class Launcher:
    def __init__(self, address: str | None, detach: bool, quiet: bool) -> None:
        self._started, self._detach, self._quiet = time.time(), detach, quiet
        self._cluster: Cluster | None = None
        if address:
            # Imported late, because Ray takes a second to load.
            from rayward.cluster import jobs

            self._cluster = jobs.Cluster(address)
        elif detach:
            raise BadInputError("--detach is for a run on a cluster, with --address")

    def start(self, env: str, asked: Layer, out: PathLike | None, invite: Sequence[str]) -> Status:
        job = self._checked(preflight.check(*compose(env, asked)))
        if "replay.capacity" in asked and not self._cluster:
            preflight.check_whole_replay(job.config, job.task)
        links.check_names(invite)
        folder = new_run.create_run(job, out, self._started)
        links.invite(folder, list(invite))
        return self._launch(folder, lambda: job)

    def resume(self, run: PathLike, changes: Layer) -> Status:
        folder = RunFolder.open(run)
        if folder.is_on_cluster:
            from rayward.cluster import remote

            remote.fetch(folder, self._cluster.address if self._cluster else None)

        def reopen() -> Job:
            job = self._checked(new_run.plan_resumption(folder, changes))
            new_run.reopen_run(job, folder, self._started)
            return job

        return self._launch(folder, reopen)

    def _checked(self, job: Job) -> Job:
        if self._cluster:
            from rayward.cluster.bundle import user_files

            user_files(job)
        else:
            preflight.check_machine(job.config, job.task)
        return job

    def _launch(self, folder: RunFolder, prepare: Callable[[], Job]) -> Status:
        """`prepare` runs once nobody else can take the folder."""
        with contextlib.ExitStack() as held:
            lock = held.enter_context(folder.owned())
            job = prepare()
            with Display(folder, page=job.camera is not None, quiet=self._quiet) as display:
                if self._cluster:
                    from rayward.cluster import remote

                    remote.submit(self._cluster, job, folder)
                    held.close()
                    display.show(folder.read_status() | {"dashboard": self._cluster.address})
                    interrupted = not self._detach and remote.follow(folder, display)
                else:
                    interrupted = _run_here(job, folder, lock, display)
        summary = folder.read_status()
        if summary["state"] == "failed":
            bad_input = summary.get("exit_status") == BadInputError.exit_status
            raise (BadInputError if bad_input else RaywardError)(summary["error"])
        if interrupted:
            raise Stopped(summary)
        return summary


def _run_here(job: Job, folder: RunFolder, lock: int, display: Display) -> bool:
    """Returns whether Ctrl-C stopped it."""
    message = cloudpickle.dumps((folder, Surroundings())) + cloudpickle.dumps(job)
    with folder.log.open("ab") as log:
        # A session of its own keeps the terminal's Ctrl-C from Ray's processes, and marks them all as this run's.
        supervisor = subprocess.Popen(
            [sys.executable, "-c", "from rayward.supervisor.main import main; main()"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=local_ray.environment(),
            start_new_session=True,
            pass_fds=[lock],
        )
    try:
        return _accompany(supervisor, folder, message, display)
    finally:
        local_ray.end_session(supervisor.pid)
        supervisor.wait()
        if (summary := folder.read_status())["state"] in LIVE_STATES:
            error = f"the supervisor ended with status {supervisor.returncode}; `rayward resume {folder.path}` goes on"
            folder.write_status(summary | {"state": "failed", "error": error, "processes": []})


def _accompany(supervisor: "subprocess.Popen[bytes]", folder: RunFolder, message: bytes, display: Display) -> bool:
    """The first Ctrl-C asks for a stop, and a second one leaves at once."""
    assert supervisor.stdin
    try:
        with contextlib.suppress(BrokenPipeError), supervisor.stdin:
            supervisor.stdin.write(message)
            supervisor.stdin.flush()
            while supervisor.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    supervisor.wait(REFRESH_SECONDS)
                display.show(folder.read_status())
    except KeyboardInterrupt:
        display.say("Stopping and saving.")
        supervisor.wait()
        return True
    return False
