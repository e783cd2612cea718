"""Greedy play on the actors' own copies of the environment: previews for the labellers, and the evaluation."""

import functools
import math
import threading
import time

from actors.evaluation import preview_steps
from rayward.supervisor.agent_flow import AgentFlow
from rayward.supervisor.checkpointer import POLL_SECONDS
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters
from rayward.supervisor.workers import Ref, Worker, WorkerGroup
from rayward_core.experience import Episode
from rayward_core.preferences import Clip

PREVIEW_SECONDS = 15
STEPS_PER_PREVIEWED_STEP = 10
"""A preview takes a copy of the environment from training, and cuts its episode off."""


class Showing:
    def __init__(
        self, job: Job, group: WorkerGroup, counters: Counters, agent: AgentFlow, stop: threading.Event
    ) -> None:
        self._job, self._group, self._counters, self._agent, self._stop = job, group, counters, agent, stop
        self._previewed: tuple[float, float, Ref] = (-math.inf, -math.inf, None)
        self.preview: tuple[int, Clip] | None = None
        """This is the agent's latest behaviour for labellers to watch, with the step that it is from."""

    def keep_up(self) -> bool:
        """Starts a preview if one is due, and returns whether it did."""
        (when, step_then, policy), step = self._previewed, self._counters.steps
        news = self._counters.labellers and self._agent.policy is not None and self._agent.policy is not policy
        if not (news and self._job.camera) or time.monotonic() - when < PREVIEW_SECONDS:
            return False
        gap = max(STEPS_PER_PREVIEWED_STEP * preview_steps(self._job.camera), 2 * self._job.task.episode_limit)
        return step - step_then >= gap and self._film(self._agent.policy, step)

    def _film(self, policy: Ref, step: int) -> bool:
        actor, instance = self._agent.first_player()
        if not actor or actor.in_flight:
            return False
        self._previewed = time.monotonic(), step, policy

        def keep(clip: Clip | None) -> None:
            self.preview = (step, clip) if clip else self.preview

        actor.call("preview", policy, instance, then=keep)
        return True

    def film_last(self, policy: Ref, step: int) -> None:
        while not (self._stop.is_set() or self._film(policy, step)):
            self._group.settle(POLL_SECONDS)
        while not self._stop.is_set() and any(map(self._agent.is_at_work, self._agent.actors)):
            self._group.settle(POLL_SECONDS)

    def evaluate(self, policy: Ref) -> list[Episode] | None:
        """A stop request cuts it short, and then there are no episodes."""
        config = self._job.config
        seeds = [config.seed("evaluation", index) for index in range(config.run.eval_episodes)]
        parts = min(len(seeds), max(1, sum(bool(actor.process) for actor in self._agent.sharing())))
        waiting, episodes = [seeds[part::parts] for part in range(parts)], list[Episode]()

        def play(actor: Worker, instances: range, share: list[int], played: list[Episode] | None = None) -> None:
            if played is not None:
                episodes.extend(played)
            elif not self._stop.is_set():
                go_on = functools.partial(play, actor, instances, share)
                actor.call("evaluate", policy, share, instances, then=go_on, lost=lambda: waiting.append(share))

        players: dict[Worker, range] = {}
        while len(episodes) < len(seeds):
            if self._stop.is_set():
                return None
            # Sharing the copies out anew would close some in the middle of their episodes.
            players = players or self._agent.players()
            for actor, instances in players.items():
                if waiting and not actor.in_flight:
                    play(actor, instances, waiting.pop())
            self._group.settle(POLL_SECONDS)
        return episodes
