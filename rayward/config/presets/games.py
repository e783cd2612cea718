"""Defaults for a video game, which is a task with pictures whose rewards are clipped."""

import math

import numpy as np

from learner.algorithms.table import LARGEST_BINNED_VALUE
from rayward_core.settings import Layer
from rayward_core.specs import TaskSpec
from reward_model.settings import CONVOLUTIONS_ONLY

VALUE_BINS = 41
_GAME: Layer = {
    "learner.sees_changes": True,
    # A longer return blurs which action saved the ball. More copies to the target carry a reward back as quickly.
    "replay.n_step": 3,
    "learner.target_period": 100,
}
_FEW_UP_FRONT: Layer = {"labeling.max_upfront": 500}
"""Random play has only so much to show, and later levels look different."""
_WIDER_GAPS: Layer = {"learner.advantage_learning": 0.9}
"""A short run with a learned reward gains nothing by this."""
USUAL_STEPS, LONG_STEPS = 500_000, 2_500_000
_LONG: Layer = _WIDER_GAPS | {"learner.gamma": 0.99, "replay.capacity": 500_000, "reward_model.updates_per_label": 3}
"""These grow from their usual values as the steps do: a far horizon is slow to learn, and old play is poor play."""
DEEP_FROM_STEPS, DEEP_FROM_SIDE = 1_500_000, 40
_DEEP: Layer = {
    "learner.convolutions": ((32, 4, 4), (64, 3, 2), (64, 3, 1)),
    "learner.hidden": (512,),
    "learner.batch_size": 128,
}
PATCHES = 24
MOST_PIXELS_FOR_PATCHES = 2500
"""In a larger picture a patch would no longer hold a sprite."""


def for_events(spec: TaskSpec, usual: Layer, given: Layer) -> Layer:
    """For a reward that comes of brief events, whatever the algorithm. `given` is the user's."""
    if not (usual["reward_model.spots_events"] and given.get("reward_model.spots_events", True)):
        return {}
    own = ["learner.encoder", "reward_model.encoder", *(f"reward_model.{key}" for key in CONVOLUTIONS_ONLY)]
    pixels = max(math.prod(part.shape[1:]) for part in spec.parts)
    suits = spec.stack > 1 and pixels <= MOST_PIXELS_FOR_PATCHES and given.keys().isdisjoint(own)
    return {"labeling.selector": "close", "reward_model.patches": PATCHES * suits}


def for_dqn(spec: TaskSpec, usual: Layer, given: Layer) -> Layer:
    """`given` is the user's."""
    chosen = usual | given
    if not chosen["env.clip_rewards"]:
        return {}
    layer = _GAME | (_WIDER_GAPS if chosen["run.reward"] == "env" else {})
    layer |= {} if "labeling.upfront" in given else _FEW_UP_FRONT
    layer |= _for_length(spec, usual | layer, chosen["run.steps"])
    final = usual | layer | given
    largest_reward = max(1, final["reward_model.scale"])
    fits = largest_reward <= LARGEST_BINNED_VALUE * (1 - final["learner.gamma"])
    return layer | {"learner.value_bins": VALUE_BINS * (fits and "learner.loss" not in given)}


def _for_length(spec: TaskSpec, usual: Layer, steps: int) -> Layer:
    grown = {name: float(np.interp(steps, (USUAL_STEPS, LONG_STEPS), (usual[name], _LONG[name]))) for name in _LONG}
    side = min(min(part.shape[1:]) for part in spec.parts if part.kind == "image")
    deep = _DEEP if steps >= DEEP_FROM_STEPS and side >= DEEP_FROM_SIDE else {}
    return deep | {name: round(value, 4 if isinstance(usual[name], float) else None) for name, value in grown.items()}
