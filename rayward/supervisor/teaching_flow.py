"""Segments from the actors to the sampler, questions to the desk, labels to the fitter, and rewards to replay."""

import functools
import time

from labeling.desk import Desk
from labeling.store.log import NotSavedError
from rayward.supervisor import roles
from rayward.supervisor.agent_flow import Replay
from rayward.supervisor.crew import Crew, Ref
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward_core.preferences import Label, Pair
from reward_model.reports import FitReport

MOST_RESCORE_BYTES = 16 << 20
OFFERS_WAITING = 4
RETRY_SECONDS = 1
MOST_FILMED_AT_ONCE = 2
"""Filming takes a moment, and a person should not wait for the whole backlog."""


class TeachingFlow:
    def __init__(self, job: Job, crew: Crew, counters: Counters, replay: Replay, desk: Desk) -> None:
        self._job, self._counters, self._replay, self._desk = job, counters, replay, desk
        self.sampler = crew.hire(roles.sampler)
        self.fitter = crew.hire(roles.fitter)
        self.reward: Ref = None
        self.report = FitReport()
        self._inherited = desk.tally().answered
        self._pooled = self._being_offered = self._being_asked = 0
        self._unposted: list[Pair] = []
        self._retry_at = 0.0
        self._fitted_changes = 0
        self._rescoring = False

    def count(self) -> None:
        """Brings the counters up to date with what people did in the meantime."""
        counters, tally = self._counters, self._desk.tally()
        counters.answered = tally.answered - self._inherited
        counters.asked = counters.answered + tally.open + self._being_asked
        counters.decisive, counters.labellers = tally.decisive, tally.labellers
        counters.fresh_segments = self._pooled + self._being_offered
        counters.unfitted = tally.changes - self._fitted_changes
        versions = self._replay.reward_versions.values()
        counters.replay_scored = min(versions, default=0) > 0
        counters.replay_stale = any(version < self.report.version for version in versions)
        counters.fitting_seconds = self.fitter.seconds.get("fit", 0.0)
        counters.rescoring_seconds = self.fitter.seconds.get("score", 0.0)

    def segments_wanted(self, grants: Grants) -> int:
        """All that a chunk holds, unless each one has to be filmed as it happens."""
        if self._counters.asked >= self._job.config.labeling.labels or self.sampler.in_flight >= OFFERS_WAITING:
            return 0
        return grants.segments if self._job.camera and self._job.camera.costly_poses else grants.steps

    def offer(self, candidates: Ref, count: int) -> None:
        """They count at once, or a sampler that is still starting would look starved and send the agent on."""

        def pooled(fresh: int) -> None:
            self._being_offered -= count
            self._pooled = fresh

        self._counters.segments += count
        self._being_offered += count
        self.sampler.call("offer", candidates, then=pooled)

    def ask(self, grants: Grants) -> bool:
        if self._unposted and time.monotonic() > self._retry_at:
            self._post(self._unposted, [])
        if not grants.questions or self._being_asked:
            return False
        self._being_asked = min(grants.questions, MOST_FILMED_AT_ONCE) if self._job.camera else grants.questions
        self.sampler.call("ask", self._being_asked, self._counters.steps, self.reward, then=self._asked)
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
            position, added, withdrawn = self._desk.changes_since(self._fitted_changes)
            self.fitter.call("fit", added, withdrawn, kept=1, then=functools.partial(self._fitted, position))
        return grants.rescore or grants.fit

    def _fitted(self, position: int, report: FitReport, reward: Ref) -> None:
        self._fitted_changes, self.report, self.reward = position, report, reward

    def _rescore(self) -> None:
        replay, version = self._replay, self.report.version
        index = min(replay.reward_versions, key=replay.reward_versions.__getitem__)

        def stored() -> None:
            self._rescoring = False

        self._rescoring = True
        chunks = replay.shards[index].send("stale", version, MOST_RESCORE_BYTES)
        self.fitter.call(
            "score", chunks, then=lambda rewards: replay.update(index, "rescore", version, rewards, then=stored)
        )
