"""Defaults for a task without pictures, in proportion to its actions, its episodes and its time step."""

import math

from actors.task import Task
from rayward_core.settings import Layer
from reward_model.settings import NETWORK_ONLY

MOST_STEPS, MOST_STEPS_WITH_FALLS = 1_500_000, 1_000_000
MOST_EPISODES = 1600
MOST_SAMPLES, MOST_SAMPLES_WITH_FALLS = 24e6, 20e6
MOST_REPLAY = 600_000
FEW_ACTIONS = 2
MOST_ACTIONS_FOR_ONE_CRITIC = 3
"""A second critic's caution keeps a body with many joints from a fall. It keeps a hopper from finding its hop."""
BIPED_PESSIMISM = 0.4
"""With the lower critic alone, a body with up to six joints settles for the first gait that is safe."""
SHORT_EPISODE = 200
BRIEF_EPISODE = 50
"""Its clips are quick to judge, and each one tells little, so it gets more labels."""
SMALL_Q_TABLE = 20
"""A task with no more features times actions than this is learned in seconds."""
SECONDS_TO_A_FALL = (0.8, 2.0)
"""An agent must look this far ahead to mind a fall, and gains nothing by looking further."""
LONGEST_RETURN_SECONDS = 0.08
NOISE_SECONDS = 0.036
"""A push has to last about this long to move a limb."""
LONGEST_SEGMENT = 200
LONGEST_CLIP_SECONDS = 6
FITS = 50
RECENT_SHARE = 1 / 30
MOST_BAYESIAN_FEATURES = 512
FEW_CHOICES, FEW_FEATURES, MOST_FEATURES_WITH_OUTCOMES = 6, 4, 16
_SLOW_GAIT: Layer = {
    "replay.n_step": 12,
    "replay.capacity": 40_000,
    "learner.target_mix": 0.2,
    "pacer.samples_per_insert": 24,
    "actors.envs": 16,
}
"""A long return tells of the policy that played it, so replay holds only recent ones."""
MOST_ACTIONS_AT_FULL_RATE = 6
_MANY_JOINTS: Layer = {
    "learner.learning_rate": 1.5e-3,
    "learner.decay_share": 0.9,
    "learner.sparse_inputs": 3,
    "replay.capacity": 300_000,
}
"""Such a body only stands while its step size is high, and its replay is full of standing."""
EFFORT_COST = 0.8
MOST_ACTIONS_OF_AN_ARM = 4
HOT_START = 0.4
"""A body that can't fall keeps the first gait that moves it, on its head or not, unless it tries many at first."""
_EARLY_LABELS: Layer = {"labeling.rate_halving_steps": 20_000}
"""A better reward seldom gets such a body out of a gait that it has settled in, so most labels come before that."""
_BAYESIAN: Layer = {
    "reward_model.kind": "bayesian",
    "reward_model.members": 12,
    "labeling.selector": "blurred",
    "labeling.candidates": 30,
    "labeling.upfront": 0.15,
    "labeling.last_label_at": 0.9,
}


def _is_small(task: Task) -> bool:
    return task.spec.features * task.spec.actions <= SMALL_Q_TABLE


def for_dqn(task: Task) -> Layer:
    if not _is_small(task):
        return {}
    steady: Layer = {"learner.follow_inputs": True, "learner.unit_weights": True}
    if task.random_episode.terminated:
        return steady | {"run.steps": 70_000}
    # The end has to be found before anything can be learned about it.
    return steady | {"run.steps": 130_000, "pacer.warmup_steps": 10_000, "labeling.labels": 300}


def _dimensions(task: Task) -> int:
    return task.spec.numbers + len(task.spec.groups)


