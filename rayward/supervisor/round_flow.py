"""For on-policy algorithms: rounds of a fixed size under one policy and one reward model, straight to the learner."""

from learner.reports import LearnerReport
from rayward.runs.checkpoints import HeadStart
from rayward.supervisor.agent_flow import AgentFlow, TeachingOrders
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.replay import Replay
from rayward.supervisor.workers import Ref, Worker, WorkerGroup


class RoundFlow(AgentFlow):
    def __init__(self, job: Job, group: WorkerGroup, counters: Counters, start: HeadStart) -> None:
        super().__init__(job, group, counters, start)
        self.replay = Replay(group, 0, counters)

    def learn(self, grants: Grants) -> bool:
        """`collect` hands the learner its work."""
        return False

    def collect(self, grants: Grants, orders: TeachingOrders) -> bool:
        counters, steps = self._counters, grants.steps
        chunks = self._share_out(steps, orders) if steps else []
        if not chunks:
            return False
        counters.steps_granted += steps
        # A scrap at the run's end would make for a step of mostly noise.
        learning = grants.learning and self.policy is not None and 2 * steps >= self._config.chunk

        def done(report: LearnerReport, policy: Ref) -> None:
            counters.steps += steps
            self.policy = policy
            if learning:
                self.report = report
                counters.samples = counters.samples_granted = counters.samples + steps
            if report.has_work_left:
                self.learner.call("catch_up")

        def lost() -> None:
            counters.steps_granted -= steps

        if learning:
            counters.begin_learning()
        work = ("learn", self.learning_rate()) if learning else ("observe",)
        self.learner.call(*work, *chunks, kept=1, then=done, lost=lost, size=steps)
        return True

    def sharing(self) -> dict[Worker, range]:
        """The round's environments go to the actors that have started, as evenly as they can."""
        actors = [actor for actor in self.actors[: self._counters.actors] if actor.process]
        shares = zip(actors, self._config.instances_of(len(actors) or 1), strict=False)
        return {actor: instances for actor, instances in shares if instances}

    def _share_out(self, steps: int, orders: TeachingOrders) -> list[Ref]:
        players, chunks = self.players(), []
        envs = sum(map(len, players.values()))
        for actor, instances in players.items():
            if own := sum(steps // envs + (number < steps % envs) for number in instances):
                segments = -(-orders.segments * own // steps)
                chunk, _ = actor.call(
                    "collect",
                    self._assignment(own, self._counters.steps, segments, instances),
                    self.policy,
                    orders.reward,
                    kept=2,
                    size=own,
                    then=lambda report, _, candidates: self._note(report, candidates, orders),
                )
                chunks.append(chunk)
        return chunks
