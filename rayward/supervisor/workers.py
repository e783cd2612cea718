"""The roles as the supervisor's flows see them, wherever they run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from rayward.runs.status import Process

Ref = Any
"""A result that stays in the object store. Passed to a call, it arrives as its value."""
Build = Callable[[Any, int], Any]
"""One of the functions in `roles`. It takes its part of the job, and the process's number."""


def nothing(*_: object) -> None:
    pass


class Call(NamedTuple):
    worker: "Worker"
    method: str
    then: Callable[[Any], object] = nothing
    lost: Callable[[], object] = nothing
    size: float = 0
    """The steps, rows or labels that it works on."""
    aside: bool = False
    """It is no part of the training, so it isn't counted as in flight, and when it ends changes nothing."""
    takes: Sequence[Any] = ()
    gives: Sequence[Ref] = ()
    """Its kept results, which another call may take before this one has ended."""


class Worker:
    """A role's place in the run. The process that holds it can change, and then `replaced` is called."""

    def __init__(self, group: "WorkerGroup", build: Build, replaced: Callable[[], None]) -> None:
        self._group, self.build, self.replaced = group, build, replaced
        self.role = self.name = build.__name__
        self.handle: Any = None
        self.process: Process | None = None
        """None until it has started."""
        self.in_flight = 0
        self.launched_at = 0.0
        self.deaths: list[float] = []

    def call(
        self,
        method: str,
        *arguments: Any,
        then: Callable[..., object] = nothing,
        lost: Callable[[], object] = nothing,
        kept: int = 0,
        size: float = 0,
        aside: bool = False,
    ) -> list[Ref]:
        """Later calls `then(first result, *refs)`: the `kept` results after the first stay in the object store.

        If the worker dies, or an argument is lost with another, `lost` is called in its place.
        """
        first, *refs = self._group.submit(self, method, 1 + kept, arguments)
        self._group.expect(
            first, Call(self, method, lambda result: then(result, *refs), lost, size, aside, arguments, refs)
        )
        return refs

    def send(self, method: str, *arguments: Any) -> Ref:
        """This is for a result that only another role needs. A failure surfaces in the call that takes it."""
        return self._group.send(self, method, arguments)


class WorkerGroup(Protocol):
    """Ray's actors are one, and the tests have one that works in their own process."""

    workers: list[Worker]
    restarts: int
    most_actors: float
    """Any more would keep another role from a node."""
    lacks_nodes: bool
    """The run can't go on until the cluster has more room."""
    processor_seconds: defaultdict[tuple[str, str], float]
    """Processor time, by role and method."""
    charged_seconds: defaultdict[tuple[str, str], float]
    """What the pacer takes that to be."""
    working_seconds: defaultdict[str, float]

    def add(self, build: Build, replaced: Callable[[], None] = nothing) -> Worker:
        """`build`'s name is the role's, in the dashboard too."""

    def remove(self, worker: Worker) -> None: ...

    def check_room(self, actors: int) -> None:
        """Refuses a number of actors that can never be placed."""

    def submit(self, worker: Worker, method: str, results: int, arguments: tuple[Any, ...]) -> list[Ref]: ...

    def send(self, worker: Worker, method: str, arguments: tuple[Any, ...]) -> Ref: ...

    def expect(self, ref: Ref, call: Call) -> None: ...

    def put(self, value: Any) -> Ref: ...

    def ping(self, worker: Worker, line: str = "") -> None:
        """Finds out if the worker lives. It prints `line`, which shows in its log in the dashboard."""

    def settle(self, timeout: float) -> None:
        """Waits for a call to end, and runs its callback."""

    def notices(self) -> list[str]: ...