def for_continuous_actions(task: Task, rounds: bool, usual: Layer) -> Layer:
    actions, ends, limit = _dimensions(task), task.random_episode.terminated, task.episode_limit
    most = min(MOST_EPISODES * limit, MOST_STEPS_WITH_FALLS if ends else MOST_STEPS)
    steps = max(30_000, min(most, max(20_000, 125 * limit) * actions**2))
    if rounds:
        return {"run.steps": max(usual["run.steps"], 3 * min(steps, MOST_REPLAY))}
    layer: Layer = {
        "run.steps": steps,
        "replay.capacity": max(usual["replay.capacity"], min(steps, MOST_REPLAY)),
        "learner.critics": 2 if ends and actions > MOST_ACTIONS_FOR_ONE_CRITIC else 1,
        "labeling.labels": min(300, max(200 if limit <= BRIEF_EPISODE else 100, steps // 500, 45 * actions)),
    } | _foresight(task)
    layer |= {"reward_model.action_outputs": True} if task.spec.groups else {}
    if actions <= FEW_ACTIONS:
        return layer
    if task.spec.numbers > MOST_ACTIONS_AT_FULL_RATE:
        layer |= _MANY_JOINTS
    elif ends and task.spec.numbers > MOST_ACTIONS_FOR_ONE_CRITIC:
        layer["learner.pessimism"] = BIPED_PESSIMISM
    if _keeps_its_first_gait(task):
        layer["learner.first_temperature"] = HOT_START
    # A run is to take minutes, and a second critic or wide observations make each update dearer.
    samples = (MOST_SAMPLES_WITH_FALLS if ends else MOST_SAMPLES) * min(1, 225 / (200 + task.spec.features))
    return layer | {
        "run.eval_episodes": 10,
        "actors.noise_persistence": round(math.exp(-task.step_seconds / NOISE_SECONDS), 2),
        "actors.envs": 32 if steps >= MOST_STEPS_WITH_FALLS else 16,
        "learner.hidden": (128, 128),
        "pacer.warmup_steps": min(5000, steps // 15),
        "pacer.samples_per_insert": round(min(40, samples / steps)),
    }


def _is_endless(task: Task) -> bool:
    return not task.random_episode.terminated and task.episode_limit > SHORT_EPISODE


def _keeps_its_first_gait(task: Task) -> bool:
    return task.spec.numbers > MOST_ACTIONS_OF_AN_ARM and _is_endless(task)


def _has_slow_gait(task: Task) -> bool:
    """Two joints make little noise and a long stroke, which pays only many seconds later."""
    return _dimensions(task) == FEW_ACTIONS and _is_endless(task)


def _foresight(task: Task) -> Layer:
    """Each action adds noise to a return, so a task with fewer can look further ahead, and explore more with each."""
    actions, limit, ends = _dimensions(task), task.episode_limit, task.random_episode.terminated
    shortest, longest = (seconds / task.step_seconds for seconds in SECONDS_TO_A_FALL)
    horizon, entropy, n_step = max(100, shortest), min(0.3, math.log(3 / actions) / 2), 3
    if _has_slow_gait(task):
        return {"learner.gamma": round(1 - 1 / limit, 4), "learner.target_entropy": -1.0} | _SLOW_GAIT
    if actions <= FEW_ACTIONS and (ends or limit <= SHORT_EPISODE):
        # Balancing and reaching need a steady hand more than they need a new gait.
        entropy = -1.0
    else:
        horizon = min(max(horizon, 1300 / actions**2), longest if ends else limit / 4)
        n_step = max(n_step, round(horizon / 33))
    if actions > FEW_ACTIONS:
        n_step = min(n_step, max(1, round(LONGEST_RETURN_SECONDS / task.step_seconds)))
    gamma = 1 - 1 / max(20, min(horizon, limit / 4))
    return {"learner.gamma": round(gamma, 4), "learner.target_entropy": round(entropy, 2), "replay.n_step": n_step}


def for_few_labels(task: Task, usual: Layer, given: Layer) -> Layer:
    """Clips last a second or two, and show what the agent has only just begun to do. `given` is the user's."""
    layer = _BAYESIAN if _can_be_bayesian(task, given) else {}
    if layer and task.settings.ending != "hidden":
        layer = layer | _sight_of_endings(task)
    if not task.spec.continuous:
        longest = min(round(LONGEST_CLIP_SECONDS / task.step_seconds), task.episode_limit // 2)
        layer = layer | {"labeling.segment_steps": min(usual["labeling.segment_steps"], max(1, longest))}
        if "reward_model.kind" not in layer:
            return layer
    else:
        # A clip of part of a stroke shows only which part it was.
        seconds = 2 if _has_slow_gait(task) else 1
        steps = min(LONGEST_SEGMENT, max(30, round(seconds / task.step_seconds)), max(1, task.episode_limit // 2))
        # A body that can fall stays up long enough to be seen only if it hardly moves.
        strength = 0.003 if task.random_episode.terminated else 0.1
        layer = layer | {
            "labeling.segment_steps": steps,
            "actors.least_strength": strength,
            "actors.longest_repeat": 30,
        }
        layer |= _EARLY_LABELS if _keeps_its_first_gait(task) else {}
    final = usual | layer | given
    label_round = max(2, math.ceil(final["labeling.labels"] / FITS))
    recent = int(RECENT_SHARE * final["run.steps"] / final["labeling.segment_steps"])
    return layer | {
        "labeling.pool": max(100, 16 * label_round, min(400, recent)),
        "pacer.label_round": label_round,
        "pacer.label_margin": 2 * label_round,
    }


def _sight_of_endings(task: Task) -> Layer:
    if _has_several_endings(task):
        return {"reward_model.sees_outcomes": True, "reward_model.action_outputs": bool(task.spec.choices)}
    # Such a body stays where it is if standing is overpaid.
    return {"reward_model.sees_endings": _stands_before_it_walks(task) and task.spec.is_all_vectors}


def _stands_before_it_walks(task: Task) -> bool:
    return task.spec.numbers > MOST_ACTIONS_AT_FULL_RATE and task.random_episode.terminated


def for_unseen_effort(task: Task) -> Layer:
    """No clip shows torque. Where it costs nothing, many joints thrash until the body topples."""
    return {"learner.effort_cost": EFFORT_COST} if _stands_before_it_walks(task) else {}


def _has_several_endings(task: Task) -> bool:
    """A small task or a body ends by falling. With a few controls and more to watch, an ending can be good or bad."""
    spec, few = task.spec, FEW_ACTIONS if task.spec.continuous else FEW_CHOICES
    is_plain = spec.is_all_vectors and spec.features <= MOST_FEATURES_WITH_OUTCOMES
    return is_plain and task.random_episode.terminated and spec.actions <= few and spec.features > FEW_FEATURES


def _can_be_bayesian(task: Task, given: Layer) -> bool:
    if "reward_model.kind" in given:
        return given["reward_model.kind"] == "bayesian"
    if given.get("learner.encoder") or any(f"reward_model.{key}" in given for key in NETWORK_ONLY):
        return False
    # Among many discrete actions the reward tends to depend on the action and the state together, as a network's can.
    spec = task.spec
    suits = spec.features * max(1, spec.choices) <= MOST_BAYESIAN_FEATURES if spec.continuous else _is_small(task)
    return (suits or _has_several_endings(task)) and spec.is_all_vectors
