"""The edge with Ray: a worker is a Ray actor, a call ends in a callback, and the dead are replaced."""

import functools
import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import cloudpickle
import ray
from ray.exceptions import ObjectLostError, RayError, RayTaskError

from rayward.supervisor import roles
from rayward.supervisor.host import Host, RoleError
from rayward.supervisor.job import Job
from rayward.supervisor.placement import Placement
from rayward.supervisor.surroundings import Surroundings
from rayward.supervisor.timetable import Timetable
from rayward.supervisor.workers import Build, Call, Ref, Worker, nothing
from rayward_core.errors import RaywardError

ROLL_CALL_SECONDS = 2
SLOW_START_SECONDS = 30
MOST_DEATHS = 5
"""So many deaths of one worker within `DEATHS_SECONDS` end the run."""
DEATHS_SECONDS = 600


class RayWorkers:
    def __init__(self, job: Job, surroundings: Surroundings, placement: Placement) -> None:
        self._surroundings, self._placement = surroundings, placement
        self._packed = functools.cache(lambda build: cloudpickle.dumps(roles.part_of(job, build)))
        self._calls: dict[Ref, Call] = {}
        self._methods: defaultdict[Worker, dict[int, Any]] = defaultdict(dict)
        self._launched: Counter[str] = Counter()
        self._roll_called_at = time.monotonic()
        self.workers: list[Worker] = []
        self.restarts = 0
        self.most_actors = max(1, placement.room_for_actors())
        self.lacks_nodes = False
        self._unplaced: list[Worker] = []
        self.processor_seconds: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._timetable = Timetable(job) if job.config.run.reproducible else None
        self.charged_seconds = self._timetable.charged_seconds if self._timetable else self.processor_seconds
        self.working_seconds: defaultdict[str, float] = defaultdict(float)

    def add(self, build: Build, replaced: Callable[[], None] = nothing) -> Worker:
        worker = Worker(self, build, replaced)
        worker.launched_at = time.monotonic()
        if worker.role not in self._placement.later_roles:
            self._launch(worker)
        self.workers.append(worker)
        return worker

    def _handle_of(self, worker: Worker) -> Any:
        """A later role is launched by its first call, which at the latest is the first roll call."""
        if worker.handle is None:
            self._launch(worker)
        return worker.handle

    def _launch(self, worker: Worker) -> None:
        number = self._launched[worker.role]
        self._launched[worker.role] += 1
        worker.name, worker.process, worker.launched_at = f"{worker.role}-{number}", None, time.monotonic()
        worker.handle = (
            ray.remote(type(worker.role.title(), (Host,), {}))
            .options(name=worker.name, enable_task_events=False, **self._placement.assign(worker.role, worker.name))
            .remote()
        )
        job = self._packed(worker.build)
        started = worker.handle.start.remote(worker.build, self._surroundings, job, worker.name, number)
        self.expect(started, Call(worker, "start", lambda process: setattr(worker, "process", process)))

    def remove(self, worker: Worker) -> None:
        self.workers.remove(worker)
        self._end(worker)

    def _end(self, worker: Worker) -> None:
        ray.kill(worker.handle)
        self._placement.release(worker.name)
        self._methods.pop(worker, None)
        calls = [self._calls.pop(ref) for ref, call in list(self._calls.items()) if call.worker is worker]
        worker.in_flight = 0
        for call in calls:
            call.lost()

    def _replace(self, worker: Worker, cause: str, error: RayError) -> None:
        self._placement.check_alive()
        now = time.monotonic()
        print(f"{worker.name} died: {error}", file=sys.stderr, flush=True)
        worker.deaths = [*(death for death in worker.deaths if now - death < DEATHS_SECONDS), now]
        if len(worker.deaths) >= MOST_DEATHS:
            raise RaywardError(f"the {worker.role} died {MOST_DEATHS} times: {cause}") from error
        self.restarts += 1
        self._restart(worker)

    def _restart(self, worker: Worker) -> None:
        self._end(worker)
        self._launch(worker)
        worker.replaced()

    def check_room(self, actors: int) -> None:
        self._placement.check(actors)

    @property
    def are_starting(self) -> bool:
        """Some role is on its way, and none is late."""
        return not (self._late_roles() or all(worker.process for worker in list(self.workers)))

    def _late_roles(self) -> set[str]:
        late = time.monotonic() - SLOW_START_SECONDS
        return {worker.role for worker in list(self.workers) if not worker.process and worker.launched_at < late}

    def notices(self) -> list[str]:
        slow, unplaced = self._late_roles(), Counter(worker.role for worker in self._unplaced)
        if unplaced:
            wanted = ", ".join(f"{count} {role}{'s' * (count > 1)}" for role, count in unplaced.items())
            return [f"Waiting for nodes with room for {wanted}. If none come, `ray status` says what is asked for."]
        return [f"Still starting: {', '.join(sorted(slow))}."] if slow else []

    def put(self, value: Any) -> Ref:
        return ray.put(value)

    def submit(self, worker: Worker, method: str, results: int, arguments: tuple[Any, ...]) -> list[Ref]:
        methods = self._methods[worker]
        if results not in methods:
            methods[results] = self._handle_of(worker).work.options(num_returns=results)
        refs = methods[results].remote(method, results, *arguments)
        return [refs] if results == 1 else refs

    def send(self, worker: Worker, method: str, arguments: tuple[Any, ...]) -> Ref:
        return self._handle_of(worker).pass_on.remote(method, *arguments)

    def expect(self, ref: Ref, call: Call) -> None:
        call.worker.in_flight += not call.aside
        if self._timetable and not call.aside:
            self._timetable.book(ref, call, self._calls)
        self._calls[ref] = call

    def ping(self, worker: Worker, line: str = "") -> None:
        self.expect(self._handle_of(worker).ping.remote(line), Call(worker, "ping", aside=True))

    def settle(self, timeout: float) -> None:
        if time.monotonic() - self._roll_called_at > ROLL_CALL_SECONDS:
            self._call_roll()
        if not self._calls:
            time.sleep(timeout)
        awaited = self._timetable.awaited(self._calls) if self._timetable else list(self._calls)
        for ref in ray.wait(awaited, timeout=timeout)[0]:
            self._finish(ref, self._calls.pop(ref))

    def _call_roll(self) -> None:
        self._roll_called_at = time.monotonic()
        self._placement.check_alive()
        misplaced = self._placement.misplaced()
        for worker in [worker for worker in self.workers if worker.name == misplaced]:
            self._restart(worker)
        self._count_unplaced()
        for worker in set(self.workers) - {call.worker for call in self._calls.values()}:
            self.ping(worker)

    def _count_unplaced(self) -> None:
        """A run can do with fewer actors, and not without another role, so actors get only the room that is left."""
        starting = {worker.name: worker for worker in self.workers if not worker.process}
        self._unplaced = [starting[name] for name in sorted(self._placement.unplaced(starting))]
        lacks_role = any(worker.role != "actor" for worker in self._unplaced)
        self.most_actors = max(1, self._placement.room_for_actors()) if lacks_role else math.inf
        self.lacks_nodes = lacks_role or len(self._unplaced) == sum(worker.role == "actor" for worker in self.workers)

    def _finish(self, ref: Ref, call: Call) -> None:
        worker = call.worker
        worker.in_flight -= not call.aside
        if self._timetable and not call.aside:
            self._timetable.close(ref, call)
        try:
            result, processor_seconds, working_seconds = ray.get(ref)
        except RayTaskError as error:
            cause: BaseException = error
            while isinstance(cause, RayTaskError):
                cause = cause.cause
            if isinstance(cause, RaywardError):
                raise cause from None
            call.lost()
            if isinstance(cause, RoleError):
                name, message = cause.args
                for culprit in [other for other in self.workers if other.name == name]:
                    self._replace(culprit, message, error)
            elif not isinstance(cause, RayError):
                self._replace(worker, f"{type(cause).__name__}: {cause}", error)
        except ObjectLostError:
            call.lost()
        except RayError as error:
            call.lost()
            self._replace(worker, _gist(error), error)
        else:
            self.processor_seconds[worker.role, call.method] += processor_seconds
            self.working_seconds[worker.role] += working_seconds
            call.then(result)


def _gist(error: RayError) -> str:
    """Ray opens with the actor's ids, and closes with guesses."""
    message = " ".join(str(error).split())
    return message.rpartition("The actor is dead because ")[2].partition(" There are some potential")[0][:300]
