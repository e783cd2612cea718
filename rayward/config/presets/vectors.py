"""Defaults for a task without pictures, in proportion to its actions, its episodes and its time step."""

import math

from actors.task import Task
from rayward_core.settings import Layer
from reward_model.settings import NETWORK_ONLY

MOST_STEPS = 600_000
FEW_ACTIONS = 2
SMALL_Q_TABLE = 20
"""A task with no more features times actions than this is learned in seconds."""
SHORTEST_HORIZON_SECONDS = 0.8
LONGEST_RETURN_SECONDS = 0.08
LONGEST_SEGMENT = 200
FITS = 50
RECENT_SHARE = 1 / 30
MOST_BAYESIAN_FEATURES = 512
_BAYESIAN: Layer = {
    "reward_model.kind": "bayesian",
    "reward_model.members": 12,
    "labeling.selector": "lead",
    "labeling.upfront": 0.15,
    "labeling.last_label_at": 0.9,
}


def for_dqn(task: Task) -> Layer:
    if task.spec.features * task.spec.actions > SMALL_Q_TABLE:
        return {}
    if task.random_episode.terminated:
        return {"run.steps": 70_000}
    # The end has to be found before anything can be learned about it.
    return {"run.steps": 130_000, "pacer.warmup_steps": 10_000, "labeling.labels": 300}


def for_continuous_actions(task: Task, rounds: bool, usual: Layer) -> Layer:
    """Each action adds noise to a return, so a task with few can afford to look further ahead and to explore more."""
    actions, limit, seconds = task.spec.actions, task.episode_limit, task.step_seconds
    steps = min(MOST_STEPS, max(30_000, 25_000 * actions, 75 * limit * actions**2))
    horizon = min(max(20, limit / 4), max(100, 1300 / actions**2, SHORTEST_HORIZON_SECONDS / seconds))
    if rounds:
        return {"run.steps": max(usual["run.steps"], 3 * steps)}
    layer: Layer = {
        "run.steps": steps,
        "replay.capacity": max(100_000, steps),
        "replay.n_step": max(3, round(horizon / 33)),
        "learner.gamma": round(1 - 1 / horizon, 4),
        "learner.target_entropy": round(max(-1.0, min(0.3, math.log(2.9 / actions))), 2) if limit > 200 else -0.5,
        # The lower of two values keeps a body from a fall. Where nothing ends, it only slows learning down.
        "learner.critics": 2 if task.random_episode.terminated else 1,
        "labeling.labels": min(300, steps // 500),
    }
    if actions <= FEW_ACTIONS:
        return layer
    # Wide observations make each update dearer, and a run is to take minutes.
    samples = (32 if task.random_episode.terminated else 40) * min(1, 225 / (200 + task.spec.features))
    return layer | {
        "run.eval_episodes": 10,
        "actors.envs": usual["actors.envs"] if task.is_slow else 16,
        "replay.n_step": min(layer["replay.n_step"], max(1, round(LONGEST_RETURN_SECONDS / seconds))),
        "learner.hidden": (128, 128),
        "pacer.warmup_steps": 5000,
        "pacer.samples_per_insert": round(samples),
    }


def for_few_labels(task: Task, usual: Layer, given: Layer) -> Layer:
    """Clips last a second or two, and show what the agent has only just begun to do. `given` is the user's."""
    layer = _BAYESIAN if _can_be_bayesian(task, given) else {}
    if task.spec.continuous:
        steps = min(LONGEST_SEGMENT, max(30, round(1 / task.step_seconds)), max(1, task.episode_limit // 2))
        layer = layer | {"labeling.segment_steps": steps, "actors.least_strength": 0.03, "actors.longest_repeat": 30}
    final = usual | layer | given
    label_round = max(2, math.ceil(final["labeling.labels"] / FITS))
    recent = int(RECENT_SHARE * final["run.steps"] / final["labeling.segment_steps"])
    return layer | {
        "labeling.pool": max(100, 16 * label_round, min(400, recent)),
        "pacer.label_round": label_round,
        "pacer.label_margin": 2 * label_round,
    }


def _can_be_bayesian(task: Task, given: Layer) -> bool:
    if "reward_model.kind" in given:
        return given["reward_model.kind"] == "bayesian"
    if given.get("learner.encoder") or any(f"reward_model.{key}" in given for key in NETWORK_ONLY):
        return False
    return all(part.kind == "vector" for part in task.spec.parts) and task.spec.features <= MOST_BAYESIAN_FEATURES
