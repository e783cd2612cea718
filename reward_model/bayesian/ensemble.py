"""Rewards that are weighted sums of fixed functions of the observation and the action."""

import torch
from torch import Tensor

from rayward_core.specs import TaskSpec
from rayward_nets.inputs import Tensors
from reward_model.ensemble import RewardEnsemble
from reward_model.settings import KNOT_QUANTILES, RIDGES, RewardModelSettings


class BasisEnsemble(RewardEnsemble):
    """The functions are a constant, each feature, kinks in each feature, and kinks along random directions.

    With `action_outputs` they end with the products of each discrete choice and each observed feature.
    """

    knots: Tensor
    directions: Tensor
    offsets: Tensor
    relevance: Tensor
    """The directions lean towards the features that have been found to matter."""
    weights: Tensor

    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype)
        width, functions, self.products = settings.basis_sizes(spec)
        self.width = width
        self.register_buffer("knots", torch.zeros(len(KNOT_QUANTILES), width))
        self.register_buffer("directions", torch.randn(width, RIDGES))
        self.register_buffer("offsets", torch.randn(RIDGES))
        self.register_buffer("relevance", torch.zeros(width))
        self.register_buffer("weights", torch.zeros(settings.members, functions))

    def groups(self) -> Tensor:
        """Functions that are useful or useless together share a number: 0, the lines, the curves, and the ridges.

        Each product has one of its own.
        """
        lines = 1 + torch.arange(self.width)
        curves = (lines + self.width).repeat(len(KNOT_QUANTILES))
        ridges, products = (
            lines.new_full((RIDGES,), 1 + 2 * self.width),
            2 + 2 * self.width + torch.arange(self.products),
        )
        return torch.cat([lines.new_zeros(1), lines, curves, ridges, products])

    def features(self, observations: Tensors, actions: Tensor) -> Tensor:
        chosen = [self._action_inputs(actions).float()] if self._settings.sees_actions else []
        return torch.cat([*self.inputs(observations).values(), *chosen], dim=1)

    def place_knots(self, features: Tensor) -> None:
        self.knots.copy_(features.quantile(torch.tensor(KNOT_QUANTILES), dim=0))

    def basis(self, features: Tensor) -> Tensor:
        curves = (features.unsqueeze(1) - self.knots).abs_().flatten(1)
        ridges = torch.addmm(self.offsets, features * self.relevance, self.directions, beta=2, alpha=2).abs_()
        functions = [features.new_ones(len(features), 1), features, curves, ridges]
        if self.products:
            observed, chosen = features[:, : self._spec.features, None], features[:, None, -self._spec.choices :]
            functions.append((observed * chosen).flatten(1))
        return torch.cat(functions, dim=1)

    def forward(self, observations: Tensors, actions: Tensor) -> Tensor:
        features = self.features({name: tensor[0] for name, tensor in observations.items()}, actions[0])
        return self.weights @ self.basis(features).T

    def normalise_on(self, raw: Tensor, centred: bool) -> None:
        """The members share one scale, so that the noise which tells them apart cancels in their mean."""
        super().normalise_on(raw.mean(0, keepdim=True), centred)
