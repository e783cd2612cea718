"""Defaults for how a task's observations and actions are read. All other defaults follow from that."""

import math

from actors.spaces.actions import FactoredActions
from actors.survey import Survey
from learner.algorithms.table import ALGORITHMS
from rayward.config.schema import Config, build
from rayward_core.settings import Layer

MOST_COMBINATIONS = 32
"""Among more, an agent would have to try each one for itself, though they share their parts."""


def reading_for(found: Survey, given: Layer) -> Layer:
    """`given` is what the user has asked for, or the run has inherited."""
    layer = found.family.usual_reading(found.observation_space)
    draft = build({"env.flatten": False, "env.grids": True} | layer | given)
    apart = found.observations_under(draft.env)
    pictures = [leaf for leaf in apart.leaves if leaf.kind == "image"]
    return layer | {
        # A picture needs its convolutions, and an encoder of the user's wants each array by its name.
        "env.flatten": not (pictures or draft.learner.encoder),
        "env.grids": bool(pictures) and all(leaf.keeps_cells for leaf in pictures),
        "env.relative_goal": apart.has_goal,
        "env.action_masks": found.measures.has_masks,
        "env.factor_actions": _is_better_factored(found, draft, given),
        "reward_model.encoder": draft.learner.encoder,
    }


def _is_better_factored(found: Survey, draft: Config, given: Layer) -> bool:
    actions = FactoredActions(found.action_space, draft.env.action_bounds)
    if actions.numbers or len(actions.groups) < 2:
        return False
    takes = ALGORITHMS[draft.run.algo].actions if "run.algo" in given or draft.run.preset == "nature" else "any"
    return takes == "continuous" or (takes == "any" and math.prod(actions.groups) > MOST_COMBINATIONS)
