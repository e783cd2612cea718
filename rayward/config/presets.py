"""Defaults that follow from the preset and the task. Whatever the user sets goes over them."""

import os

from actors.atari import SCORE_BOXES
from actors.task import Task
from rayward.config.schema import Layer, RunSettings

# Huber's loss finds the median target, which overlooks a rare fall when values are in the hundreds.
_VECTOR: Layer = {"actors.longest_repeat": 100, "learner.loss": "squared"}

_TABLE: Layer = {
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
    "reward_model.first_epochs": 10,
    "reward_model.updates_per_label": 1,
    "reward_model.learning_rate": 2e-3,
    "reward_model.output_penalty": 0.1,
    "reward_model.scale": 0.15,
}

_KNOWN_TASKS: dict[str, Layer] = {
    "CartPole-v1": {"run.steps": 70_000, "labeling.instructions": "Pick the clip in which the pole stays up longer."},
    "Acrobot-v1": {"labeling.labels": 300, "pacer.warmup_steps": 10_000},
    "MountainCar-v0": {"run.steps": 150_000, "pacer.warmup_steps": 10_000},
}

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


def _atari(game: str, run: RunSettings) -> Layer:
    if run.reward == "env":
        return {"env.clip_rewards": True, "env.life_loss_ends": True}
    return {
        "env.clip_rewards": True,
        "env.ending": "hidden",
        # The end of a game of Pong is as likely to be a win.
        "env.end_penalty": 0.0 if game == "pong" else 1.0,
        "env.hidden_boxes": SCORE_BOXES.get(game, ()),
        "reward_model.sees_actions": False,
    }


def defaults_for(task: Task, run: RunSettings, tabular: bool) -> Layer:
    layer = dict(_IMAGE if task.spec.kind == "image" else _VECTOR)
    if task.spec.kind == "index" and tabular:
        layer |= _TABLE
    if task.game:
        layer |= _atari(task.game, run)
    layer |= _KNOWN_TASKS.get(task.settings.id, {})
    return layer | _NATURE if run.preset == "nature" else layer
