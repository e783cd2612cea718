"""One training run: hands out the pacer's grants until it is finished or stopped."""

import contextlib
import functools
import math
import re
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from actors.evaluation import preview_steps
from labeling.desk import Desk
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status
from rayward.supervisor import schedule
from rayward.supervisor.agent_flow import TeachingOrders
from rayward.supervisor.checkpointer import POLL_SECONDS, Checkpointer
from rayward.supervisor.job import Job
from rayward.supervisor.load import Load
from rayward.supervisor.pacer import Counters, Grants, pace
from rayward.supervisor.replay_flow import ReplayFlow
from rayward.supervisor.round_flow import RoundFlow
from rayward.supervisor.teaching_flow import TeachingFlow
from rayward.supervisor.workers import Ref, Worker, WorkerGroup
from rayward_core.errors import RaywardError
from rayward_core.experience import Episode, success_rate
from rayward_core.preferences import Clip
from rayward_core.weights import Weights
from reward_model.reports import FitReport

CLOSING_SECONDS = 30
PREVIEW_SECONDS = 15
STEPS_PER_PREVIEWED_STEP = 10
"""A preview takes a copy of the environment from training, and cuts its episode off."""
ONLY_TIES = (
    'Every label so far is a tie or "can\'t tell", so there is nothing to learn from. The agent plays at random, '
    "and most of the label budget is kept until the teacher prefers something."
)


