import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal

from rayward_core.settings import setting
from rayward_core.specs import TaskSpec
from reward_model.outcomes import with_outcomes

KNOT_QUANTILES = (0.2, 0.5, 0.8)
RIDGES = 128
"""The Bayesian reward has kinks at those quantiles of each feature, and along this many random directions."""
PATCH_SIDE, PATCH_FEATURES = 5, 32
OVERVIEW_CELL = 4


def patch_side(shape: Sequence[int]) -> int:
    """A picture of that shape may be smaller than the usual patch."""
    return min(PATCH_SIDE, *shape[1:])


def overview_size(shape: Sequence[int], frames: int) -> int:
    """The numbers in the overview of a stack of so many `frames`."""
    return shape[0] // frames * math.prod(math.ceil(side / OVERVIEW_CELL) for side in shape[1:])


@dataclass(frozen=True)
class RewardModelSettings:
    kind: Literal["network", "bayesian"] = setting(
        "network", "bayesian, for vectors, finds the few features that matter, and so needs fewer labels."
    )
    members: int = setting(3, "Models in the ensemble.", ge=1, le=32)
    hidden: tuple[int, ...] = setting((64, 64), "Widths of each member's dense layers.")
    convolutions: tuple[tuple[int, int, int], ...] = setting(
        ((16, 4, 4),), "For images: filters, kernel and stride of each layer."
    )
    encoder: str = setting("", "Your own torch module for each member; a run takes learner.encoder's by default.")
    spots_events: bool = setting(False, "For images: look for brief changes, which count the same anywhere.")
    patches: int = setting(
        0, "For images: in place of convolutions, look around this many pixels that changed most.", ge=0, le=256
    )
    overview: bool = setting(False, "With patches: it also sees the whole frame coarsely, and so what stands still.")
    batch_norm: bool = setting(False, "Batch normalisation after each convolution.")
    dropout: float = setting(0.0, "Dropout after each convolution.", ge=0, lt=1)
    sees_actions: bool = setting(True, "False predicts the reward from the observation alone.")
    action_outputs: bool = setting(
        False, "Each discrete action has an output of its own, so that its worth can depend on the state."
    )
    sees_endings: bool = setting(False, "Bayesian, for vectors: it also sees whether each step terminated.")
    sees_outcomes: bool = setting(False, "The same, and it sees what each step changed.")
    random_answers: float = setting(0.1, "The share of answers assumed to be random.", ge=0, lt=1)
    loss: str = setting("bradley_terry", "The loss on each label: bradley_terry, or FILE.py:FUNCTION.")
    outlier_weight: float = setting(1.0, "The weight of a label whose loss stands out in its batch.", ge=0, le=1)
    learning_rate: float = setting(1e-3, "Adam's step size.", gt=0)
    batch_size: int = setting(16, "Labels per member and update.", ge=1, le=4096)
    first_epochs: float = setting(60.0, "Passes over the up-front labels.", gt=0)
    updates_per_label: float = setting(3.0, "Updates that each later label brings.", gt=0)
    labels_per_step: float = setting(0.0, "Labels to train on for each agent step, if that brings more updates.", ge=0)
    max_updates: int = setting(5000, "The most updates in one fit; 0 is no limit.", ge=0)
    window: int = setting(0, "Fit on this many of the latest labels; 0 fits on all.", ge=0)
    l2: float = setting(1e-4, "The first weight of the L2 penalty; 0 switches it off.", ge=0)
    l2_rate: float = setting(1e-3, "How much the L2 weight may move per update; 0 fixes it.", ge=0, lt=1)
    output_penalty: float = setting(0.01, "Weight of the mean squared predicted reward in the loss.", ge=0)
    scale: float = setting(1.0, "Root mean square of each member's rewards, as the agent gets them.", gt=0)

    @property
    def looks_ahead(self) -> bool:
        return self.sees_endings or self.sees_outcomes

    @property
    def has_patches(self) -> bool:
        return self.patches > 0 and not self.encoder

    @property
    def delay(self) -> int:
        """An event shows only in the frame that its step led to, so it is paid for this many steps late."""
        return int(self.spots_events and not self.sees_actions)

    def inputs_of(self, spec: TaskSpec) -> TaskSpec:
        return with_outcomes(spec, self.sees_outcomes) if self.looks_ahead else spec

    def basis_sizes(self, spec: TaskSpec) -> tuple[int, int, int]:
        """The features that the Bayesian reward takes, all the functions that it makes of them, and its products."""
        width = self.inputs_of(spec).features + spec.actions * self.sees_actions
        products = spec.features * spec.choices * self.sees_actions * self.action_outputs
        return width, 1 + (1 + len(KNOT_QUANTILES)) * width + RIDGES + products, products


_SIGHTS = ("sees_actions", "sees_endings", "sees_outcomes")
_BAYESIAN = ("kind", "members", *_SIGHTS, "action_outputs", "random_answers", "window", "scale")
NETWORK_ONLY = tuple(field.name for field in fields(RewardModelSettings) if field.name not in _BAYESIAN)
"""To set one of these is to ask for a network."""
CONVOLUTIONS_ONLY = ("convolutions", "batch_norm", "dropout")
"""Patches take the place of these."""
