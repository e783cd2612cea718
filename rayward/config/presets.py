"""Defaults that follow from the preset and the task. Whatever the user sets goes over them."""

import os
from collections.abc import Collection

from actors.atari import SCORE_BOXES
from actors.task import Task
from rayward.config.schema import Config, Layer, RunSettings

# In a game the surprising label is the rare event, so only vectors discount outliers.
_VECTOR: Layer = {"run.checkpoint_seconds": 5.0, "reward_model.outlier_weight": 0.2}

# Huber's loss finds the median target, which overlooks a rare fall when values are in the hundreds.
_VECTOR_DQN: Layer = {"run.steps": 400_000, "actors.longest_repeat": 100, "learner.loss": "squared"}

_TABLE: Layer = {
    "run.steps": 100_000,
    "learner.tabular": True,
    "learner.learning_rate": 0.1,
    "learner.batch_size": 256,
    # Longer returns would mix the exploring policy's rewards into Q*.
    "replay.n_step": 1,
    "actors.final_epsilon": 0.1,
}

_IMAGE: Layer = {
    "run.steps": 300_000,
    "run.eval_episodes": 10,
    "actors.envs": 16,
    "actors.chunk_steps": 64,
    "actors.final_epsilon": 0.01,
    "actors.epsilon_steps": 40_000,
    "replay.n_step": 5,
    "replay.priority_exponent": 0.6,
    "learner.gamma": 0.97,
    "learner.batch_size": 64,
    "learner.learning_rate": 1e-3,
    "learner.decay_share": 0.4,
    "learner.target_period": 200,
    "learner.double": False,
    "learner.hidden": (256,),
    "pacer.warmup_steps": 10_000,
    "pacer.samples_per_insert": 4,
    "pacer.label_round": 50,
    "pacer.label_margin": 100,
    "pacer.fitter_share": 0.2,
    "labeling.labels": 1100,
    "labeling.selector": "lead",
    "labeling.segment_steps": 25,
    "labeling.pool": 1000,
    "reward_model.hidden": (64,),
    "reward_model.batch_size": 8,
    "reward_model.convolutions": ((16, 4, 4), (8, 3, 2)),
    "reward_model.scale": 0.15,
}

_SAC: Layer = {
    "run.steps": 50_000,
    "actors.exploration": "policy",
    "learner.gamma": 0.98,
    "learner.target_period": 4,
    "learner.target_mix": 0.06,
    "learner.layer_norm": False,
    "pacer.samples_per_insert": 48,
    "pacer.label_round": 2,
    "pacer.label_margin": 4,
    "labeling.segment_steps": 30,
}

_BODY_SAC: Layer = {
    "run.steps": 450_000,
    "run.eval_episodes": 10,
    "actors.chunk_steps": 64,
    "replay.capacity": 400_000,
    "learner.hidden": (128, 128),
    "learner.learning_rate": 1.5e-3,
    "learner.target_mix": 0.1,
    "pacer.warmup_steps": 10_000,
    "pacer.samples_per_insert": 24,
}

_A2C: Layer = {
    "actors.exploration": "policy",
    "run.steps": 200_000,
    "actors.envs": 16,
    "actors.chunk_steps": 16,
    "learner.learning_rate": 1e-3,
    "learner.entropy_bonus": 0.003,
}

_TRPO: Layer = {
    "actors.exploration": "policy",
    "learner.activation": "tanh",
    "learner.layer_norm": False,
    "run.steps": 300_000,
    "actors.count": 2,
    "actors.envs": 32,
    "actors.chunk_steps": 128,
    "learner.entropy_bonus": 0.0,
    "learner.learning_rate": 2e-3,
}

_IMAGE_ON_POLICY: Layer = _IMAGE | {
    "run.steps": 3_000_000,
    "actors.count": 2,
    "learner.activation": "relu",
    "learner.layer_norm": True,
    "learner.gamma": 0.99,
    "learner.entropy_bonus": 0.01,
}

_FOR_VECTORS = {"dqn": _VECTOR_DQN, "sac": _SAC, "a2c": _A2C, "trpo": _TRPO}
_FOR_IMAGES = {
    "dqn": _IMAGE,
    "sac": _SAC | _IMAGE | {"learner.target_period": _SAC["learner.target_period"]},
    "a2c": _A2C | _IMAGE_ON_POLICY | {"actors.chunk_steps": _A2C["actors.chunk_steps"]},
    "trpo": _TRPO | _IMAGE_ON_POLICY,
}

