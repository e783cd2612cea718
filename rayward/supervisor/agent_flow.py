"""Experience from actors to shards to the learner, and policy weights back."""

import functools
from collections import deque
from collections.abc import Callable

import numpy as np

from actors.actor import ActorReport, Assignment
from actors.lane import Episode
from learner.reports import LearnerReport
from rayward.supervisor import roles
from rayward.supervisor.crew import Crew, Ref, Worker
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from replay_server.routing import choose_shard
from replay_server.shard import ShardReport

BATCHES_IN_FLIGHT = 2
"""One that the learner works on, and one on its way."""
BATCH_BYTES = 16 << 20
UPDATES_PER_CALL = 20
CHUNKS_WAITING_PER_SHARD = 4
RECENT_EPISODES = 20


class Replay:
    """The shards, and the latest report of each."""

    def __init__(self, crew: Crew, count: int) -> None:
        self.shards = [crew.hire(roles.shard, index) for index in range(count)]
        self.reports = [ShardReport()] * count

    @property
    def reward_versions(self) -> dict[int, int]:
        """The oldest reward model in each shard that holds anything."""
        return {index: report.oldest_reward_version for index, report in enumerate(self.reports) if report.transitions}

    def update(self, index: int, method: str, *arguments: object, then: Callable[[], None] | None = None) -> None:
        """Calls a method that changes a shard."""

        def reported(report: ShardReport) -> None:
            self.reports[index] = report
            if then:
                then()

        self.shards[index].call(method, *arguments, then=reported)


class AgentFlow:
    def __init__(self, job: Job, crew: Crew, counters: Counters) -> None:
        self._job, self._config, self._counters = job, job.config, counters
        self._rng = np.random.default_rng(job.seed("routing"))
        self.learner = crew.hire(roles.learner)
        self.actors = [crew.hire(roles.actor, index) for index in range(job.config.actors.count)]
        self.replay = Replay(crew, job.config.replay.shards)
        self.policy: Ref = None
        self.report = LearnerReport()
        self.episodes: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self._chunks = 0

    def collect(self, grants: Grants, segments: int, reward: Ref, offer: Callable[[Ref, int], None] | None) -> bool:
        """Gives a chunk to an idle actor, if the pacer allows it and the shards keep up."""
        actor = next((actor for actor in self.actors if not actor.in_flight), None)
        backlog = max(shard.in_flight for shard in self.replay.shards)
        if not (actor and grants.steps) or backlog >= CHUNKS_WAITING_PER_SHARD:
            return False
        assignment = Assignment(grants.steps, self._counters.steps_granted, segments)
        self._counters.steps_granted += grants.steps
        actor.call("collect", assignment, self.policy, reward, kept=2, then=functools.partial(self._collected, offer))
        return True

    def _collected(
        self, offer: Callable[[Ref, int], None] | None, report: ActorReport, chunk: Ref, candidates: Ref
    ) -> None:
        def stored() -> None:
            self._counters.steps += report.steps

        self.episodes.extend(report.episodes)
        self.replay.update(self._chunks % len(self.replay.shards), "add", chunk, then=stored)
        self._chunks += 1
        if report.candidates and offer:
            offer(candidates, report.candidates)

    def learn(self, grants: Grants) -> bool:
        counters, size = self._counters, self._config.learner.batch_size
        if not grants.samples or self.learner.in_flight >= BATCHES_IN_FLIGHT:
            return False
        if counters.learning_from is None:
            counters.learning_from = counters.steps
        rows = min(grants.samples, self._most_rows() // size * size or size)
        counters.samples_granted += rows
        index, mean_priority = choose_shard(self.replay.reports, self._rng)
        batch = self.replay.shards[index].send("sample", rows, mean_priority)

        def learned(report: LearnerReport, errors: Ref, policy: Ref) -> None:
            counters.samples += rows
            self.report, self.policy = report, policy
            if self._config.replay.priority_exponent:
                self.replay.update(index, "reprioritise", errors)

        self.learner.call("learn", batch, counters.steps / self._config.run.steps, kept=2, then=learned)
        return True

    def _most_rows(self) -> int:
        """Enough to make a call's own cost small, by either measure, but no more than one chunk earns."""
        config, spec = self._config, self._job.task.spec
        earned = config.actors.envs * config.actors.chunk_steps * config.pacer.samples_per_insert
        by_bytes = BATCH_BYTES / (2 * spec.stack * spec.frame_bytes + 32)
        return int(min(earned, max(by_bytes, UPDATES_PER_CALL * config.learner.batch_size)))

    def evaluate(self, episodes: list[Episode]) -> list[Worker]:
        """Shares the final evaluation among the actors, who fill `episodes`."""
        seeds = [self._job.seed("evaluation", index) for index in range(self._config.run.eval_episodes)]
        actors = self.actors[: len(seeds)]
        for index, actor in enumerate(actors):
            actor.call("evaluate", self.policy, seeds[index :: len(actors)], then=episodes.extend)
        return actors
