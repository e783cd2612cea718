"""The shards, as the supervisor knows them."""

import functools
from collections.abc import Callable

from rayward.supervisor import roles
from rayward.supervisor.pacer import Counters
from rayward.supervisor.workers import WorkerGroup
from replay_server.shard import ShardReport


class Replay:
    def __init__(self, group: WorkerGroup, count: int, counters: Counters) -> None:
        self._counters = counters
        self.shards = [group.add(roles.shard, functools.partial(self._emptied, index)) for index in range(count)]
        self.reports = [ShardReport()] * count
        """This holds each shard's latest report."""

    @property
    def transitions(self) -> int:
        return sum(report.transitions for report in self.reports)

    @property
    def reward_versions(self) -> dict[int, int]:
        """The oldest reward model in each shard that holds anything."""
        return {index: report.oldest_reward_version for index, report in enumerate(self.reports) if report.transitions}

    def update(
        self, index: int, method: str, *arguments: object, then: Callable[[bool], None] = lambda done: None
    ) -> None:
        """Calls a method that changes a shard. `then` is told whether the call came through."""

        def reported(report: ShardReport) -> None:
            self.reports[index] = report
            then(True)

        self.shards[index].call(method, *arguments, then=reported, lost=lambda: then(False))

    def while_unreplaced(self, index: int) -> Callable[..., None]:
        """`update`, for a later call that carries the shard's keys, which mean nothing to its replacement."""
        name = self.shards[index].name

        def update(method: str, *arguments: object, then: Callable[[bool], None] = lambda done: None) -> None:
            if self.shards[index].name == name:
                self.update(index, method, *arguments, then=then)
            else:
                then(False)

        return update

    def _emptied(self, index: int) -> None:
        self.reports[index] = ShardReport()
        if not self.transitions:
            self._counters.refill()