_BODY_TEACHING: Layer = {"labeling.labels": 700, "pacer.label_round": 16, "pacer.label_margin": 32}

# Where nothing ever terminates, hiding it only centres the learned reward, whose offset the labels can't tell.
_ENDLESS: Layer = {"env.ending": "hidden"}

_KNOWN_TASKS: dict[tuple[str, str], Layer] = {
    ("CartPole-v1", "dqn"): {"run.steps": 70_000},
    ("Acrobot-v1", "dqn"): {"run.steps": 100_000, "labeling.labels": 300, "pacer.warmup_steps": 10_000},
    ("MountainCar-v0", "dqn"): {"run.steps": 150_000, "pacer.warmup_steps": 10_000},
    ("Pendulum-v1", "sac"): _ENDLESS | {"run.steps": 30_000, "labeling.labels": 60, "labeling.last_label_at": 0.7},
    ("Ant-v5", "sac"): {"run.steps": 350_000},
    ("Reacher-v5", "sac"): {"run.steps": 150_000},
    ("InvertedPendulum-v5", "sac"): {"run.steps": 100_000},
    ("InvertedDoublePendulum-v5", "sac"): {"run.steps": 150_000},
    # A stroke pays off only after hundreds of steps.
    ("Swimmer-v5", "sac"): _ENDLESS | {"run.steps": 250_000, "learner.gamma": 0.999, "replay.n_step": 20},
}

_INSTRUCTIONS = {"CartPole-v1": "Pick the clip in which the pole stays up longer."}

_NATURE: Layer = {
    "run.steps": 50_000_000,
    "run.eval_episodes": 30,
    "env.frame_size": (84, 84),
    "actors.envs": 8,
    "actors.chunk_steps": 128,
    "actors.final_epsilon": 0.1,
    "actors.epsilon_steps": 1_000_000,
    "actors.longest_repeat": 1,
    "replay.capacity": 1_000_000,
    "replay.n_step": 1,
    "replay.priority_exponent": 0.0,
    "learner.tabular": False,
    "learner.gamma": 0.99,
    "learner.batch_size": 32,
    "learner.loss": "huber",
    "learner.optimiser": "rmsprop",
    "learner.learning_rate": 2.5e-4,
    "learner.decay_share": 0.0,
    "learner.target_period": 10_000,
    "learner.double": False,
    "learner.dueling": False,
    "learner.layer_norm": False,
    "learner.standardise": False,
    "learner.convolutions": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "learner.hidden": (512,),
    # This network is nine tenths of the work, so the learner gets the cores.
    "learner.threads": min(4, os.cpu_count() or 1),
    "pacer.warmup_steps": 50_000,
    "pacer.samples_per_insert": 8,
}

_CHRISTIANO: Layer = {"labeling.selector": "disagreement", "labeling.last_label_at": 1.0, "pacer.label_margin": 0}

_CHRISTIANO_IMAGE: Layer = _CHRISTIANO | {
    "run.steps": 50_000_000,
    "env.frame_size": (84, 84),
    "actors.envs": 16,
    "actors.chunk_steps": 5,
    "learner.gamma": 0.99,
    "learner.gae_lambda": 1.0,
    "learner.learning_rate": 7e-4,
    "learner.decay_share": 1.0,
    "learner.entropy_bonus": 0.01,
    "learner.layer_norm": False,
    "learner.standardise": False,
    "learner.convolutions": _NATURE["learner.convolutions"],
    "learner.hidden": _NATURE["learner.hidden"],
    "learner.threads": _NATURE["learner.threads"],
    "labeling.labels": 5500,
    "labeling.rate_halving_steps": 5_000_000,
    "reward_model.convolutions": ((16, 7, 3), (16, 5, 2), (16, 3, 1), (16, 3, 1)),
    "reward_model.batch_norm": True,
    "reward_model.dropout": 0.5,
    "reward_model.first_epochs": 200,
    "reward_model.window": 3000,
    "reward_model.scale": 0.05,
}

