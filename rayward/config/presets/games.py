"""Defaults for DQN on a video game, which is a task with pictures whose rewards are clipped."""

from learner.algorithms.table import LARGEST_BINNED_VALUE
from rayward_core.settings import Layer

VALUE_BINS = 41
_GAME: Layer = {"learner.sees_changes": True, "replay.n_step": 3, "learner.target_period": 100}
"""A longer return blurs which action saved the ball. More copies to the target carry a reward back as quickly."""


def for_a_game(usual: Layer, given: Layer) -> Layer:
    """`given` is the user's."""
    final = usual | given
    if not final["env.clip_rewards"]:
        return {}
    largest_reward = max(1, final["reward_model.scale"])
    fits = largest_reward <= LARGEST_BINNED_VALUE * (1 - final["learner.gamma"])
    return _GAME | {"learner.value_bins": VALUE_BINS * (fits and "learner.loss" not in given)}
