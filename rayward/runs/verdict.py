"""Whether a run worked, and why one may think so. A teacher's run is judged without the environment's reward."""

import functools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labeling.progress import (
    FEWEST_FRESH_ANSWERS,
    FEWEST_MATCHES,
    UNTRAINED,
    Match,
    Standing,
    chance_of,
    latest_standing,
    standings,
)
from rayward.runs.status import Level, Verdict

SURE, LIKELY = 0.01, 0.2
"""These are the chances that a coin for a teacher does as well."""
BEYOND_DOUBT = 0.005
NEAR_CHANCE = 0.55
ENOUGH_TO_CONDEMN = 30
WORRYING_LEAD = 4
FEWEST_SHARED_PAIRS = 10
LEAST_AGREEMENT = 0.2
FEWEST_EPISODES = 3
CLEAR_SHARE = 0.85
WORRYING_LOSS = 1 / 3
"""This is a share of what the return had gained at its best."""
Finding = tuple[Level, str]


@dataclass(frozen=True)
class Evidence:
    labels: int
    decisive: int
    foreseen: int
    fresh: int
    """These are the decisive answers that came after the first fit, of which the reward had `foreseen` some."""
    matches: Sequence[Match]
    last_step: int
    kept_step: int
    """This is the step of the policy that the run keeps."""
    agreement: float | None = None
    shared_pairs: int = 0
    began_trained: bool = False

    @property
    def baseline(self) -> str:
        return "the one that it began as" if self.began_trained else "the untrained one"

    @functools.cached_property
    def against_untrained(self) -> Standing:
        """An agent that learned late isn't held to its early losses, and one that was set aside doesn't count."""
        set_aside = self.last_step if self.kept_step != self.last_step else None
        return latest_standing([match for match in self.matches if match.later != set_aside])


def verdict_of(*findings: Finding) -> Verdict:
    """The worst finding decides, and comes first."""
    ranked = sorted(findings, key=lambda finding: ("failed", "doubtful", "good").index(finding[0]))
    return {"level": ranked[0][0], "reasons": [reason for _, reason in ranked]}


def from_teaching(evidence: Evidence) -> Verdict:
    if not evidence.decisive:
        return verdict_of(
            ("failed", f"None of the {evidence.labels:,} answers preferred a clip, so nothing was learned.")
        )
    return verdict_of(_accuracy(evidence), _progress(evidence), *_ending(evidence), *_agreement(evidence))


def _accuracy(evidence: Evidence) -> Finding:
    """Pairs are chosen for being hard, so a reward that teaches the agent well may still foresee few answers."""
    if evidence.fresh < FEWEST_FRESH_ANSWERS:
        return (
            "doubtful",
            f"Too few labels tested the reward model: {evidence.fresh}, where it takes {FEWEST_FRESH_ANSWERS}.",
        )
    foreseen, fresh = evidence.foreseen, evidence.fresh
    words = f"foresaw {foreseen:,} of {fresh:,} answers before it saw them ({foreseen / fresh:.0%}; guessing gives 50%)"
    if chance_of(foreseen, fresh) <= SURE or evidence.against_untrained.chance <= BEYOND_DOUBT:
        return "good", f"The reward model {words}."
    is_guessing = fresh >= ENOUGH_TO_CONDEMN and foreseen <= NEAR_CHANCE * fresh
    level: Level = "failed" if is_guessing and evidence.against_untrained.chance > LIKELY else "doubtful"
    return level, f"The reward model may be guessing: it {words}."


def _progress(evidence: Evidence) -> Finding:
    standing = evidence.against_untrained
    if standing.answers < FEWEST_MATCHES:
        return (
            "doubtful",
            f"Too few labels checked the agent's progress: {standing.answers}, where it takes {FEWEST_MATCHES}.",
        )
    if standing.chance <= LIKELY:
        return "good", f"The teacher prefers the agent to {evidence.baseline} (lately {standing})."
    if standing.wins <= standing.losses:
        return "failed", f"The teacher finds the agent no better than {evidence.baseline} (lately {standing})."
    return "doubtful", f"The teacher doesn't clearly prefer the agent to {evidence.baseline} (lately {standing})."


def _ending(evidence: Evidence) -> list[Finding]:
    last = standings(evidence.matches, evidence.last_step)
    if evidence.kept_step != evidence.last_step:
        words = f"The last agent was worse than that of step {evidence.kept_step:,} ({last[evidence.kept_step]})"
        return [
            ("failed" if evidence.kept_step == UNTRAINED else "good", f"{words}, so the run keeps the earlier one.")
        ]
    if not last:
        return [("doubtful", "The teacher has not judged the last agent.")]
    step, worst = max(last.items(), key=lambda item: item[1].losses - item[1].wins)
    if step == UNTRAINED and worst.losses > worst.wins + 1:
        return [("failed", f"The last agent is worse than {evidence.baseline} ({worst}).")]
    if worst.losses - worst.wins >= WORRYING_LEAD:
        return [("doubtful", f"The last agent may be worse than that of step {step:,} ({worst}).")]
    return []


def _agreement(evidence: Evidence) -> list[Finding]:
    if evidence.agreement is None or evidence.shared_pairs < FEWEST_SHARED_PAIRS:
        return []
    figure = f"Krippendorff's alpha is {evidence.agreement:.2f} on {evidence.shared_pairs:,} pairs"
    if evidence.agreement < LEAST_AGREEMENT:
        return [("doubtful", f"The labellers hardly agree: {figure}.")]
    return [("good", f"The labellers agree more than by chance: {figure}.")]


def from_returns(
    first: Sequence[float], last: Sequence[float], has_head_start: bool = False, best: float | None = None
) -> Verdict:
    """This is for a run on the environment's own reward, by the returns of its first episodes and its last.

    `best` is the highest mean return that it had on the way.
    """
    if min(len(first), len(last)) < FEWEST_EPISODES:
        return verdict_of(("doubtful", "Too few episodes have ended to tell."))
    before, after = statistics.fmean(first), statistics.fmean(last)
    ahead = statistics.fmean((late > early) + (late == early) / 2 for early in first for late in last)
    level: Level = "good" if ahead >= CLEAR_SHARE else "doubtful" if after > before else "failed"
    change = {"good": "rose", "doubtful": "rose, but not clearly,", "failed": "did not rise: it went"}[level]
    # An agent that was good from the start may have had nothing left to learn.
    level = "doubtful" if has_head_start and level == "failed" and ahead > 1 - CLEAR_SHARE else level
    findings = [(level, f"The return {change} from {before:,.1f} in the first episodes to {after:,.1f}.")]
    noise = 2 * np.std(last, ddof=1) / len(last) ** 0.5
    if best is not None and level == "good" and best - after > WORRYING_LOSS * (best - before) + noise:
        findings.append(("doubtful", f"The agent has lost much of what it learned: its return was once {best:,.1f}."))
    return verdict_of(*findings)