_CHRISTIANO_VECTOR: Layer = _CHRISTIANO | {
    "reward_model.outlier_weight": 1.0,
    "learner.gamma": 0.995,
    "learner.gae_lambda": 0.97,
    "learner.entropy_bonus": 0.01,
    "labeling.rate_halving_steps": 2_000_000,
}
ATARI_UPFRONT_LABELS = 500
SEGMENT_SECONDS = 1.5
HORIZON_SECONDS = 2.7
RETURN_SECONDS = 0.08
END_PENALTY = 25.0


def _atari(game: str, run: RunSettings, steps: int) -> Layer:
    if run.reward == "env":
        return {"run.steps": max(steps, 500_000), "env.clip_rewards": True, "env.life_loss_ends": True}
    return {
        "run.steps": max(steps, 600_000),
        "env.clip_rewards": True,
        "env.ending": "hidden",
        # The end of a game of Pong is as likely to be a win.
        "env.end_penalty": 0.0 if game == "pong" else 1.0,
        "env.hidden_boxes": SCORE_BOXES.get(game, ()),
        # A game's rewards are rare events that show on the screen, which a small model finds quickly.
        "reward_model.sees_actions": False,
        "reward_model.convolutions": ((16, 4, 4),),
        "reward_model.first_epochs": 10,
        "reward_model.updates_per_label": 1,
        "reward_model.learning_rate": 2e-3,
        "reward_model.output_penalty": 0.1,
    }


def _body(step_seconds: float, algo: str, run: RunSettings) -> Layer:
    """The paper's changes: a teacher can't see torques, and a fall is theirs to judge."""
    # With a horizon of under a second, a hopper lunges and never minds the fall.
    layer = {"learner.gamma": round(max(0.99, 1 - step_seconds / HORIZON_SECONDS), 4)}
    if algo == "sac":
        layer |= _BODY_SAC | {"replay.n_step": min(10, max(1, round(RETURN_SECONDS / step_seconds)))}
    else:
        layer |= {"run.steps": 2_000_000, "pacer.warmup_steps": 20_000}
    if run.reward == "env":
        return layer
    changes = {
        "env.end_penalty": END_PENALTY,
        "env.unseen_rewards": ("reward_ctrl",),
        "labeling.segment_steps": min(60, max(15, round(SEGMENT_SECONDS / step_seconds))),
    }
    return layer | _BODY_TEACHING | changes


def _usual_algo(task: Task, preset: str) -> str:
    if preset == "christiano":
        return "a2c" if task.spec.kind == "image" else "trpo"
    return "sac" if task.spec.continuous and preset == "fast" else "dqn"


def _fast(task: Task, algo: str, run: RunSettings) -> Layer:
    layer: Layer = {"run.algo": algo}
    layer |= _FOR_IMAGES[algo] if task.spec.kind == "image" else _VECTOR | _FOR_VECTORS[algo]
    if task.game:
        layer |= _atari(task.game, run, layer["run.steps"])
    elif task.step_seconds and task.spec.kind == "vector":
        layer |= _body(task.step_seconds, algo, run)
    if task.is_slow and algo in ("dqn", "sac"):
        # Batching saves such a task nothing, and a chunk would take many seconds.
        layer["actors.envs"] = 1
    if task.settings.id in _INSTRUCTIONS:
        layer["labeling.instructions"] = _INSTRUCTIONS[task.settings.id]
    return layer | _KNOWN_TASKS.get((task.settings.id, algo), {})


def _christiano(task: Task, labels: int) -> Layer:
    if task.spec.kind == "image":
        return _CHRISTIANO_IMAGE | {"labeling.upfront": min(0.25, ATARI_UPFRONT_LABELS / max(1, labels))}
    return _CHRISTIANO_VECTOR | ({"learner.entropy_bonus": 0.001} if task.name == "Swimmer" else {})


def defaults_for(task: Task, draft: Config, asked: Collection[str]) -> Layer:
    """`draft` holds the settings that were `asked` for."""
    run = draft.run
    algo = run.algo if "run.algo" in asked else _usual_algo(task, run.preset)
    layer = _fast(task, algo, run)
    if (task.spec.kind, algo) == ("index", "dqn") and (draft.learner.tabular or "learner.tabular" not in asked):
        layer |= _TABLE
    if run.preset == "christiano":
        labels = draft.labeling.labels if "labeling.labels" in asked else _CHRISTIANO_IMAGE["labeling.labels"]
        return layer | _christiano(task, labels)
    return layer | _NATURE if run.preset == "nature" else layer
