"""How a run is doing, as summary.json holds it. docs/formats.md describes each key."""

from datetime import timedelta
from typing import Any, Literal, TypedDict, cast

from rayward.runs.figures import COUNTS, MEASURES, Row

LIVE_STATES = ("running", "waiting")
OUTCOME = ("eval_return", "eval_visible_return", "verdict", "policy_step")
"""These are None until a run ends."""
Level = Literal["good", "doubtful", "failed"]


class Verdict(TypedDict):
    level: Level
    reasons: list[str]


class Process(TypedDict):
    role: str
    pid: int
    node: str
    host: str


class Status(TypedDict, total=False):
    """Each part of the supervisor gives the keys that it knows. A status that is read has all but the last two."""

    state: Literal["running", "waiting", "finished", "stopped", "failed"]
    run: str
    env: str
    started: float
    heartbeat: float
    total_steps: int
    label_budget: int
    eval_return: float | None
    eval_visible_return: float | None
    verdict: Verdict | None
    policy_step: int | None
    waiting_for: str | None
    bottleneck: str | None
    dashboard: str | None
    notices: list[str]
    processes: list[Process]
    busy_seconds: dict[str, float]

    wall_seconds: float
    env_steps: int
    env_steps_per_second: float
    recent_steps_per_second: float
    updates: int
    samples: int
    actors: int
    restarts: int
    policy_lag: int
    replay_transitions: int
    replay_fill: float
    labels: int
    fresh_answers: int
    foreseen_answers: int
    progress_wins: int
    progress_losses: int
    epsilon: float | None
    episode_return: float | None
    episode_return_std: float | None
    episode_visible_return: float | None
    episode_steps: float | None
    predicted_return: float | None
    success_rate: float | None
    td_error: float | None
    mean_value: float | None
    reward_accuracy: float | None
    reward_fresh_accuracy: float | None
    reward_training_loss: float | None
    reward_validation_loss: float | None
    reward_l2: float | None
    reward_age: int | None
    metrics: dict[str, float]
    """Whatever else the learner and the episodes measure, by their own names."""

    error: str
    exit_status: int


def completed(known: dict[str, Any]) -> Status:
    """A whole status, in which all that is not `known` has yet to happen."""
    unknown = dict.fromkeys((*MEASURES, *OUTCOME, "waiting_for", "bottleneck", "dashboard"))
    empty: dict[str, Any] = {"notices": [], "processes": [], "metrics": {}}
    return cast(Status, dict.fromkeys(COUNTS, 0) | unknown | empty | known)


def figures_of(status: Status) -> Row:
    """The numbers that are recorded over time."""
    return {name: cast(Row, status)[name] for name in (*COUNTS, *MEASURES)} | status["metrics"]


def failed(status: Status, error: str) -> Status:
    verdict: Verdict = {"level": "failed", "reasons": [f"The run ended with an error: {error}"]}
    return status | {"state": "failed", "error": error, "processes": [], "verdict": verdict}


def _pays_nothing(status: Status) -> bool:
    return bool(status["label_budget"]) and not (status["eval_return"] or status["episode_return"])


def describe_outcome(status: Status) -> list[str]:
    """The lines that close a run."""
    lines = []
    if score := describe_score(status):
        lines.append(f"evaluation return {score} after {status['wall_seconds']:,.0f} s")
    elif status["eval_return"] is not None:
        lines.append("The environment paid no reward of its own, so there is no score.")
    if verdict := status["verdict"]:
        lines += [f"verdict: {verdict['level']}", *(f"  {reason}" for reason in verdict["reasons"])]
    elif error := status.get("error"):
        lines.append(error)
    return lines


def describe_score(status: Status) -> str:
    """It is empty until the run has been evaluated, and if the environment has paid nothing."""
    own, visible = status["eval_return"], status["eval_visible_return"]
    return (
        ""
        if own is None or _pays_nothing(status)
        else f"{own:,.1f}" + ("" if visible is None else f" ({visible:,.1f} as a teacher sees it)")
    )


def describe(status: Status) -> str:
    """The status in one line."""
    parts = [f"{status['env_steps']:,}/{status['total_steps']:,} steps"]
    speed = status["env_steps_per_second"]
    if speed and status["state"] == "running":
        speed = status["recent_steps_per_second"] or speed
    if speed:
        parts.append(f"{speed:,.0f} steps/s")
    if status["episode_return"] is not None and not _pays_nothing(status):
        parts.append(f"return {status['episode_return']:,.1f}")
    if status["success_rate"] is not None:
        parts.append(f"success {status['success_rate']:.0%}")
    if status["label_budget"]:
        # A late answer is kept, though it goes past the budget.
        parts.append(f"{status['labels']:,}/{max(status['labels'], status['label_budget']):,} labels")
    if status["fresh_answers"]:
        parts.append(f"reward foresaw {status['foreseen_answers']:,}/{status['fresh_answers']:,}")
    if checks := status["progress_wins"] + status["progress_losses"]:
        parts.append(f"beat its start {status['progress_wins']}/{checks}")
    if status["waiting_for"]:
        parts.append(f"waiting for {status['waiting_for']}")
    elif status["state"] == "running":
        left = status["total_steps"] - status["env_steps"]
        phase = "starting" if not status["env_steps"] else "warming up" if left else "evaluating"
        parts.append(f"{timedelta(seconds=round(left / speed))} left" if speed and left else phase)
        if status["bottleneck"] and speed and left:
            parts.append(f"bottleneck: {status['bottleneck']}")
    return ", ".join(parts)
