"""Segments from the actors to the sampler, questions to the desk, labels to the fitter, and rewards to replay."""

import time
from dataclasses import dataclass, field
from typing import Any

from labeling.desk import Desk
from labeling.sampler import Asked
from labeling.store.log import NotSavedError
from rayward.supervisor import roles
from rayward.supervisor.agent_flow import AgentFlow, TeachingOrders
from rayward.supervisor.function_flow import FunctionFlow
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.progress_flow import ProgressFlow
from rayward.supervisor.workers import Ref, WorkerGroup
from rayward_core.preferences import Label, Pair
from rayward_core.weights import State, Weights
from reward_model.reports import FitReport

MOST_RESCORE_BYTES = 16 << 20
OFFERS_WAITING = 4
RETRY_SECONDS = 1
MOST_FILMED_AT_ONCE = 2
"""Filming takes a moment, and a person should not wait for the whole backlog, nor with none for a second pair."""


@dataclass(frozen=True)
class Fit:
    """The fitter once it had seen so many `changes` to the labels."""

    changes: int = 0
    report: FitReport = field(default_factory=FitReport)
    state: State = field(default_factory=dict)


class TeachingFlow:
    def __init__(self, job: Job, group: WorkerGroup, counters: Counters, agent: AgentFlow, desk: Desk) -> None:
        self._job, self._group, self._counters, self._replay, self.desk = job, group, counters, agent.replay, desk
        self.sampler = group.add(roles.sampler, replaced=self._lose_pool)
        self.fitter = group.add(roles.fitter, replaced=self.restore_fitter)
        self.function = FunctionFlow(job, group, self._post) if job.config.asks_function else None
        self.progress = ProgressFlow(job, counters, agent, desk)
        self.fit = Fit()
        self.disputes: dict[str, float] = {}
        """These are the labels that the reward model disputes, for the people who gave them."""
        self._fitted_at = job.first_step
        self.weights: Weights | None = None
        self._reward: Ref = None
        self._inherited = desk.budget - job.config.labeling.labels
        self._pooled = self._being_offered = self._being_asked = 0
        self._unposted: list[Pair] = []
        self._unposted_labels: list[Label] = []
        self.trouble: str | None = None
        self._retry_at = 0.0
        self._rescoring = False

    def _lose_pool(self) -> None:
        self._pooled = self._counters.segments = 0

    def restore_fitter(self) -> None:
        if self.fit.state:
            _, added, withdrawn = self.desk.changes_since(0, self.fit.changes)
            self.fitter.call("set_state", self.fit.state, added, withdrawn, then=self._publish)

    def _publish(self, weights: Weights) -> None:
        """The supervisor holds them, so that they outlive the fitter's node."""
        self.weights, self._reward = weights, self._group.put(weights)

    def count(self) -> None:
        """Brings the counters up to date with what people did in the meantime."""
        counters, tally = self._counters, self.desk.tally()
        counters.answered = tally.answered + tally.second_opinions - self._inherited
        counters.asked = counters.answered + tally.open + tally.open_twice + self._being_asked + len(self._in_hand())
        counters.second_opinions, counters.corrected = tally.second_opinions, tally.last_correction > self.fit.changes
        counters.checks_owed = self.progress.owed(self._checks_in_hand())
        counters.decisive, counters.labellers = tally.decisive, tally.labellers
        counters.fresh_segments = self._pooled + self._being_offered
        counters.unfitted = tally.changes - self.fit.changes
        versions = self._replay.reward_versions.values()
        counters.replay_scored = min(versions, default=self.fit.report.version) > 0
        counters.replay_stale = any(version < self.fit.report.version for version in versions)
        counters.fitting_seconds = self._group.charged_seconds["fitter", "fit"]
        counters.rescoring_seconds = self._group.charged_seconds["fitter", "score"]

    def _in_hand(self) -> list[Pair]:
        """These pairs have been made, and have not reached the desk."""
        return self._unposted + [question.pair for question in (self.function.questions if self.function else ())]

    def _checks_in_hand(self) -> int:
        return sum(bool(pair.agents) for pair in self._in_hand())

    def orders(self, grants: Grants) -> TeachingOrders:
        return TeachingOrders(self._reward, self._segments_wanted(grants), self._offer)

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
        self.progress.keep_up()
        if self._unposted:
            if time.monotonic() > self._retry_at:
                self._post([], [])
            return False
        if self.function and self.function.dispatch():
            return True
        if not grants.questions or self._being_asked:
            return False
        owed = self._counters.checks_owed
        opponent = self.progress.opponent(grants, self._checks_in_hand()) if owed else None
        step, count = self._counters.steps, grants.questions - owed
        if opponent is not None:
            self._being_asked = self.progress.play(
                opponent, lambda moments: self._ask_sampler("check_progress", moments, opponent, step), self._not_asked
            )
        elif count > 0:
            filmed = MOST_FILMED_AT_ONCE if self.desk.tally().open else 1
            self._being_asked = min(count, filmed) if self._job.asks_people else count
            self._ask_sampler("ask", self._being_asked, step)
        return bool(self._being_asked)

    def _ask_sampler(self, method: str, *arguments: Any) -> None:
        self.sampler.call(method, *arguments, self._reward, then=self._asked, lost=self._not_asked)

    def _not_asked(self) -> None:
        self._being_asked = 0

    def _asked(self, asked: Asked) -> None:
        self._pooled, self._being_asked = asked.fresh, 0
        self._counters.segments -= asked.blank
        if self.function:
            self.function.questions += asked.questions
        else:
            self._post(asked.pairs, asked.labels)

    def _post(self, pairs: list[Pair], labels: list[Label]) -> None:
        self._unposted, self._unposted_labels = self._unposted + pairs, self._unposted_labels + labels
        try:
            self.desk.post(self._unposted, self._unposted_labels)
        except NotSavedError as error:
            # The page stays up on a full disk, to tell labellers, and the run goes on once there is room.
            self._retry_at, self.trouble = time.monotonic() + RETRY_SECONDS, f"Labels can't be saved: {error}."
        else:
            self._unposted, self._unposted_labels, self.trouble = [], [], None

    def notices(self) -> list[str]:
        return list(filter(None, [self.trouble, self.function.trouble if self.function else None]))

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
        position, added, withdrawn = self.desk.changes_since(self.fit.changes)
        step = self._counters.steps

        def fitted(result: tuple[FitReport, Weights]) -> None:
            def keep(state: State) -> None:
                self.fit, self._fitted_at = Fit(position, result[0], state), step
                self._publish(result[1])
                if self._job.asks_people:
                    self.fitter.call("review", then=lambda disputes: setattr(self, "disputes", disputes))

            self.fitter.call("get_state", then=keep)

        self.fitter.call("fit", added, withdrawn, step - self._fitted_at, then=fitted, size=len(added) + len(withdrawn))

    def _rescore(self) -> None:
        replay, version = self._replay, self.fit.report.version
        index = min(replay.reward_versions, key=replay.reward_versions.__getitem__)
        chunks, update = replay.shards[index].send("stale", version, MOST_RESCORE_BYTES), replay.while_unreplaced(index)

        def done(_: bool = False) -> None:
            self._rescoring = False

        self._rescoring = True
        rows = min(replay.reports[index].transitions, MOST_RESCORE_BYTES / self._job.task.spec.frame_bytes)
        self.fitter.call(
            "score", chunks, then=lambda rewards: update("rescore", version, rewards, then=done), lost=done, size=rows
        )
