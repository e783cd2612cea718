"""The actors and the learner, whichever way experience gets from the ones to the other."""

import functools
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from actors.actor import ActorReport, Assignment
from learner.reports import LearnerReport
from rayward.runs.checkpoints import HeadStart
from rayward.runs.figures import RECENT_EPISODES
from rayward.supervisor import roles, schedule
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.replay import Replay
from rayward.supervisor.workers import Ref, Worker, WorkerGroup
from rayward_core.experience import Episode
from rayward_core.weights import State

RECENT_CHUNKS = 20
MOST_INFO_METRICS = 64


class TeachingOrders(NamedTuple):
    """What the teaching wants of the actors: to score with `reward`, and to `offer` up to so many `segments`."""

    reward: Ref = None
    segments: int = 0
    offer: Callable[[Ref, int], None] | None = None


class AgentFlow(ABC):
    replay: Replay

    def __init__(self, job: Job, group: WorkerGroup, counters: Counters, start: HeadStart) -> None:
        self.start = start
        self._job, self._config, self._group, self._counters = job, job.config, group, counters
        self.learner = group.add(roles.learner, replaced=self.restore_learner)
        self.actors: list[Worker] = []
        self.policy: Ref = None
        self.learner_state: State = {}
        """This is the state at the last checkpoint."""
        self.report = LearnerReport()
        self.episodes: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self.first_returns: list[float] = []
        self.predicted_rewards: deque[float] = deque(maxlen=RECENT_CHUNKS)
        self.info_keys: list[str] = []
        """These keys of the episodes' last infos become metrics."""
        self.policy_lag = 0
        self.failures, self.last_failure = 0, ""
        """They count the environments that were made again, and give the latest cause."""
        self._open: dict[Worker, range] = {}
        self._closing: set[Worker] = set()
        self.scale()

    @abstractmethod
    def learn(self, grants: Grants) -> bool:
        """Returns whether it started anything."""

    @abstractmethod
    def collect(self, grants: Grants, orders: TeachingOrders) -> bool:
        """Returns whether it started anything."""

    def scale(self) -> None:
        """Moves towards `counters.actors`. An actor hands in its work before it goes, unless its room is needed."""
        wanted = min(self._counters.actors, self._group.most_actors)
        while len(self.actors) < wanted:
            self.actors.append(self._group.add(roles.actor))
        if len(self.actors) > wanted:
            self._put_spare_actors_last()
            self.close(self.actors[self._counters.actors :])
        while len(self.actors) > wanted:
            if self.is_at_work(self.actors[-1]) and len(self.actors) <= self._group.most_actors:
                break
            self._open.pop(self.actors[-1], None)
            self._group.remove(self.actors.pop())

    def _put_spare_actors_last(self) -> None:
        """They go a node at a time, and first from those that have no other role, so that an autoscaler frees them."""
        nodes = {worker: worker.process["node"] for worker in self._group.workers if worker.process}
        needed, sizes = {node for worker, node in nodes.items() if worker.role != "actor"}, Counter(nodes.values())
        ranks = {node: rank for rank, node in enumerate(sorted(sizes, key=lambda n: (n not in needed, -sizes[n], n)))}
        self.actors.sort(key=lambda actor: ranks[nodes[actor]] if actor in nodes else len(ranks))

    @staticmethod
    def is_at_work(actor: Worker) -> bool:
        return bool(actor.in_flight and actor.process)

    @abstractmethod
    def sharing(self) -> dict[Worker, range]:
        """The actors that are to play, each with the numbers of its copies of the environment."""

    def players(self) -> dict[Worker, range]:
        """As `sharing`, but nobody plays until all have closed the copies that are no longer theirs."""
        sharing = self.sharing()
        self.close([actor for actor, numbers in self._open.items() if sharing.get(actor) != numbers])
        if any(self.is_at_work(actor) for actor in self._closing):
            return {}
        self._open |= sharing
        return sharing

    def first_player(self) -> tuple[Worker | None, int]:
        """An actor and one of its copies, for play outside training."""
        return next(((actor, instances[0]) for actor, instances in self.players().items() if actor.process), (None, 0))

    def close(self, actors: Iterable[Worker]) -> None:
        """Has them close their copies, once they have handed in their work."""
        for actor in actors:
            if actor in self._open and actor not in self._closing:
                self._closing.add(actor)
                closed = functools.partial(self._closed, actor)
                actor.call("close", then=closed, lost=closed)

    def _closed(self, actor: Worker, _: None = None) -> None:
        self._closing.discard(actor)
        self._open.pop(actor, None)

    def restore_learner(self) -> None:
        self.policy = None
        if self.learner_state:
            self.learner.call("set_state", self.learner_state)
        self.report = LearnerReport(self.learner_state["updates"].item() if self.learner_state else 0)
        if self.report.updates:
            self.policy = self.learner.send("weights")
        elif self._config.has_head_start:
            self.policy = self.learner.send("start_from", self._job.task.spec, *self.start)

    def learning_rate(self) -> float:
        return schedule.learning_rate(self._config, self._counters.steps, self._counters.extension)

    def _assignment(self, steps: int, first_step: int, segments: int, instances: range) -> Assignment:
        since = self._counters.extension
        return Assignment(steps, first_step - since.began, segments, instances, searches=since.has_searched)

    def _note(self, report: ActorReport, candidates: Ref, orders: TeachingOrders) -> None:
        self.episodes.extend(report.episodes)
        room = RECENT_EPISODES - len(self.first_returns)
        self.first_returns += [episode.visible_score for episode in report.episodes[:room]]
        if report.failures:
            self.failures, self.last_failure = self.failures + len(report.failures), report.failures[-1]
        keys = dict.fromkeys([*self.info_keys, *(key for episode in report.episodes for key in episode.info)])
        self.info_keys = list(keys)[:MOST_INFO_METRICS]
        if report.predicted_reward is not None:
            self.predicted_rewards.append(report.predicted_reward)
        if report.candidates and orders.offer:
            orders.offer(candidates, report.candidates)
