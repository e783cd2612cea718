"""The actors and the learner, whichever way experience gets from the ones to the other."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from actors.actor import ActorReport
from actors.lane import Episode
from learner.reports import LearnerReport
from rayward.supervisor import roles
from rayward.supervisor.crew import Crew, Ref, Worker
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.replay import Replay
from rayward_core.weights import State

RECENT_EPISODES = 20
RECENT_CHUNKS = 20


class Brief(NamedTuple):
    """What the teaching wants of the actors: to score with `reward`, and to `offer` up to so many `segments`."""

    reward: Ref = None
    segments: int = 0
    offer: Callable[[Ref, int], None] | None = None


class AgentFlow(ABC):
    replay: Replay

    def __init__(self, job: Job, crew: Crew, counters: Counters) -> None:
        self._job, self._config, self._crew, self._counters = job, job.config, crew, counters
        self.learner = crew.hire(roles.learner, replaced=self.restore_learner)
        self.actors: list[Worker] = []
        self.policy: Ref = None
        self.learner_state: State = {}
        """As of the last checkpoint."""
        self.report = LearnerReport()
        self.episodes: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self.predicted_rewards: deque[float] = deque(maxlen=RECENT_CHUNKS)
        self.policy_lag = 0
        self.staff()

    @abstractmethod
    def learn(self, grants: Grants) -> bool:
        """Whether it started anything."""

    @abstractmethod
    def collect(self, grants: Grants, brief: Brief) -> bool:
        """Whether it started anything."""

    def staff(self) -> None:
        """Moves towards `counters.actors`. An actor is dismissed only once it has handed in its work."""
        while len(self.actors) < self._counters.actors:
            self.actors.append(self._crew.hire(roles.actor))
        for actor in self.actors[self._counters.actors :]:
            if not (actor.in_flight and actor.process):
                self.actors.remove(actor)
                self._crew.dismiss(actor)

    def restore_learner(self) -> None:
        self.policy = None
        if self.learner_state:
            self.learner.call("set_state", self.learner_state)
            self.report = LearnerReport(self.learner_state["updates"].item())
            self.policy = self.learner.send("weights") if self.report.updates else None

    def _note(self, report: ActorReport, candidates: Ref, brief: Brief) -> None:
        self.episodes.extend(report.episodes)
        if report.predicted_reward is not None:
            self.predicted_rewards.append(report.predicted_reward)
        if report.candidates and brief.offer:
            brief.offer(candidates, report.candidates)
