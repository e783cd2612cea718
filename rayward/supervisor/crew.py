"""The edge with Ray: a role is a plain object in a Ray actor, a call ends in a callback, and the dead are replaced."""

import os
import socket
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
import ray
from ray.exceptions import ObjectLostError, RayError, RayTaskError

from rayward.supervisor.job import Job, Surroundings
from rayward.supervisor.placement import Placement
from rayward_core.errors import RaywardError

ROLL_CALL_SECONDS = 2
SLOW_START_SECONDS = 30
MOST_DEATHS = 5
"""Of one worker, within `DEATHS_SECONDS`."""
DEATHS_SECONDS = 600

Ref = Any
"""A result that stays in Ray's object store. Passed to a call, it arrives as its value."""
Build = Callable[[Job, int], Any]


def _nothing(*_: object) -> None:
    pass


class _Host:
    """A reply is the first result, the processor's time for it, and the time spent working since the last reply."""

    def start(self, build: Build, surroundings: Surroundings, job: bytes, number: int) -> Any:
        # The job may name the user's modules, so it is unpacked only once they can be found.
        surroundings.enter()
        self._role = build(cloudpickle.loads(job), number)
        self._worked, self._folder = 0.0, os.getcwd()
        return {"pid": os.getpid(), "node": ray.get_runtime_context().get_node_id(), "host": socket.gethostname()}, 0, 0

    def work(self, method: str, results: int, *arguments: Any) -> Any:
        start = time.process_time()
        result = self.pass_on(method, *arguments)
        times, self._worked = (time.process_time() - start, self._worked), 0.0
        return (result, *times) if results == 1 else ((result[0], *times), *result[1:])

    def pass_on(self, method: str, *arguments: Any) -> Any:
        # Where nodes share a disk, each new one deletes the job's files and unpacks them again.
        os.chdir(self._folder)
        start = time.perf_counter()
        result = getattr(self._role, method)(*arguments)
        self._worked += time.perf_counter() - start
        return result

    def answer(self, line: str) -> Any:
        if line:
            print(line, flush=True)
        return None, 0, 0


class Worker:
    """A post in the run. The process that holds it can change, and then `replaced` is called."""

    def __init__(self, crew: "Crew", build: Build, replaced: Callable[[], None]) -> None:
        self._crew, self.build, self.replaced = crew, build, replaced
        self.role = self.name = build.__name__
        self.handle: Any = None
        self.process: dict[str, Any] | None = None
        """None until it has started."""
        self.in_flight = 0
        self.launched_at = 0.0
        self.deaths: list[float] = []

    def call(
        self,
        method: str,
        *arguments: Any,
        then: Callable[..., object] = _nothing,
        lost: Callable[[], object] = _nothing,
        kept: int = 0,
    ) -> list[Ref]:
        """Later calls `then(first result, *refs)`: the `kept` results after the first stay in the object store.

        If the worker dies, or an argument is lost with another, `lost` is called in its place.
        """
        first, *refs = self._crew.submit(self, method, 1 + kept, arguments)
        self._crew.expect(first, Call(self, method, lambda result: then(result, *refs), lost))
        return refs

    def send(self, method: str, *arguments: Any) -> Ref:
        """For a result that only another role needs. A failure surfaces in the call that takes it."""
        return self.handle.pass_on.remote(method, *arguments)


class Call(NamedTuple):
    worker: Worker
    method: str | None
    """None for a roll call, which is no work."""
    then: Callable[[Any], object] = _nothing
    lost: Callable[[], object] = _nothing


