"""One training run: hands out the pacer's grants until it is finished or stopped."""

import contextlib
import threading
import time
from collections.abc import Callable

from labeling.desk import Desk
from rayward.runs import checkpoints, verdict
from rayward.runs.figures import read_history
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status, Verdict
from rayward.supervisor.agent_flow import TeachingOrders
from rayward.supervisor.checkpointer import POLL_SECONDS, Checkpointer
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants, pace
from rayward.supervisor.replay_flow import ReplayFlow
from rayward.supervisor.reporter import Reporter
from rayward.supervisor.round_flow import RoundFlow
from rayward.supervisor.showing import Showing
from rayward.supervisor.teaching_flow import TeachingFlow
from rayward.supervisor.workers import Ref, Worker, WorkerGroup
from rayward_core.errors import RaywardError
from rayward_core.preferences import Clip

CLOSING_SECONDS = 90
"""This is long enough for a step that hangs to be timed out, by default, and its copy closed."""
NEWS_SECONDS = 0.5


class Run:
    """`status`, `preview`, `disputes`, `scale` and `log_line` are for other threads."""

    def __init__(
        self, job: Job, group: WorkerGroup, folder: RunFolder, desk: Desk | None, stop: threading.Event
    ) -> None:
        self._job, self._config, self._group, self._folder, self._stop = job, job.config, group, folder, stop
        counters = self._counters = Counters(extension=job.extension)
        self.scale(job.config.actors.count)
        start = checkpoints.load_head_start(folder, job.config)
        agent = self._agent = (RoundFlow if job.config.on_policy else ReplayFlow)(job, group, counters, start)
        self._teaching = TeachingFlow(job, group, counters, agent, desk) if desk else None
        self._fixed_reward: Ref = (
            group.put(checkpoints.load(folder, "reward")[0]) if job.config.run.reward_from else None
        )
        self._checkpointer = Checkpointer(job, group, folder, counters, agent, self._teaching)
        self._checkpointer.restore()
        self._reporter = Reporter(job, group, counters, agent, self._teaching, self._checkpointer)
        self._showing = Showing(job, group, counters, agent, stop)
        self._outcome: Status = {}
        self.log_line = ""
        """This goes to the learner's log."""

    def status(self) -> Status:
        return self._reporter.status() | self._outcome

    @property
    def preview(self) -> tuple[int, Clip] | None:
        return self._showing.preview

    @property
    def disputes(self) -> dict[str, float]:
        return self._teaching.disputes if self._teaching else {}

    def scale(self, actors: int) -> None:
        self._config.check_instances(actors)
        self._group.check_room(actors)
        self._counters.actors = actors

    def train(self, watch: Callable[[int], None]) -> bool:
        """Returns whether the run came to its end. Either way it is saved. `watch` is told the steps as they rise."""
        try:
            if not self._checkpointer.finish_restoring(self._stop):
                self._outcome = {"verdict": self._verdict(self._counters.steps, is_finished=False)}
                return False
            while not self._stop.is_set():
                is_finished = self._dispatch().finished
                if is_finished and not any(worker.in_flight and worker.process for worker in self._group.workers):
                    break
                if self.log_line and self._agent.learner.process:
                    self._group.ping(self._agent.learner, self.log_line)
                    self.log_line = ""
                self._reporter.settle(POLL_SECONDS)
                watch(self._counters.steps)
                self._checkpointer.keep_up()
            return self._conclude()
        finally:
            self._close_environments()

    def _dispatch(self) -> Grants:
        counters, agent, teaching = self._counters, self._agent, self._teaching
        agent.scale()
        counters.busy_seconds = sum(self._group.charged_seconds.values())
        counters.steps_per_second = self._reporter.speed
        while True:
            if teaching:
                teaching.count()
            self._reporter.note_grants(grants := pace(self._config, counters))
            if grants.finished:
                return grants
            if grants.searching:
                counters.begin_again(self._config)
            started = agent.learn(grants) or (teaching and (teaching.ask(grants) or teaching.refit(grants)))
            orders = teaching.orders(grants) if teaching else TeachingOrders(self._fixed_reward)
            if not (started or self._showing.keep_up() or agent.collect(grants, orders)):
                return grants

    def _conclude(self) -> bool:
        """Saves the run, and unless it has been stopped, scores, films and judges the policy that it keeps."""
        progress = self._teaching.progress if self._teaching else None
        step = progress.step_to_keep() if progress else self._counters.steps
        weights = self._checkpointer.save(self._stop, progress.policies.get(step) if progress else None)
        episodes = None
        if weights is not None and not self._stop.is_set():
            episodes = self._showing.evaluate(policy := self._group.put(weights))
            if self._job.asks_people:
                self._showing.film_last(policy, step)
        if self.preview:
            with contextlib.suppress(OSError):
                checkpoints.save_preview(self._folder, *self.preview)
        self._reporter.evaluation = episodes or []
        self._outcome = {"policy_step": step, "verdict": self._verdict(step, is_finished=episodes is not None)}
        return episodes is not None

    def _verdict(self, kept_step: int, is_finished: bool) -> Verdict:
        steps, agent = self._counters.steps, self._agent
        if not is_finished:
            return verdict.verdict_of(("doubtful", f"The run was stopped at step {steps:,}, before its end."))
        if not self._config.learns_reward:
            last = [episode.visible_score for episode in self._reporter.evaluation or agent.episodes]
            return verdict.from_returns(agent.first_returns, last, self._config.has_head_start, self._best_return())
        if not self._teaching:
            return verdict.verdict_of(("doubtful", "The reward was frozen, and no teacher has judged the agent."))
        desk, fit = self._teaching.desk, self._teaching.fit.report
        answers = desk.tally().answered, desk.tally().decisive, fit.foreseen, fit.fresh
        evidence = verdict.Evidence(
            *answers, desk.matches(), steps, kept_step, *desk.agreement(), bool(agent.start.policy)
        )
        return verdict.from_teaching(evidence)

    def _best_return(self) -> float | None:
        """The first rows are left out, since they rest on an episode or two."""
        rows = read_history(self._folder.metrics)
        return max(
            (row["episode_return"] for row in rows[len(rows) // 4 :] if row["episode_return"] is not None), default=None
        )

    def _close_environments(self) -> None:
        """A run that has failed closes them too, and its first error is the one that counts."""
        self._stop.set()
        self._agent.close(actors := self._agent.actors)
        start = time.monotonic()

        def may_hold_one(actor: Worker) -> bool:
            """One that seems to be starting may have started, and its word not have been taken yet."""
            return bool(actor.in_flight) and time.monotonic() - start < (
                CLOSING_SECONDS if actor.process else NEWS_SECONDS
            )

        while any(map(may_hold_one, actors)):
            with contextlib.suppress(RaywardError):
                self._group.settle(POLL_SECONDS)
