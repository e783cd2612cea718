"""About how large a run's networks are, and how long their work takes, worked out without loading torch."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rayward.config.schema import Config
from rayward_core.specs import TaskSpec
from reward_model.settings import PATCH_FEATURES, RIDGES, RewardModelSettings, overview_size, patch_side

UPDATE_SECONDS = 8e-4
"""What torch takes for an update however small the network is."""
STEP_SECONDS = 5e-5
PICTURE_STEP_SECONDS = 5e-4
PRODUCTS_PER_SECOND = 1e10
PASSES_PER_UPDATE = 4
Shape = tuple[int, ...]


class Size(NamedTuple):
    weights: int
    activations: int
    """They are counted for one row, its inputs included."""
    products: int
    """The multiplications in one row's forward pass."""


class Stack(NamedTuple):
    """The layers that turn one part of an observation into so many `features`."""

    size: Size
    features: int


def networks(config: Config, spec: TaskSpec) -> int:
    """How many of about the policy's size are trained: beside it there may be a critic, or two."""
    return 2 if config.on_policy else 3 if spec.continuous else 1


def of_policy(config: Config, spec: TaskSpec) -> Size:
    if config.algorithm_name == "tabular":
        return Size(spec.states * spec.actions, spec.actions, spec.actions)
    outputs = spec.actions * max(1, config.learner.value_bins)
    pictures = functools.partial(_of_convolutions, config.learner.convolutions, False)
    return _of_network(spec, pictures, [*config.learner.hidden, outputs])


def of_reward(config: Config, spec: TaskSpec) -> Size:
    settings = config.reward_model
    if settings.kind == "bayesian":
        width, functions, _ = settings.basis_sizes(spec)
        weights = width * RIDGES + settings.members * functions
        return Size(weights, functions, weights)
    widths, actions = [*settings.hidden, 1], spec.actions * settings.sees_actions
    if settings.has_patches:
        pictures = functools.partial(_of_patches, settings, spec.stack)
    else:
        pictures = functools.partial(_of_convolutions, settings.convolutions, settings.spots_events)
    return Size(*(settings.members * amount for amount in _of_network(spec, pictures, widths, actions)))


def _of_network(spec: TaskSpec, pictures: Callable[[Shape], Stack], widths: list[int], more: int = 0) -> Size:
    """`more` is the features that join the encoder's."""
    shapes = [part.input_shape(spec.stack) for part in spec.parts]
    stacks = [pictures(shape) if len(shape) > 1 else Stack(Size(0, 0, 0), shape[0]) for shape in shapes]
    features = more + sum(stack.features for stack in stacks)
    dense = sum(inputs * outputs for inputs, outputs in itertools.pairwise([features, *widths]))
    rest = Size(dense, more + sum(map(math.prod, shapes)) + sum(widths), dense)
    return Size(*map(sum, zip(rest, *(stack.size for stack in stacks), strict=True)))


def _of_convolutions(convolutions: Sequence[tuple[int, int, int]], pooled: bool, shape: Shape) -> Stack:
    channels, *sides = shape
    weights = activations = products = 0
    for filters, kernel, stride in convolutions:
        sides = [max(0, math.ceil((side - kernel) / stride)) + 1 for side in sides]
        weights += channels * filters * kernel**2
        products += channels * filters * kernel**2 * math.prod(sides)
        activations += (channels := filters) * math.prod(sides)
    return Stack(Size(weights, activations, products), channels * (1 + sum(sides) if pooled else math.prod(sides)))


def _of_patches(settings: RewardModelSettings, frames: int, shape: Shape) -> Stack:
    pixels, cells = shape[0] * patch_side(shape) ** 2, settings.overview * overview_size(shape, frames)
    each, places = pixels + PATCH_FEATURES, sum(shape[1:])
    activations = settings.patches * (each + PATCH_FEATURES) + cells
    weights, products = (PATCH_FEATURES * inputs for inputs in (each + places + cells, settings.patches * each + cells))
    return Stack(Size(weights, activations, products), PATCH_FEATURES)


def seconds_per_unit(config: Config, spec: TaskSpec) -> dict[str, float]:
    """Rough times for each unit of a call's `size`, by its method."""
    fitting = config.reward_model
    acting = of_policy(config, spec).products / PRODUCTS_PER_SECOND
    scoring = of_reward(config, spec).products / PRODUCTS_PER_SECOND * config.learns_reward
    step = (PICTURE_STEP_SECONDS if spec.has_pictures else STEP_SECONDS) + acting + scoring
    row = networks(config, spec) * (UPDATE_SECONDS / config.learner.batch_size + PASSES_PER_UPDATE * acting)
    update = 2 * UPDATE_SECONDS + PASSES_PER_UPDATE * 2 * fitting.batch_size * config.labeling.segment_steps * scoring
    return {"collect": step, "learn": row, "fit": fitting.updates_per_label * update, "score": scoring}
