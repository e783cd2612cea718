"""One training run: hands out the pacer's grants until it is finished or stopped."""

import contextlib
import math
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterable

import ray

from actors.lane import Episode
from labeling.desk import Desk
from rayward import checkpoints
from rayward.run_folder import RunFolder, Status
from rayward.supervisor import schedule
from rayward.supervisor.agent_flow import AgentFlow
from rayward.supervisor.crew import Crew, Ref, fetch
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants, pace
from rayward.supervisor.teaching_flow import TeachingFlow
from rayward_core.preferences import Clip
from reward_model.reports import FitReport

POLL_SECONDS = 0.05
DEMONSTRATION_SECONDS = 15
ONLY_TIES = (
    'Every label so far is a tie or "can\'t tell", so there is nothing to learn from. The agent plays at random, '
    "and most of the label budget is kept until the teacher prefers something."
)


class Run:
    def __init__(self, job: Job, crew: Crew, folder: RunFolder, desk: Desk | None, stop: threading.Event) -> None:
        self._job, self._config, self._crew, self._folder, self._stop = job, job.config, crew, folder, stop
        self._counters, self._grants = Counters(), Grants()
        self._agent = AgentFlow(job, crew, self._counters)
        self._teaching = TeachingFlow(job, crew, self._counters, self._agent.replay, desk) if desk else None
        self._fixed_reward: Ref = None
        if source := job.config.run.reward_from:
            self._fixed_reward = ray.put(checkpoints.load(RunFolder.open(source), "reward")[0])
        self._learning_began = self._last_dispatch = time.monotonic()
        self._evaluation: list[Episode] | None = None
        self._saved_at = time.monotonic()
        self._demonstrated: tuple[float, Ref] = (-math.inf, None)
        self.demonstration: tuple[int, Clip] | None = None
        """The agent's latest behaviour for labellers to watch, with the step that it is from."""

    @property
    def _reward(self) -> Ref:
        return self._teaching.reward if self._teaching else self._fixed_reward

    def train(self) -> bool:
        """Whether the run came to its end."""
        while not self._stop.is_set():
            self._dispatch()
            if self._grants.finished and not any(worker.in_flight for worker in self._crew.workers):
                return True
            self._crew.settle(POLL_SECONDS)
            if time.monotonic() - self._saved_at > self._config.run.checkpoint_seconds:
                # On a full disk the last checkpoint stands, and the one at the end must succeed.
                with contextlib.suppress(OSError):
                    self.save()
        return False

    def _dispatch(self) -> None:
        self._last_dispatch = time.monotonic()
        if self._counters.learning_from is None:
            self._learning_began = self._last_dispatch
        while True:
            if self._teaching:
                self._teaching.count()
            self._counters.busy_seconds = self._crew.busy_seconds()
            grants = self._grants = pace(self._config, self._counters)
            if grants.finished:
                break
            teaching = self._teaching
            started = self._agent.learn(grants) or (teaching and (teaching.ask(grants) or teaching.refit(grants)))
            segments, offer = (teaching.segments_wanted(grants), teaching.offer) if teaching else (0, None)
            if not (started or self._demonstrate() or self._agent.collect(grants, segments, self._reward, offer)):
                break

    def _demonstrate(self) -> bool:
        when, policy = self._demonstrated
        actor, step = self._agent.actors[-1], self._counters.steps
        news = self._counters.labellers and self._agent.policy != policy
        if not news or actor.in_flight or time.monotonic() - when < DEMONSTRATION_SECONDS:
            return False
        self._demonstrated = time.monotonic(), self._agent.policy
        actor.call("demonstrate", self._agent.policy, then=lambda clip: setattr(self, "demonstration", (step, clip)))
        return True

    def save(self) -> None:
        self._saved_at = time.monotonic()
        if self._agent.policy:
            checkpoints.save(self._folder, "policy", fetch(self._agent.policy), self._job.task.spec)
        if self._reward:
            checkpoints.save(self._folder, "reward", fetch(self._reward), self._job.task.spec)

    def evaluate(self) -> bool:
        """Whether it came to its end; a stop request cuts it short, and then there is no score."""
        if not self._agent.policy:
            self._agent.learner.call("weights", then=lambda weights: setattr(self._agent, "policy", ray.put(weights)))
            while self._agent.learner.in_flight:
                self._crew.settle(POLL_SECONDS)
        self.save()
        episodes: list[Episode] = []
        actors = self._agent.evaluate(episodes)
        while any(actor.in_flight for actor in actors) and not self._stop.is_set():
            self._crew.settle(POLL_SECONDS)
        if len(episodes) == self._config.run.eval_episodes:
            self._evaluation = episodes
        return self._evaluation is not None

    def status(self) -> Status:
        """Safe to call from another thread."""
        counters, agent = self._counters, self._agent
        fit = self._teaching.report if self._teaching else FitReport()
        episodes = list(agent.episodes)
        learning_seconds = self._last_dispatch - self._learning_began
        speed = (counters.steps - (counters.learning_from or 0)) / learning_seconds if learning_seconds > 0 else 0.0
        versions = agent.replay.reward_versions.values()
        busy: Counter[str] = Counter()
        for worker in self._crew.workers:
            busy.update({worker.role: sum(list(worker.seconds.values()))})
        return {
            "waiting_for": self._grants.waiting_for,
            "env_steps": counters.steps,
            "env_steps_per_second": speed,
            "updates": agent.report.updates,
            "samples": counters.samples,
            "episode_return": _mean(episode.score for episode in episodes),
            "episode_steps": _mean(episode.steps for episode in episodes),
            "eval_return": _mean(episode.score for episode in self._evaluation or ()),
            "td_error": agent.report.td_error,
            "mean_value": agent.report.mean_value,
            "replay_transitions": sum(report.transitions for report in agent.replay.reports),
            "reward_accuracy": fit.accuracy,
            "reward_training_loss": fit.training_loss,
            "reward_validation_loss": fit.validation_loss,
            "reward_l2": fit.l2,
            "reward_age": fit.version - min(versions, default=0) if fit.version else None,
            "busy_seconds": dict(busy),
            "processes": [{"role": worker.role, **worker.process} for worker in self._crew.workers if worker.process],
            "notices": [*self._job.notices, *self._tie_notice()],
        }

    def _tie_notice(self) -> list[str]:
        counters, config = self._counters, self._config
        enough = schedule.labels_due_while_tied(config, schedule.warmup_steps(config))
        return [ONLY_TIES] if self._teaching and not counters.decisive and counters.answered >= enough else []


def _mean(values: Iterable[float]) -> float | None:
    """None where there is no number to give: a preference run's true reward may well be NaN."""
    numbers = list(values)
    return statistics.fmean(numbers) if numbers and all(map(math.isfinite, numbers)) else None
