"""For DQN and SAC: experience from actors to shards to the learner, and policy weights back."""

import itertools
import math

import numpy as np

from actors.actor import ActorReport
from learner.reports import LearnerReport
from rayward.config.schema import DEMONSTRATED_SHARE
from rayward.runs.checkpoints import HeadStart
from rayward.supervisor.agent_flow import AgentFlow, TeachingOrders
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants, chunk_size
from rayward.supervisor.replay import Replay
from rayward.supervisor.workers import Ref, Worker, WorkerGroup
from rayward_core.experience import Chunk
from replay_server.routing import choose_shard

BATCHES_IN_FLIGHT = 2
"""One that the learner works on, and one on its way."""
BATCH_BYTES = 16 << 20
UPDATES_PER_CALL = 20
CHUNKS_WAITING_PER_SHARD = 4
FIRST_QUESTION_COPIES = 2
"""The first chunk for a person is played on so many, so that they needn't wait until all copies have opened."""


class ReplayFlow(AgentFlow):
    def __init__(self, job: Job, group: WorkerGroup, counters: Counters, start: HeadStart) -> None:
        super().__init__(job, group, counters, start)
        self.replay = Replay(group, job.config.replay.shards, counters)
        self._rng = np.random.default_rng(job.config.seed("routing"))
        shown = start.demonstrations
        # A step whose reward or outcome is unknown can be cloned, and no more.
        self._replayable = np.flatnonzero((shown.ahead > 0) & ~np.isnan(shown.rewards)) if shown else np.array([])
        self._replayed = int(DEMONSTRATED_SHARE * job.first_step)
        self._next_shard = itertools.cycle(range(job.config.replay.shards))

    def sharing(self) -> dict[Worker, range]:
        actors = self.actors[: self._counters.actors]
        return dict(zip(actors, self._config.instances_of(len(actors)), strict=True))

    def collect(self, grants: Grants, orders: TeachingOrders) -> bool:
        """Gives a chunk to an idle actor, if the pacer allows it and the shards keep up."""
        counters, steps, updates = self._counters, grants.steps, self.report.updates
        if not steps or max(shard.in_flight for shard in self.replay.shards) >= CHUNKS_WAITING_PER_SHARD:
            return False
        actor = next((actor for actor in self.actors[: counters.actors] if not actor.in_flight), None)
        if not (actor and (instances := self.players().get(actor))):
            return False

        def settled(stored: bool) -> None:
            if stored:
                counters.steps += steps
            else:
                counters.steps_granted -= steps

        def collected(report: ActorReport, chunk: Ref, candidates: Ref) -> None:
            self.policy_lag = max(0, self.report.updates - updates)
            self.replay.update(next(self._next_shard), "add", chunk, then=settled)
            self._note(report, candidates, orders)

        if self._job.asks_people and counters.steps_granted == self._job.first_step:
            instances = instances[:FIRST_QUESTION_COPIES]
        assignment = self._assignment(steps, counters.steps_granted, orders.segments, instances)
        counters.steps_granted += steps
        actor.call(
            "collect",
            assignment,
            self.policy,
            orders.reward,
            self._demonstrated(steps),
            kept=2,
            then=collected,
            lost=lambda: settled(False),
            size=steps,
        )
        return True

    def _demonstrated(self, played: int) -> Chunk | None:
        """Some go along with every chunk, so replay always holds its share of them, whatever it evicts or loses."""
        if not (self.start.demonstrations and len(self._replayable)):
            return None
        places = self._replayed + np.arange(math.ceil(DEMONSTRATED_SHARE * played))
        self._replayed += len(places)
        return self.start.demonstrations.select(
            self._replayable[places % len(self._replayable)], self._job.task.spec.stack
        )

    def learn(self, grants: Grants) -> bool:
        counters, size = self._counters, self._config.learner.batch_size
        if not grants.samples or self.learner.in_flight >= BATCHES_IN_FLIGHT:
            return False
        counters.begin_learning()
        rows = min(grants.samples, self._most_rows() // size * size or size)
        counters.samples_granted += rows
        index, mean_priority = choose_shard(self.replay.reports, self._rng)
        shard = self.replay.shards[index]
        batch, update = shard.send("sample", rows, mean_priority), self.replay.while_unreplaced(index)

        def learned(report: LearnerReport, errors: Ref, policy: Ref) -> None:
            counters.samples += rows
            self.report, self.policy = report, policy
            if self._config.replay.priority_exponent:
                update("reprioritise", errors)

        def lost() -> None:
            counters.samples_granted -= rows
            self._group.ping(shard)

        self.learner.call("learn", batch, self.learning_rate(), kept=2, then=learned, lost=lost, size=rows)
        return True

    def _most_rows(self) -> int:
        """A batch is large enough to make a call's own cost small, but no more than one chunk earns."""
        config, spec = self._config, self._job.task.spec
        earned = chunk_size(config, self._counters) * config.pacer.samples_per_insert
        by_bytes = BATCH_BYTES / (2 * spec.stack * spec.frame_bytes + 32)
        return int(min(earned, max(by_bytes, UPDATES_PER_CALL * config.learner.batch_size)))
