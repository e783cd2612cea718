"""Defaults for a run that starts from a policy or from demonstrations."""

import math

from rayward_core.settings import Layer

STEPS_SHARE = 0.35
SHORT_RUN = 200_000
ANCHORED_SHARE = 0.4
"""The policy is let go over this share of the run."""
WARMUP_SHARE = 0.07
FIRST_EPSILON = 0.1
HOTTEST_START = 0.01


def shortened(usual: Layer) -> Layer:
    """Most of a long run, and any high first temperature, goes on finding how to move at all."""
    return {
        "run.steps": min(usual["run.steps"], max(SHORT_RUN, round(STEPS_SHARE * usual["run.steps"]))),
        "learner.first_temperature": min(usual["learner.first_temperature"], HOTTEST_START),
    }


def held_at_first(settings: Layer, rounds: bool, episode_limit: int) -> Layer:
    per_step = (
        1 / (settings["actors.envs"] * settings["actors.chunk_steps"])
        if rounds
        else settings["pacer.samples_per_insert"] / settings["learner.batch_size"]
    )
    layer: Layer = {"learner.anchor_updates": math.ceil(ANCHORED_SHARE * settings["run.steps"] * per_step)}
    # The first questions should be about all of an episode, and not only its start.
    whole_episodes = min(settings["actors.envs"] * episode_limit, int(WARMUP_SHARE * settings["run.steps"]))
    layer["pacer.warmup_steps"] = max(settings["pacer.warmup_steps"], whole_episodes)
    return layer | ({"actors.first_epsilon": FIRST_EPSILON} if settings["actors.exploration"] == "schedule" else {})
