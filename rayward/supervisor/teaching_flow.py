"""Segments from the actors to the sampler, questions to the desk, labels to the fitter, and rewards to replay."""

import time
from dataclasses import dataclass, field

from labeling.desk import Desk
from labeling.store.log import NotSavedError
from rayward.supervisor import roles
from rayward.supervisor.agent_flow import Brief
from rayward.supervisor.crew import Crew, Ref
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.replay import Replay
from rayward_core.preferences import Label, Pair
from rayward_core.weights import State, Weights
from reward_model.reports import FitReport

MOST_RESCORE_BYTES = 16 << 20
OFFERS_WAITING = 4
RETRY_SECONDS = 1
MOST_FILMED_AT_ONCE = 2
"""Filming takes a moment, and a person should not wait for the whole backlog."""


@dataclass(frozen=True)
class Fit:
    """The fitter once it had seen so many `changes` to the labels."""

    changes: int = 0
    report: FitReport = field(default_factory=FitReport)
    state: State = field(default_factory=dict)


class TeachingFlow:
    def __init__(self, job: Job, crew: Crew, counters: Counters, replay: Replay, desk: Desk) -> None:
        self._job, self._crew, self._counters, self._replay, self._desk = job, crew, counters, replay, desk
        self.sampler = crew.hire(roles.sampler, replaced=self._lose_pool)
        self.fitter = crew.hire(roles.fitter, replaced=self.restore_fitter)
        self.fit = Fit()
        self.weights: Weights | None = None
        self._reward: Ref = None
        self._inherited = desk.budget - job.config.labeling.labels
        self._pooled = self._being_offered = self._being_asked = 0
        self._unposted: list[Pair] = []
        self._retry_at = 0.0
        self._rescoring = False

    def _lose_pool(self) -> None:
        self._pooled = self._counters.segments = 0

    def restore_fitter(self) -> None:
        if self.fit.state:
            _, added, withdrawn = self._desk.changes_since(0, self.fit.changes)
            self.fitter.call("set_state", self.fit.state, added, withdrawn, then=self._publish)

    def _publish(self, weights: Weights) -> None:
        """The supervisor holds them, so that they outlive the fitter's node."""
        self.weights, self._reward = weights, self._crew.put(weights)

    def count(self) -> None:
        """Brings the counters up to date with what people did in the meantime."""
        counters, tally = self._counters, self._desk.tally()
        counters.answered = tally.answered - self._inherited
        counters.asked = counters.answered + tally.open + self._being_asked
        counters.decisive, counters.labellers = tally.decisive, tally.labellers
        counters.fresh_segments = self._pooled + self._being_offered
        counters.unfitted = tally.changes - self.fit.changes
        versions = self._replay.reward_versions.values()
        counters.replay_scored = min(versions, default=self.fit.report.version) > 0
        counters.replay_stale = any(version < self.fit.report.version for version in versions)
        counters.fitting_seconds = self._crew.processor_seconds["fitter", "fit"]
        counters.rescoring_seconds = self._crew.processor_seconds["fitter", "score"]

    def brief(self, grants: Grants) -> Brief:
        return Brief(self._reward, self._segments_wanted(grants), self._offer)

    def _segments_wanted(self, grants: Grants) -> int:
        """All that a chunk holds, unless each one has to be filmed as it happens."""
        if self._counters.asked >= self._job.config.labeling.labels or self.sampler.in_flight >= OFFERS_WAITING:
            return 0
        return grants.segments if self._job.camera and self._job.camera.costly_poses else grants.steps

    def _offer(self, candidates: Ref, count: int) -> None:
        """They count at once, or a sampler that is still starting would look starved and send the agent on."""

        def pooled(fresh: int) -> None:
            self._being_offered -= count
            self._pooled = fresh

        def lost() -> None:
            self._being_offered -= count
            self._counters.segments -= count

        self._counters.segments += count
        self._being_offered += count
        self.sampler.call("offer", candidates, then=pooled, lost=lost)

    def ask(self, grants: Grants) -> bool:
        if self._unposted and time.monotonic() > self._retry_at:
            self._post(self._unposted, [])
        if not grants.questions or self._being_asked:
            return False
        self._being_asked = min(grants.questions, MOST_FILMED_AT_ONCE) if self._job.camera else grants.questions
        question = self._being_asked, self._counters.steps, self._reward
        self.sampler.call("ask", *question, then=self._asked, lost=lambda: setattr(self, "_being_asked", 0))
        return True

    def _asked(self, result: tuple[int, list[Pair], list[Label]]) -> None:
        self._pooled, pairs, labels = result
        self._post(pairs, labels)

    def _post(self, pairs: list[Pair], labels: list[Label]) -> None:
        try:
            self._desk.post(pairs, labels)
        except NotSavedError:
            if labels:
                raise
            # The page stays up on a full disk, to tell labellers, and the run goes on once there is room.
            self._unposted, self._retry_at = pairs, time.monotonic() + RETRY_SECONDS
        else:
            self._unposted, self._being_asked = [], 0

    def refit(self, grants: Grants) -> bool:
        """Re-scoring goes first: it has its own small budget, and frequent fits would starve it."""
        if self.fitter.in_flight or self._rescoring:
            return False
        if grants.rescore:
            self._rescore()
        elif grants.fit:
            self._fit()
        return grants.rescore or grants.fit

    def _fit(self) -> None:
        """A fit counts only with the fitter's state, which is what a replacement goes on from."""
        position, added, withdrawn = self._desk.changes_since(self.fit.changes)

        def fitted(result: tuple[FitReport, Weights]) -> None:
            def keep(state: State) -> None:
                self.fit = Fit(position, result[0], state)
                self._publish(result[1])

            self.fitter.call("get_state", then=keep)

        self.fitter.call("fit", added, withdrawn, then=fitted)

    def _rescore(self) -> None:
        replay, version = self._replay, self.fit.report.version
        index = min(replay.reward_versions, key=replay.reward_versions.__getitem__)
        shard = replay.shards[index]
        chunks, source = shard.send("stale", version, MOST_RESCORE_BYTES), shard.name

        def done(_: bool = False) -> None:
            self._rescoring = False

        def scored(rewards: object) -> None:
            # The keys mean nothing to a shard's replacement.
            if shard.name == source:
                replay.update(index, "rescore", version, rewards, then=done)
            else:
                done()

        self._rescoring = True
        self.fitter.call("score", chunks, then=scored, lost=done)