class Crew:
    def __init__(self, job: Job, surroundings: Surroundings, placement: Placement) -> None:
        self._job, self._surroundings, self.placement = cloudpickle.dumps(job), surroundings, placement
        self._calls: dict[Ref, Call] = {}
        self._methods: defaultdict[Worker, dict[int, Any]] = defaultdict(dict)
        self._hired: Counter[str] = Counter()
        self._roll_called_at = time.monotonic()
        self.workers: list[Worker] = []
        self.restarts = 0
        self.processor_seconds: Counter[tuple[str, str]] = Counter()
        """By role and method."""
        self.working_seconds: Counter[str] = Counter()

    def hire(self, build: Build, replaced: Callable[[], None] = _nothing) -> Worker:
        """`build`'s name is the role's, in the dashboard too."""
        worker = Worker(self, build, replaced)
        self._launch(worker)
        self.workers.append(worker)
        return worker

    def _launch(self, worker: Worker) -> None:
        number = self._hired[worker.role]
        self._hired[worker.role] += 1
        worker.name, worker.process, worker.launched_at = f"{worker.role}-{number}", None, time.monotonic()
        worker.handle = (
            ray.remote(type(worker.role.title(), (_Host,), {}))
            .options(name=worker.name, enable_task_events=False, **self.placement.assign(worker.role, worker.name))
            .remote()
        )
        started = worker.handle.start.remote(worker.build, self._surroundings, self._job, number)
        self.expect(started, Call(worker, "start", lambda process: setattr(worker, "process", process)))

    def dismiss(self, worker: Worker) -> None:
        self.workers.remove(worker)
        self._end(worker, died=False)

    def _end(self, worker: Worker, died: bool) -> None:
        ray.kill(worker.handle)
        self.placement.release(worker.name, died)
        self._methods.pop(worker, None)
        calls = [self._calls.pop(ref) for ref, call in list(self._calls.items()) if call.worker is worker]
        worker.in_flight = 0
        for call in calls:
            call.lost()

    def _replace(self, worker: Worker, cause: str, error: RayError) -> None:
        now = time.monotonic()
        print(f"{worker.name} died: {error}", file=sys.stderr, flush=True)
        worker.deaths = [*(death for death in worker.deaths if now - death < DEATHS_SECONDS), now]
        if len(worker.deaths) >= MOST_DEATHS:
            raise RaywardError(f"the {worker.role} died {MOST_DEATHS} times: {cause}") from error
        self.restarts += 1
        self._end(worker, died=True)
        self._launch(worker)
        worker.replaced()

    def notices(self) -> list[str]:
        late = time.monotonic() - SLOW_START_SECONDS
        roles = {worker.role for worker in list(self.workers) if not worker.process and worker.launched_at < late}
        return [f"Still starting, or waiting for a free node: {', '.join(sorted(roles))}."] if roles else []

    def put(self, value: Any) -> Ref:
        return ray.put(value)

    def submit(self, worker: Worker, method: str, results: int, arguments: tuple[Any, ...]) -> list[Ref]:
        methods = self._methods[worker]
        if results not in methods:
            methods[results] = worker.handle.work.options(num_returns=results)
        refs = methods[results].remote(method, results, *arguments)
        return [refs] if results == 1 else refs

    def expect(self, ref: Ref, call: Call) -> None:
        call.worker.in_flight += call.method is not None
        self._calls[ref] = call

    def address(self, worker: Worker, line: str = "") -> None:
        """Finds out if the worker lives. It prints `line`, which shows in its log in the dashboard."""
        self.expect(worker.handle.answer.remote(line), Call(worker, None))

    def settle(self, timeout: float) -> None:
        """Waits for a call to end, and runs its callback."""
        if time.monotonic() - self._roll_called_at > ROLL_CALL_SECONDS:
            self._roll_called_at = time.monotonic()
            for worker in set(self.workers) - {call.worker for call in self._calls.values()}:
                self.address(worker)
        if not self._calls:
            time.sleep(timeout)
        for ref in ray.wait(list(self._calls), timeout=timeout)[0]:
            self._finish(ref, self._calls.pop(ref))

    def _finish(self, ref: Ref, call: Call) -> None:
        worker = call.worker
        worker.in_flight -= call.method is not None
        try:
            result, processor_seconds, working_seconds = ray.get(ref)
        except RayTaskError as error:
            cause: BaseException = error
            while isinstance(cause, RayTaskError):
                cause = cause.cause
            if isinstance(cause, RaywardError):
                raise cause from None
            call.lost()
            if not isinstance(cause, RayError):
                self._replace(worker, f"{type(cause).__name__}: {cause}", error)
        except ObjectLostError:
            call.lost()
        except RayError as error:
            call.lost()
            self._replace(worker, _gist(error), error)
        else:
            self.processor_seconds[worker.role, call.method or ""] += processor_seconds
            self.working_seconds[worker.role] += working_seconds
            call.then(result)


def _gist(error: RayError) -> str:
    """Ray opens with the actor's ids, and closes with guesses."""
    message = " ".join(str(error).split())
    return message.rpartition("The actor is dead because ")[2].partition(" There are some potential")[0][:300]
