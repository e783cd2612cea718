"""Starting a run, or resuming one, and seeing it to its end."""

import contextlib
import dataclasses
import functools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cloudpickle

from rayward.config import schema
from rayward.launch import demonstrations, inheritance, new_run, opening, preflight, resumption
from rayward.launch.compose import compose
from rayward.runs import objects
from rayward.runs.folder import RunFolder
from rayward.runs.status import LIVE_STATES, Status, failed
from rayward.server import links
from rayward.server.client import local_status
from rayward.server.display import Callback, Display, StopAsked
from rayward.supervisor import local_ray, memory
from rayward.supervisor.job import Job
from rayward.supervisor.surroundings import Surroundings
from rayward_core.errors import BadInputError, RaywardError, unknown
from rayward_core.settings import Layer

if TYPE_CHECKING:
    from rayward.cluster.jobs import Cluster

PathLike = str | os.PathLike[str]
REFRESH_SECONDS = 0.25
_NOT_STORED = (*schema.USER_CODE, "labeling.store")
"""These can hold a Python object or a password."""


@dataclass
class Stopped(KeyboardInterrupt):
    """Ctrl-C, raised again once the run is saved."""

    summary: Status


class Launcher:
    def __init__(
        self, address: str | None, detach: bool, quiet: bool, callback: Callback | None = None, pip: Sequence[str] = ()
    ) -> None:
        self._started, self._detach, self._quiet, self._callback = time.time(), detach, quiet, callback
        if callback is not None and (detach or not callable(callback)):
            raise BadInputError("callback is a function that takes the metrics, for a run that isn't detached")
        self._cluster: Cluster | None = None
        if address:
            # Imported late, because Ray takes a second to load.
            from rayward.cluster import jobs

            self._cluster = jobs.Cluster(address, pip)
        elif detach or pip:
            raise BadInputError(f"--{'detach' if detach else 'pip'} is for a run on a cluster, with --address")

    def start(self, env: Any, asked: Layer, out: PathLike | None, invite: Sequence[str]) -> Status:
        config, task = compose(env, asked)
        job = self._checked(preflight.check(config, task, inheritance.check_sources(config, task)))
        if "replay.capacity" in asked and not self._cluster:
            memory.check_whole_replay(job)
        links.check_names(invite)
        if out:
            # Demonstrations may take long to play, on a robot that someone has to watch.
            RunFolder.vacant(out)
        shown = demonstrations.gather(config, task, asked.get("run.demos"))
        job = dataclasses.replace(job, notices=job.notices + shown.notices)
        folder = new_run.create_run(job, out, self._started, shown)
        links.invite(folder, list(invite))
        return self._launch(folder, lambda: job)

    def resume(self, run: PathLike, changes: Layer, **given: Any) -> Status:
        for keyword in given.keys() - objects.KEYWORDS.keys():
            raise unknown(
                "argument", keyword, [*objects.KEYWORDS, "steps", "labels", "actors", "callback", "address", "pip"]
            )
        folder = RunFolder.open(run)
        changes = changes | objects.layer_of(folder, dict.fromkeys(objects.KEYWORDS) | given, "resume")
        if folder.is_on_cluster:
            from rayward.cluster import remote

            folder.check_not_a_copy()
            remote.fetch(folder, self._cluster.address if self._cluster else None)

        return self._launch(folder, functools.partial(self._reopen, folder, changes))

    def _reopen(self, folder: RunFolder, changes: Layer) -> Job:
        with objects.advising(folder.read_config(), "resume"):
            job = self._checked(resumption.plan(folder, changes))
        resumption.reopen(job, folder, self._started)
        return job

    def keep_teaching(self, folder: RunFolder, more: int, given: Layer) -> Status:
        """`given` is the run's Python objects."""
        self._started = time.time()
        changes = given | {"labeling.labels": folder.read_config().labeling.labels + more}
        return self._launch(folder, functools.partial(self._reopen, folder, changes))

    def _checked(self, job: Job) -> Job:
        if self._cluster:
            from rayward.cluster.bundle import bundle

            # What is too large to send is refused before the run has a folder, or has its folder changed.
            with bundle(job):
                pass
        else:
            preflight.check_machine(job)
        return job

    def _launch(self, folder: RunFolder, prepare: Callable[[], Job]) -> Status:
        """`prepare` runs once nobody else can take the folder."""
        with contextlib.ExitStack() as held:
            lock = held.enter_context(folder.owned())
            job = prepare()
            with Display(folder, job.asks_people, self._quiet, self._callback) as display:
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
        display.conclude(summary)
        if interrupted:
            raise Stopped(summary)
        if job.asks_people and summary["state"] == "finished" and not self._cluster:
            # Imported late, because the web framework would add a third to the command's own start.
            from rayward.server import stopped_run

            more = 0
            # The run has ended well, whatever has taken its folder or its port since.
            with contextlib.suppress(BadInputError):
                more = stopped_run.linger(folder, display.say)
            if more:
                settings = schema.settings_of(job.config)
                return self.keep_teaching(folder, more, {name: settings[name] for name in _NOT_STORED})
            return folder.read_status()
        return summary


def _run_here(job: Job, folder: RunFolder, lock: int, display: Display) -> bool:
    """Returns whether Ctrl-C stopped it."""
    with local_ray.private_home() as home, folder.log.open("ab") as log:
        messages = _messages(cloudpickle.dumps((folder, Surroundings(), home)) + cloudpickle.dumps(job), job)
        # A session of its own keeps the terminal's Ctrl-C from Ray's processes, and marks them all as this run's.
        supervisor = subprocess.Popen(
            [sys.executable, "-c", "from rayward.supervisor.main import main; main()"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=local_ray.environment(),
            start_new_session=True,
            pass_fds=[lock],
        )
        try:
            return _accompany(supervisor, messages, lambda: display.show(local_status(folder)), display)
        finally:
            local_ray.end_session(supervisor.pid)
            supervisor.wait()
            if (summary := folder.read_status())["state"] in LIVE_STATES:
                cause = f"the supervisor ended with status {supervisor.returncode}"
                folder.write_status(failed(summary, f"{cause}; `rayward resume {folder.path}` goes on"))


def _messages(first: bytes, job: Job) -> Iterator[bytes]:
    """The supervisor puts each pair on the page as it comes, and starts its roles after the None that ends them."""
    yield first
    yield from map(cloudpickle.dumps, opening.opening_pairs(job))
    yield cloudpickle.dumps(None)


def _accompany(
    supervisor: "subprocess.Popen[bytes]", messages: Iterable[bytes], show: Callable[[], None], display: Display
) -> bool:
    """Whatever cuts this short closes the pipe, and waits while the run is saved. Only a further Ctrl-C doesn't."""

    def follow() -> None:
        while supervisor.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                supervisor.wait(REFRESH_SECONDS)
            show()

    assert supervisor.stdin
    try:
        with supervisor.stdin:
            # A supervisor that is gone already leaves its reason in the log.
            with contextlib.suppress(BrokenPipeError):
                for message in messages:
                    while message:
                        message = message[supervisor.stdin.write(message) :]
                    show()
            follow()
    except (KeyboardInterrupt, StopAsked) as stop:
        display.stopping()
        with contextlib.suppress(Exception):
            follow()
        supervisor.wait()
        return isinstance(stop, KeyboardInterrupt)
    except BaseException:
        supervisor.wait()
        raise
    return False