class Run:
    """`status`, `scale` and `log_line` are for other threads."""

    def __init__(
        self, job: Job, group: WorkerGroup, folder: RunFolder, desk: Desk | None, stop: threading.Event
    ) -> None:
        self._job, self._config, self._group, self._stop = job, job.config, group, stop
        self._counters, self._grants, self._load = Counters(extension=job.extension), Grants(), Load()
        self.scale(job.config.actors.count)
        self._agent = (RoundFlow if job.config.on_policy else ReplayFlow)(job, group, self._counters)
        self._teaching = TeachingFlow(job, group, self._counters, self._agent.replay, desk) if desk else None
        self._fixed_reward: Ref = (
            group.put(checkpoints.load(folder, "reward")[0]) if job.config.run.reward_from else None
        )
        self._checkpointer = Checkpointer(job, group, folder, self._counters, self._agent, self._teaching)
        self._checkpointer.restore()
        self._learning_began: tuple[float, int] | None = None
        self._last_dispatch = time.monotonic()
        self._evaluation: list[Episode] | None = None
        self._previewed: tuple[float, float, Ref] = (-math.inf, -math.inf, None)
        self.preview: tuple[int, Clip] | None = None
        """The agent's latest behaviour for labellers to watch, with the step that it is from."""
        self.log_line = ""
        """This goes to the learner's log."""

    def scale(self, actors: int) -> None:
        self._config.check_instances(actors)
        self._group.check_room(actors)
        self._counters.actors = actors

    def train(self, watch: Callable[[int], None]) -> bool:
        """Returns whether the run came to its end. Either way it is saved. `watch` is told the steps as they rise."""
        try:
            return self._train(watch)
        finally:
            self._close_environments()

    def _close_environments(self) -> None:
        """A run that has failed closes them too, and its first error is the one that counts."""
        self._agent.close(self._agent.actors)
        deadline = time.monotonic() + max(CLOSING_SECONDS, self._config.env.step_timeout)
        while any(map(self._agent.is_at_work, self._agent.actors)) and time.monotonic() < deadline:
            with contextlib.suppress(RaywardError):
                self._group.settle(POLL_SECONDS)

    def _train(self, watch: Callable[[int], None]) -> bool:
        while not self._stop.is_set():
            self._dispatch()
            if self._grants.finished and not any(worker.in_flight and worker.process for worker in self._group.workers):
                break
            self._settle()
            watch(self._counters.steps)
            self._checkpointer.keep_up()
        policy = self._checkpointer.save(self._stop)
        return policy is not None and not self._stop.is_set() and self._evaluate(policy)

    def _dispatch(self) -> None:
        counters, agent, teaching = self._counters, self._agent, self._teaching
        self._last_dispatch = time.monotonic()
        agent.scale()
        counters.busy_seconds = sum(self._group.charged_seconds.values())
        while True:
            if teaching:
                teaching.count()
            grants = self._grants = pace(self._config, counters)
            if grants.finished:
                break
            if grants.learning and not self._learning_began:
                self._learning_began = self._last_dispatch, counters.steps
            started = agent.learn(grants) or (teaching and (teaching.ask(grants) or teaching.refit(grants)))
            orders = teaching.orders(grants) if teaching else TeachingOrders(self._fixed_reward)
            if not (started or self._preview() or agent.collect(grants, orders)):
                break

    def _settle(self) -> None:
        group, agent, waiting_for = self._group, self._agent, self._grants.waiting_for
        if self.log_line and agent.learner.process:
            group.ping(agent.learner, self.log_line)
            self.log_line = ""
        shares = {
            "actors": sum(bool(actor.in_flight and actor.process) for actor in agent.actors) / len(agent.actors),
            "labels": waiting_for == "labels",
            "fitter": waiting_for == "the reward model",
        }
        group.settle(POLL_SECONDS)
        worked = group.working_seconds
        totals = {"learner": worked["learner"], "replay": worked["shard"] / max(1, len(agent.replay.shards))}
        self._load.note(shares, totals, self._counters.steps)

    def _preview(self) -> bool:
        (when, step_then, policy), step = self._previewed, self._counters.steps
        news = self._counters.labellers and self._agent.policy is not None and self._agent.policy is not policy
        if not (news and self._job.camera) or time.monotonic() - when < PREVIEW_SECONDS:
            return False
        actor, instances = next(iter(self._agent.players().items()), (None, range(0)))
        gap = max(STEPS_PER_PREVIEWED_STEP * preview_steps(self._job.camera), 2 * self._job.task.episode_limit)
        if not actor or actor.in_flight or step - step_then < gap:
            return False
        self._previewed = time.monotonic(), step, self._agent.policy

        def keep(clip: Clip | None) -> None:
            self.preview = (step, clip) if clip else self.preview

        actor.call("preview", self._agent.policy, instances[0], then=keep)
        return True

    def _evaluate(self, weights: Weights) -> bool:
        """Returns whether it came to its end; a stop request cuts it short, and then there is no score."""
        seeds = [self._config.seed("evaluation", index) for index in range(self._config.run.eval_episodes)]
        parts = min(len(seeds), max(1, sum(bool(actor.process) for actor in self._agent.sharing())))
        waiting, policy = [seeds[part::parts] for part in range(parts)], self._group.put(weights)
        episodes: list[Episode] = []

        def play(actor: Worker, instances: range, share: list[int], played: list[Episode] | None = None) -> None:
            if played is not None:
                episodes.extend(played)
            elif not self._stop.is_set():
                go_on = functools.partial(play, actor, instances, share)
                actor.call("evaluate", policy, share, instances, then=go_on, lost=lambda: waiting.append(share))

        players: dict[Worker, range] = {}
        while len(episodes) < len(seeds):
            if self._stop.is_set():
                return False
            # Sharing the copies out anew would close some in the middle of their episodes.
            players = players or self._agent.players()
            for actor, instances in players.items():
                if waiting and not actor.in_flight:
                    play(actor, instances, waiting.pop())
            self._group.settle(POLL_SECONDS)
        self._evaluation = episodes
        return True

    def status(self) -> Status:
        counters, agent, workers = self._counters, self._agent, list(self._group.workers)
        fit = self._teaching.fit.report if self._teaching else FitReport()
        episodes = list(agent.episodes)
        episode_steps, predicted = _mean(episode.steps for episode in episodes), _mean(list(agent.predicted_rewards))
        began, steps_before = self._learning_began or (self._last_dispatch, 0)
        seconds = self._last_dispatch - began
        bottleneck, recent_speed = self._load.recent()
        waiting_for = self._grants.waiting_for
        if self._checkpointer.is_waiting or (waiting_for and self._teaching and self._teaching.trouble):
            waiting_for = "room on the disk"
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
            "epsilon": schedule.epsilon(self._config, counters.steps),
            "episode_return": _mean(episode.score for episode in episodes),
            "episode_steps": episode_steps,
            "predicted_return": predicted * episode_steps if episode_steps and predicted is not None else None,
            "eval_return": _mean(episode.score for episode in self._evaluation or ()),
            "eval_visible_return": _mean(episode.score - episode.unseen for episode in self._evaluation or ())
            if self._config.env.unseen_rewards
            else None,
            "success_rate": success_rate(self._evaluation or episodes),
            "metrics": self._open_metrics(episodes),
            "td_error": agent.report.td_error,
            "mean_value": agent.report.mean_value,
            "replay_transitions": agent.replay.transitions,
            "replay_fill": agent.replay.transitions / self._config.replay_in_use.capacity,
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
                *self._tie_notice(),
                *[f"The environment has been made again, after it raised {agent.last_failure}"] * bool(agent.failures),
                *self._group.notices(),
                *filter(None, [self._checkpointer.trouble]),
                *(self._teaching.notices() if self._teaching else ()),
            ],
        }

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

    def _tie_notice(self) -> list[str]:
        counters, config = self._counters, self._config
        enough = schedule.labels_due_while_tied(config, schedule.warmup_steps(config), counters.extension)
        return [ONLY_TIES] if self._teaching and not counters.decisive and counters.answered >= enough else []


def _mean(values: Iterable[float]) -> float | None:
    """None where there is no number to give: a preference run's true reward may well be NaN."""
    numbers = list(values)
    return statistics.fmean(numbers) if numbers and all(map(math.isfinite, numbers)) else None
