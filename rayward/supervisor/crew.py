"""The edge with Ray: each role is a plain object in a Ray actor, and every call ends in a callback."""

import os
import socket
import time
from collections.abc import Callable
from typing import Any

import cloudpickle
import ray
from ray.exceptions import RayError, RayTaskError

from rayward.supervisor.job import Job, Surroundings
from rayward_core.errors import RaywardError

Ref = Any
"""A result that stays in Ray's object store. Passed to a call, it arrives as its value."""


def fetch(ref: Ref) -> Any:
    return ray.get(ref)


class _Host:
    def start(self, build: Callable[[Job, int], Any], surroundings: Surroundings, job: bytes, index: int) -> Any:
        # The job may name the user's modules, so it is unpacked only once they can be found.
        surroundings.enter()
        self._role = build(cloudpickle.loads(job), index)
        return {"pid": os.getpid(), "node": socket.gethostname()}, 0.0

    def work(self, method: str, results: int, *arguments: Any) -> Any:
        """The first result comes with the time that it took."""
        start = time.process_time()
        result = getattr(self._role, method)(*arguments)
        seconds = time.process_time() - start
        return (result, seconds) if results == 1 else ((result[0], seconds), *result[1:])

    def pass_on(self, method: str, *arguments: Any) -> Any:
        return getattr(self._role, method)(*arguments)


class Worker:
    def __init__(self, crew: "Crew", role: str, name: str, handle: Any) -> None:
        self._crew, self.role, self.name, self._handle = crew, role, name, handle
        self._methods: dict[int, Any] = {}
        self.process: dict[str, Any] | None = None
        self.in_flight = 0
        self.seconds: dict[str, float] = {}
        """Processor time, by method."""

    def call(self, method: str, *arguments: Any, then: Callable[..., object], kept: int = 0) -> None:
        """Later calls `then(first result, *refs)`: the `kept` results after the first stay in the object store."""
        first, *refs = self._submit(method, 1 + kept, arguments)
        self._crew.expect(first, self, method, lambda result: then(result, *refs))

    def send(self, method: str, *arguments: Any) -> Ref:
        """For a result that only another role needs. A failure surfaces in the call that takes it."""
        return self._handle.pass_on.remote(method, *arguments)

    def _submit(self, method: str, results: int, arguments: tuple[Any, ...]) -> list[Ref]:
        if results not in self._methods:
            self._methods[results] = self._handle.work.options(num_returns=results)
        refs = self._methods[results].remote(method, results, *arguments)
        return [refs] if results == 1 else refs


class Crew:
    def __init__(self, job: Job, surroundings: Surroundings) -> None:
        self._job, self._surroundings = cloudpickle.dumps(job), surroundings
        self._calls: dict[Ref, tuple[Worker, str, Callable[[Any], object]]] = {}
        self.workers: list[Worker] = []

    def hire(self, build: Callable[[Job, int], Any], index: int | None = None) -> Worker:
        """`build`'s name is the role's, in the dashboard too."""
        role = build.__name__
        name = role if index is None else f"{role}-{index}"
        # Roles ask for no CPUs: the pacer shares them out, and whole ones would hang a small machine.
        handle: Any = (
            ray.remote(type(role.title(), (_Host,), {}))
            .options(name=name, num_cpus=0, enable_task_events=False)
            .remote()
        )
        worker = Worker(self, role, name, handle)
        started = handle.start.remote(build, self._surroundings, self._job, index or 0)
        self.expect(started, worker, "start", lambda process: setattr(worker, "process", process))
        self.workers.append(worker)
        return worker

    def expect(self, ref: Ref, worker: Worker, method: str, then: Callable[[Any], object]) -> None:
        worker.in_flight += 1
        self._calls[ref] = worker, method, then

    def settle(self, timeout: float) -> None:
        """Waits for a call to end, and runs its callback."""
        if not self._calls:
            time.sleep(timeout)
            return
        for ref in ray.wait(list(self._calls), timeout=timeout)[0]:
            worker, method, then = self._calls.pop(ref)
            worker.in_flight -= 1
            try:
                result, seconds = ray.get(ref)
            except RayTaskError as error:
                cause = error
                while isinstance(cause, RayTaskError):
                    cause = cause.cause  # type: ignore[assignment]
                if isinstance(cause, RaywardError):
                    raise cause from None
                raise RaywardError(f"{worker.name} failed with {type(cause).__name__}: {cause}") from error
            except RayError as error:
                raise RaywardError(f"{worker.name} died ({type(error).__name__})") from error
            worker.seconds[method] = worker.seconds.get(method, 0.0) + seconds
            then(result)

    def busy_seconds(self) -> float:
        return sum(sum(worker.seconds.values()) for worker in self.workers)
