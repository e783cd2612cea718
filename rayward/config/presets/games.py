"""Defaults for DQN on a video game, which is a task with pictures whose rewards are clipped."""

from learner.algorithms.table import LARGEST_BINNED_VALUE
from rayward_core.settings import Layer

VALUE_BINS = 41


def for_a_game(usual: Layer, given: Layer) -> Layer:
    """`given` is the user's."""
    final = usual | given
    if not final["env.clip_rewards"]:
        return {}
    largest_reward = max(1, final["reward_model.scale"])
    fits = largest_reward <= LARGEST_BINNED_VALUE * (1 - final["learner.gamma"])
    return {"learner.sees_changes": True, "learner.value_bins": VALUE_BINS * (fits and "learner.loss" not in given)}
