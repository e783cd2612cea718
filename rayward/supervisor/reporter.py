"""A live run's status, from what its flows know. Other threads ask for it."""

import math
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from labeling.progress import UNTRAINED, Standing
from rayward.runs.status import Status
from rayward.supervisor import schedule
from rayward.supervisor.agent_flow import AgentFlow
from rayward.supervisor.checkpointer import Checkpointer
from rayward.supervisor.job import Job
from rayward.supervisor.load import Load
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.teaching_flow import TeachingFlow
from rayward.supervisor.workers import WorkerGroup
from rayward_core.experience import Episode, success_rate
from reward_model.reports import FitReport

SECOND_OPINIONS = (
    "Training is done, and the run ends once a second labeller has answered the pairs that wait for one. "
    "To end without that, stop it, and resume it with --labels at the number given so far."
)
ONLY_TIES = (
    'Every label so far is a tie or "can\'t tell", so there is nothing to learn from. The agent plays at random, '
    "and most of the label budget is kept until the teacher prefers something."
)


class Reporter:
    def __init__(
        self,
        job: Job,
        group: WorkerGroup,
        counters: Counters,
        agent: AgentFlow,
        teaching: TeachingFlow | None,
        checkpointer: Checkpointer,
    ) -> None:
        self._config, self._group, self._counters = job.config, group, counters
        self._agent, self._teaching, self._checkpointer = agent, teaching, checkpointer
        self._grants, self._load = Grants(), Load()
        self._learning_began: tuple[float, int] | None = None
        self._last_dispatch = time.monotonic()
        self.evaluation: list[Episode] = []

    def note_grants(self, grants: Grants) -> None:
        self._grants = grants
        if not grants.finished:
            self._last_dispatch = time.monotonic()
            if grants.learning and self._agent.learner.process and not self._learning_began:
                self._learning_began = self._last_dispatch, self._counters.steps

    def settle(self, timeout: float) -> None:
        """Waits for a call to end, and notes who was at work meanwhile."""
        agent, waiting_for = self._agent, self._grants.waiting_for
        shares = {
            "actors": sum(map(agent.is_at_work, agent.actors)) / len(agent.actors),
            "labels": waiting_for == "labels",
            "fitter": waiting_for == "the reward model",
        }
        self._group.settle(timeout)
        worked = self._group.working_seconds
        totals = {"learner": worked["learner"], "replay": worked["shard"] / max(1, len(agent.replay.shards))}
        self._load.note(shares, totals, self._counters.steps)

    @property
    def speed(self) -> float:
        """The steps a second, of late."""
        return self._load.recent()[1]

    def status(self) -> Status:
        counters, agent, workers = self._counters, self._agent, list(self._group.workers)
        fit = self._teaching.fit.report if self._teaching else FitReport()
        matches = self._teaching.desk.matches() if self._teaching else []
        episodes, standing = list(agent.episodes), Standing.of(m for m in matches if m.earlier == UNTRAINED)
        episode_steps, predicted = _mean(episode.steps for episode in episodes), _mean(list(agent.predicted_rewards))
        began, steps_before = self._learning_began or (self._last_dispatch, 0)
        seconds = self._last_dispatch - began
        bottleneck, recent_speed = self._load.recent()
        waiting_for = self._grants.waiting_for
        if self._checkpointer.is_waiting or (waiting_for and self._teaching and self._teaching.trouble):
            waiting_for = "room on the disk"
        elif self._group.lacks_nodes:
            waiting_for = "nodes"
        busy: defaultdict[str, float] = defaultdict(float)
        for (role, _), processor_seconds in list(self._group.processor_seconds.items()):
            busy[role] += processor_seconds
        return {
            "waiting_for": waiting_for,
            "bottleneck": "labels" if waiting_for == "labels" else bottleneck,
            "env_steps": counters.steps,
            "env_steps_per_second": (counters.steps - steps_before) / seconds if seconds > 0 else 0.0,
            "recent_steps_per_second": recent_speed,
            "updates": agent.report.updates,
            "samples": counters.samples,
            "actors": counters.actors,
            "restarts": self._group.restarts,
            "policy_lag": agent.policy_lag,
            "epsilon": schedule.epsilon(self._config, counters.steps, counters.extension),
            "episode_return": (score := _mean(episode.score for episode in episodes)),
            "episode_return_std": None if score is None else float(np.std([episode.score for episode in episodes])),
            "episode_visible_return": self._visible_return(episodes),
            "episode_steps": episode_steps,
            "predicted_return": predicted * episode_steps if episode_steps and predicted is not None else None,
            "eval_return": _mean(episode.score for episode in self.evaluation),
            "eval_visible_return": self._visible_return(self.evaluation),
            "success_rate": success_rate(self.evaluation or episodes),
            "metrics": self._open_metrics(episodes),
            "td_error": agent.report.td_error,
            "mean_value": agent.report.mean_value,
            "replay_transitions": agent.replay.transitions,
            "replay_fill": agent.replay.transitions / self._config.replay_in_use.capacity,
            "fresh_answers": fit.fresh,
            "foreseen_answers": fit.foreseen,
            "progress_wins": standing.wins,
            "progress_losses": standing.losses,
            "reward_accuracy": fit.accuracy,
            "reward_fresh_accuracy": fit.fresh_accuracy,
            "reward_training_loss": fit.training_loss,
            "reward_validation_loss": fit.validation_loss,
            "reward_l2": fit.l2,
            "reward_age": fit.version - min([fit.version, *agent.replay.reward_versions.values()])
            if fit.version
            else None,
            "busy_seconds": dict(busy),
            "processes": [worker.process for worker in workers if worker.process],
            "notices": [
                *[ONLY_TIES] * self._grants.searching,
                *[SECOND_OPINIONS] * bool(counters.second_opinions and counters.steps >= self._config.run.steps),
                *[f"The environment has been made again, after it raised {agent.last_failure}"] * bool(agent.failures),
                *[f"The learner is on the CPU, because {agent.report.gpu_fault}"] * bool(agent.report.gpu_fault),
                *self._group.notices(),
                *filter(None, [self._checkpointer.trouble]),
                *(self._teaching.notices() if self._teaching else ()),
            ],
        }

    def _visible_return(self, episodes: Iterable[Episode]) -> float | None:
        return _mean(episode.visible_score for episode in episodes) if self._config.env.unseen_rewards else None

    def _open_metrics(self, episodes: list[Episode]) -> dict[str, float]:
        metrics: dict[str, float | None] = {"learning_rate": self._agent.learning_rate(), **self._agent.report.metrics}
        metrics["env_failures"] = self._agent.failures or None
        if self._teaching and self._teaching.function:
            metrics["teacher_failures"] = self._teaching.function.failures
        for key in list(self._agent.info_keys):
            # Prometheus takes no other characters.
            name = re.sub(r"\W", "_", f"info_{key}", flags=re.ASCII)
            metrics[name] = _mean(episode.info[key] for episode in episodes if key in episode.info)
        return {name: value for name, value in metrics.items() if value is not None and math.isfinite(value)}


def _mean(values: Iterable[float]) -> float | None:
    """None where there is no number to give: a preference run's true reward may well be NaN."""
    numbers = list(values)
    return statistics.fmean(numbers) if numbers and all(map(math.isfinite, numbers)) else None
