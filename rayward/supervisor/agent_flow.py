"""The actors and the learner, whichever way experience gets from the ones to the other."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from actors.actor import ActorReport
from learner.reports import LearnerReport
from rayward.supervisor import roles, schedule
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.replay import Replay
from rayward.supervisor.workers import Ref, Worker, WorkerGroup
from rayward_core.experience import Episode
from rayward_core.weights import State

RECENT_EPISODES = 20
RECENT_CHUNKS = 20
MOST_INFO_METRICS = 64


class TeachingOrders(NamedTuple):
    """What the teaching wants of the actors: to score with `reward`, and to `offer` up to so many `segments`."""

    reward: Ref = None
    segments: int = 0
    offer: Callable[[Ref, int], None] | None = None


class AgentFlow(ABC):
    replay: Replay

    def __init__(self, job: Job, group: WorkerGroup, counters: Counters) -> None:
        self._job, self._config, self._group, self._counters = job, job.config, group, counters
        self.learner = group.add(roles.learner, replaced=self.restore_learner)
        self.actors: list[Worker] = []
        self.policy: Ref = None
        self.learner_state: State = {}
        """This is the state at the last checkpoint."""
        self.report = LearnerReport()
        self.episodes: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self.predicted_rewards: deque[float] = deque(maxlen=RECENT_CHUNKS)
        self.info_keys: list[str] = []
        """These keys of the episodes' last infos become metrics."""
        self.policy_lag = 0
        self.scale()

    @abstractmethod
    def learn(self, grants: Grants) -> bool:
        """Returns whether it started anything."""

    @abstractmethod
    def collect(self, grants: Grants, orders: TeachingOrders) -> bool:
        """Returns whether it started anything."""

    def scale(self) -> None:
        """Moves towards `counters.actors`. An actor is removed only once it has handed in its work."""
        while len(self.actors) < self._counters.actors:
            self.actors.append(self._group.add(roles.actor))
        for actor in self.actors[self._counters.actors :]:
            if not (actor.in_flight and actor.process):
                self.actors.remove(actor)
                self._group.remove(actor)

    def restore_learner(self) -> None:
        self.policy = None
        if self.learner_state:
            self.learner.call("set_state", self.learner_state)
            self.report = LearnerReport(self.learner_state["updates"].item())
            self.policy = self.learner.send("weights") if self.report.updates else None

    def _learning_rate(self) -> float:
        return schedule.learning_rate(self._config, self._counters.steps, self._counters.extension)

    def _note(self, report: ActorReport, candidates: Ref, orders: TeachingOrders) -> None:
        self.episodes.extend(report.episodes)
        keys = dict.fromkeys([*self.info_keys, *(key for episode in report.episodes for key in episode.info)])
        self.info_keys = list(keys)[:MOST_INFO_METRICS]
        if report.predicted_reward is not None:
            self.predicted_rewards.append(report.predicted_reward)
        if report.candidates and orders.offer:
            orders.offer(candidates, report.candidates)
