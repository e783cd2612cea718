"""Keeping earlier agents, and deciding when the teacher is asked to set the agent beside one of them."""

from labeling import progress
from labeling.desk import Desk
from labeling.progress import UNTRAINED
from rayward.supervisor import schedule
from rayward.supervisor.agent_flow import AgentFlow
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters
from rayward.supervisor.workers import Worker
from rayward_core.weights import Weights

KEPT_AT = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
"""An agent is kept at each of these shares of the run."""
RESUMED_AT = 1 / 30
"""A resumed run keeps its first agent too, once there are segments of it."""
MOST_UNANSWERED = 2
RECENT_SHARE, MOST_RECENT_SHARE = 0.08, 0.3


class ProgressFlow:
    def __init__(self, job: Job, counters: Counters, agent: AgentFlow, desk: Desk, sampler: Worker) -> None:
        self._config, self._counters, self._agent, self._desk, self._sampler = (
            job.config,
            counters,
            agent,
            desk,
            sampler,
        )
        shares, left = [RESUMED_AT] * bool(job.first_step) + [*KEPT_AT], job.config.run.steps - job.first_step
        self._due = (
            [job.first_step + share * left for share in shares] if schedule.checks(job.config, job.extension) else []
        )
        self._filed: list[int] = []
        """The sampler has segments of the agents of these steps."""
        self._has_tried_untrained = False
        self.policies: dict[int, Weights] = {}

    def lose_segments(self) -> None:
        self._filed = []

    def keep_up(self, is_learning: bool) -> None:
        """Files the agent's recent segments, and keeps its policy, whenever that is due."""
        step = self._counters.steps
        if not (is_learning and self._due):
            return
        if not self._has_tried_untrained:
            self._has_tried_untrained = True
            if not self._agent.report.updates:
                self._file(UNTRAINED)
        if step >= self._due[0]:
            self._due = [due for due in self._due if due > step]
            if self._agent.report.updates and step < self._config.run.steps:
                self._agent.learner.call("weights", then=lambda weights: self._keep(step, weights))

    def _keep(self, step: int, policy: Weights) -> None:
        self.policies[step] = policy
        self._file(step)

    def recent_since(self) -> int:
        """What has been played since this step stands for the present agent. It spans an episode of each copy."""
        episode = max([0, *(episode.steps for episode in self._agent.episodes)])
        copies, step = sum(map(len, self._agent.sharing().values())), self._counters.steps
        return round(step - max(RECENT_SHARE * step, min(episode * copies, MOST_RECENT_SHARE * step)))

    def _file(self, step: int) -> None:
        self._sampler.call("file", step, self.recent_since(), then=lambda has_any: self._filed.extend([step] * has_any))

    def opponent(self, in_hand: int) -> tuple[int, int | None]:
        """Gives how many such questions are owed, and the agent for the next one, unless that has to wait.

        `in_hand` are those that have been made, and have not reached the desk.
        """
        counters, step, total = self._counters, self._counters.steps, self._config.run.steps
        pairs = [pair for pair in self._desk.checks() if pair.step > counters.extension.step]
        owed = schedule.checks_due(self._config, step, counters.extension) - len(pairs) - in_hand
        if owed <= 0 or not self._filed:
            return 0, None
        if step < total:
            return owed, min(self._filed)
        # Each answer about the last agent decides which one it meets next.
        asked, matches = sum(pair.step == total for pair in pairs) + in_hand, self._desk.matches()
        if asked - sum(match.later == total for match in matches) >= MOST_UNANSWERED:
            return owed, None
        return owed, progress.next_opponent(self._filed, progress.standings(matches, total), asked)

    def step_to_keep(self) -> int:
        """This is the last step, unless the teacher has clearly preferred an earlier agent."""
        last = self._counters.steps
        better = progress.clearly_better(progress.standings(self._desk.matches(), last))
        return better if better in self.policies else last
