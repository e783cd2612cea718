"""Fitting a fixed set of labels on vectors, where the held-out ones choose between a line and a network."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayward_core.specs import WHOLE, TaskSpec
from rayward_nets.optimisers import Adam
from reward_model.bayesian.regression import Prior, SparseRegression, lead_losses
from reward_model.network.ensemble import NetworkEnsemble
from reward_model.predictor import RewardPredictor
from reward_model.settings import RewardModelSettings

FOLDS = 8
REFINEMENTS, WIDE_REFINEMENTS = 8, 2
WIDE = 1e9
"""From so many multiplications for each of its steps, regression gets fewer of them."""
HIDDEN = (64, 64)
MOST_MEMBERS = 5
WORK = 4.5e10
"""A network's fit makes about this many multiplications forwards, unless its fewest epochs take more."""
FEWEST_EPOCHS, ENOUGH_EPOCHS, MOST_EPOCHS = 3, 15, 60
FEWEST_UPDATES, MOST_UPDATES = 300, 4000
BATCH_PAIRS = 32
LEARNING_RATE = 1e-2
PRIOR_WEIGHT = 5.0
"""The squared weights count this much beside the sum of all labels' losses."""
CALIBRATION_PAIRS = 1000
Track = Callable[[range], Iterable[int]]


@dataclass(frozen=True)
class Segments:
    """Their steps [steps, features] lie end to end, the first and the second of each pair in turn."""

    steps: Tensor
    lengths: Tensor

    @property
    def spec(self) -> TaskSpec:
        return TaskSpec.plain("vector", tuple(self.steps.shape[1:]), actions=1)

    def rewards(self, predictor: RewardPredictor) -> Tensor:
        """Gives each member's reward [members, steps]."""
        rows = np.arange(len(self.steps))
        return predictor.raw(self.steps.numpy(), rows, np.zeros_like(rows))

    def sums(self, per_step: Tensor) -> Tensor:
        """Turns [steps, ...] into [segments, ...]."""
        zeros = per_step.new_zeros(len(self.lengths), *per_step.shape[1:])
        return zeros.index_add(0, torch.repeat_interleave(self.lengths), per_step)

    def leads(self, per_step: Tensor) -> Tensor:
        """By how much each pair's second sum is above its first."""
        return self.sums(per_step).unflatten(0, (-1, 2)).diff(dim=1).squeeze(1)

    def pairs(self, chosen: Tensor) -> "Segments":
        starts, lengths = (column.view(-1, 2)[chosen].flatten() for column in (self._starts, self.lengths))
        shifts = (starts - lengths.cumsum(0) + lengths).repeat_interleave(lengths)
        return Segments(self.steps.index_select(0, shifts + torch.arange(len(shifts))), lengths)

    @functools.cached_property
    def _starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths


def fit_best(segments: Segments, answers: Tensor, track: Track) -> RewardPredictor:
    """`track` is given the updates to count. A network would lose to a line where the truth is linear."""
    sample = segments.pairs(torch.randperm(len(answers))[:CALIBRATION_PAIRS])
    members, updates = _affordable(segments)
    folds = torch.randperm(len(answers)) % FOLDS
    trained_on, tested = folds != torch.arange(members).unsqueeze(1), (folds < members).nonzero().squeeze(1)

    def untrained(**changes: Any) -> RewardPredictor:
        predictor = RewardPredictor(segments.spec, RewardModelSettings(sees_actions=False, **changes))
        predictor.ensemble.inputs.calibrate({WHOLE: sample.steps})
        return predictor

    def held_out_loss(leads: Tensor, noise: float) -> float:
        return lead_losses(leads[folds[tested], torch.arange(len(tested))].float(), answers[tested], noise).sum().item()

    network = untrained(members=members, hidden=HIDDEN)
    inputs = Segments(network.ensemble.inputs({WHOLE: segments.steps})[WHOLE], segments.lengths)
    differences = torch.cat([inputs.leads(inputs.steps), inputs.lengths.view(-1, 2).diff()], dim=1).double()
    losses: dict[RewardPredictor, float] = {}
    for noise in (0.0, network.settings.random_answers):
        line, weights = untrained(members=1, hidden=(), random_answers=noise), _regress(differences, answers, noise)
        layer = line.ensemble.get_submodule("layers.0")
        layer.load_state_dict({"weight": weights[None, :-1, None], "bias": weights[None, -1:, None]})
        # One label can't be held out, and says too little for anything but a line.
        by_fold = [_regress(differences[own], answers[own], noise) if own.any() else weights for own in trained_on]
        losses[line] = held_out_loss(torch.stack(by_fold) @ differences[tested].T, noise)
    _train(network, inputs, answers, trained_on, updates, track)
    tests = segments.pairs(tested)
    losses[network] = held_out_loss(tests.leads(tests.rewards(network).T).T, network.settings.random_answers)
    best = min(losses, key=losses.__getitem__)
    best.ensemble.normalise_on(sample.rewards(best), centred=False)
    return best


def _affordable(segments: Segments) -> tuple[int, int]:
    """The members and the updates. Few labels need many of both, and many labels allow few."""
    widths = itertools.pairwise([segments.steps.shape[1], *HIDDEN])
    epochs = WORK / (len(segments.steps) * sum(inputs * outputs for inputs, outputs in widths))
    members = int(np.clip(epochs // ENOUGH_EPOCHS, 1, MOST_MEMBERS))
    batches = max(1, len(segments.lengths) / 2 / BATCH_PAIRS)
    wanted = min(MOST_UPDATES, max(FEWEST_UPDATES, MOST_EPOCHS * batches))
    return members, round(max(FEWEST_EPOCHS * batches, min(wanted, epochs / members * batches)))


def _train(
    network: RewardPredictor, inputs: Segments, answers: Tensor, trained_on: Tensor, updates: int, track: Track
) -> None:
    """All members see the same pairs, so that nothing is padded, and each learns from its own among them."""
    ensemble, noise = network.ensemble, network.settings.random_answers
    assert isinstance(ensemble, NetworkEnsemble)
    optimiser = Adam(ensemble.parameters())
    for update, chosen in zip(track(range(updates)), _batches(len(answers)), strict=False):
        batch = inputs.pairs(chosen)
        leads = batch.leads(ensemble.dense(batch.steps)[..., 0].T).T
        losses = (lead_losses(leads, answers[chosen], noise) * trained_on[:, chosen]).mean(1)
        losses = losses + PRIOR_WEIGHT / len(answers) * ensemble.squared_weights()
        optimiser.minimise(losses.sum(), LEARNING_RATE * min(20 * (update + 1) / updates, 1 - update / updates))


def _batches(pairs: int) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(pairs).tensor_split(max(1, round(pairs / BATCH_PAIRS)))


def _regress(differences: Tensor, answers: Tensor, noise: float) -> Tensor:
    """The weights of logistic regression, under a prior whose width follows the evidence."""
    unit = differences.square().mean().sqrt().clamp(min=1e-6)
    prior = Prior(torch.zeros(differences.shape[1], dtype=torch.int64), *differences.new_tensor([[16.0], [1.0]]))
    regression = SparseRegression(prior, answers.double(), noise)
    for _ in range(REFINEMENTS if differences.numel() * min(differences.shape) < WIDE else WIDE_REFINEMENTS):
        regression.refine(differences / unit)
    return regression.weights / unit
