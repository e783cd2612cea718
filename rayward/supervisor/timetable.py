"""What makes a run reproducible: replies are taken in an order that the settings decide, and the clock doesn't.

Each role does its calls in the order that they were made, and the pacer is a pure function, so the order of the
replies is all that differs between two runs. Here each call is given the time at which it would end by a rough
estimate, and replies are taken by those times. The roles still work at once, and a poor estimate costs only waiting.
"""

from collections import defaultdict
from collections.abc import Mapping

from rayward.supervisor import sizes
from rayward.supervisor.job import Job
from rayward.supervisor.workers import Call, Ref, Worker

CALL_SECONDS = 1e-3


class Timetable:
    def __init__(self, job: Job) -> None:
        self._per_unit, self._now = sizes.seconds_per_unit(job.config, job.task.spec), 0.0
        self._free_at: defaultdict[Worker, float] = defaultdict(float)
        self._ends: dict[Ref, float] = {}
        self.charged_seconds: defaultdict[tuple[str, str], float] = defaultdict(float)

    def _seconds(self, call: Call) -> float:
        return CALL_SECONDS + call.size * self._per_unit.get(call.method, 0)

    def book(self, ref: Ref, call: Call, others: Mapping[Ref, Call]) -> None:
        """A call starts once its worker is free, and those of the `others` whose results it takes have ended."""
        taken = set(map(id, call.takes))
        waits = [self._ends[key] for key, other in others.items() if not taken.isdisjoint(map(id, other.gives))]
        end = max(self._now, self._free_at[call.worker], *waits) + self._seconds(call)
        self._ends[ref] = self._free_at[call.worker] = end

    def awaited(self, calls: Mapping[Ref, Call]) -> list[Ref]:
        """Those that may end now: any that is aside, and of the rest the one that is due first."""
        timed = [ref for ref, call in calls.items() if not call.aside]
        return [ref for ref, call in calls.items() if call.aside] + sorted(timed, key=self._ends.__getitem__)[:1]

    def close(self, ref: Ref, call: Call) -> None:
        self._now = self._ends.pop(ref)
        self.charged_seconds[call.worker.role, call.method] += self._seconds(call)
