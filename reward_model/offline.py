"""Fitting a fixed set of labels, where there is time to let the held-out ones choose the model."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch

from rayward_core.preferences import Comparison
from rayward_core.specs import TaskSpec
from reward_model.dataset import sample_weights
from reward_model.losses import bradley_terry
from reward_model.network.fitter import NetworkFitter
from reward_model.predictor import RewardPredictor
from reward_model.settings import RewardModelSettings

_NETWORK = RewardModelSettings(members=5, sees_actions=False, batch_size=32, learning_rate=3e-3, l2=1e-3, l2_rate=5e-3)
# Many members, because bagging a model this stable only adds noise until the bootstrap samples average out.
_LINEAR = dataclasses.replace(
    _NETWORK, members=24, hidden=(), learning_rate=0.02, first_epochs=20, l2=1e-4, output_penalty=0.0
)
CANDIDATES = (dataclasses.replace(_LINEAR, random_answers=0.0), _LINEAR, _NETWORK)


def fit_best(spec: TaskSpec, comparisons: Sequence[Comparison], seed: int) -> RewardPredictor:
    """The candidate with the least held-out loss. A network would lose to a line where the truth is linear."""
    fits = [_fit(spec, settings, comparisons, seed) for settings in CANDIDATES]
    losses = np.array([losses for _, losses in fits])
    return fits[int(losses[:, np.isfinite(losses).all(0)].sum(1).argmin())][0]


def _fit(
    spec: TaskSpec, settings: RewardModelSettings, comparisons: Sequence[Comparison], seed: int
) -> tuple[RewardPredictor, np.ndarray]:
    """Also returns each label's loss under the members that held it out: NaN if none did."""
    fitter = NetworkFitter(spec, settings, centred=False, seed=seed)
    fitter.fit(comparisons)
    returns = fitter.predictor.returns([segment for comparison in comparisons for segment in comparison.segments])
    held_out = np.array([sample_weights(settings, seed, c.pair_id) == 0 for c in comparisons]).T
    sums = (returns.reshape(settings.members, -1, 2) * held_out[..., None]).sum(0)
    means = torch.from_numpy(sums / held_out.sum(0).clip(min=1)[:, None])
    targets = torch.tensor([comparison.second_preferred for comparison in comparisons], dtype=means.dtype)
    losses = bradley_terry(means, targets, settings.random_answers).numpy()
    return fitter.predictor, np.where(held_out.any(0), losses, np.nan)
