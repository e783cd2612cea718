"""Keeping earlier agents, and having the actors play them beside the present one for the teacher to judge."""

from collections.abc import Callable

from actors.actor import Contest
from labeling import progress
from labeling.desk import Desk
from labeling.progress import UNTRAINED
from labeling.store.records import PairRecord
from rayward.supervisor import schedule
from rayward.supervisor.agent_flow import AgentFlow
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.workers import Ref
from rayward_core.weights import Weights

KEPT_AT = (0, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
"""An agent is kept at each of these shares of the run, or of what is left of it after a resume."""
MOST_UNANSWERED = 2
STEPS_SHARE = 0.1
"""The contests add about this share to the run's steps, as far as the bounds on their segments allow."""
FEWEST_SEGMENTS, OPENING_SEGMENTS, MOST_SEGMENTS = 2, 8, 40


def contest_steps(job: Job, opponent: int) -> int:
    """The opening tells an agent from random play. Of two trained ones, the quicker starter may get less far."""
    length, checks = job.config.labeling.segment_steps, schedule.checks(job.config, job.extension)
    affordable = int(STEPS_SHARE * job.config.run.steps / (2 * max(1, checks) * length))
    most = OPENING_SEGMENTS if opponent == UNTRAINED else MOST_SEGMENTS
    return length * min(most, max(FEWEST_SEGMENTS, affordable))


class ProgressFlow:
    def __init__(self, job: Job, counters: Counters, agent: AgentFlow, desk: Desk) -> None:
        self._job, self._config, self._counters, self._agent, self._desk = job, job.config, counters, agent, desk
        checks, left = schedule.checks(job.config, job.extension), job.config.run.steps - job.first_step
        self._due = [job.first_step + share * left for share in KEPT_AT] if checks else []
        self.policies: dict[int, Weights] = {UNTRAINED: agent.start.policy} if agent.start.policy else {}

    def keep_up(self) -> None:
        """Keeps the agent's policy whenever that is due."""
        step = self._counters.steps
        if self._due and step >= self._due[0]:
            self._due = [due for due in self._due if due > step]
            if (self._agent.report.updates or self._config.run.demos) and step < self._config.run.steps:
                # A clone has taken no step, and yet is no untrained agent.
                kept_as = max(step, UNTRAINED + 1)
                self._agent.learner.call("weights", then=lambda weights: self.policies.update({kept_as: weights}))

    def _asked(self) -> list[PairRecord]:
        return [pair for pair in self._desk.checks() if pair.step > self._counters.extension.step]

    def owed(self, in_hand: int) -> int:
        """Counts the checks that are due and unasked. `in_hand` have been made, and have not reached the desk."""
        if not self._agent.report.updates or self._agent.policy is None:
            return 0
        due = schedule.checks_due(self._config, self._counters.steps, self._counters.extension)
        return max(0, due - len(self._asked()) - in_hand)

    def opponent(self, grants: Grants, in_hand: int) -> int | None:
        """Gives the step of the agent for the next check, unless that has to wait."""
        counters, total = self._counters, self._config.run.steps
        if counters.steps < total:
            return UNTRAINED
        # The last agent has to be the learner's last word, and each answer about it decides which one it meets next.
        asked, matches = sum(pair.step == total for pair in self._asked()) + in_hand, self._desk.matches()
        unanswered = asked - sum(match.later == total for match in matches)
        if grants.samples or counters.samples < counters.samples_granted or unanswered >= MOST_UNANSWERED:
            return None
        return progress.next_opponent([UNTRAINED, *self.policies], progress.standings(matches, total), asked)

    def play(self, opponent: int, then: Callable[[Ref], None], lost: Callable[[], None]) -> bool:
        """Returns whether an actor has taken it on. `then` gets the pairs of segments."""
        actor, instance = self._agent.first_player()
        if actor:
            contest = Contest(contest_steps(self._job, opponent), instance)
            agents = self.policies.get(opponent), self._agent.policy
            actor.call("contest", contest, *agents, kept=1, then=lambda _, pairs: then(pairs), lost=lost)
        return bool(actor)

    def step_to_keep(self) -> int:
        """This is the last step, unless the teacher has clearly preferred an earlier agent."""
        last = self._counters.steps
        standings = progress.standings(self._desk.matches(), last)
        better = progress.clearly_better({step: own for step, own in standings.items() if step in self.policies})
        return last if better is None else better
