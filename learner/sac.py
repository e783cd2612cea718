"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018)."""

import copy
import math

import torch
from torch import Tensor, nn

from learner.losses import soft_target
from learner.networks import SquashedPolicy, TwinCritics
from learner.off_policy import Minibatch, OffPolicyLearner
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.optimisers import Adam

FIRST_TEMPERATURE = 0.2
WIDE = 128
"""From this width on, bf16's products gain more than its conversions cost."""


class SAC(OffPolicyLearner):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        torch.manual_seed(seed)
        compute = Compute.choose(spec, settings.device, settings.precision, max(settings.hidden, default=0) >= WIDE)
        self._actions = spec.actions
        self.policy = SquashedPolicy(spec, settings, compute.dtype).to(compute.device)
        self.critics = TwinCritics(self.policy.inputs, settings).to(compute.device)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False) if settings.target_network else self.critics
        self.log_temperature = nn.Parameter(torch.tensor(math.log(FIRST_TEMPERATURE), device=compute.device))
        self._critics_optimiser = Adam(self.critics.parameters())
        self._policy_optimiser = Adam([*self.policy.parameters(), self.log_temperature])
        super().__init__(
            self.policy,
            settings,
            compute,
            critics=self.critics,
            targets=self.targets,
            temperature=nn.ParameterList([self.log_temperature]),
            critics_optimiser=self._critics_optimiser,
            policy_optimiser=self._policy_optimiser,
        )

    def update(self, minibatch: Minibatch, learning_rate: float) -> tuple[Tensor, Tensor]:
        self._sync(self.targets, self.critics)
        with torch.no_grad():
            inputs, following = map(self.policy.inputs, (minibatch.observations, minibatch.next_observations))
            temperature = self.log_temperature.exp()
            next_actions, next_log_probs = self._draw(following)
            next_values = self.targets(following, next_actions)
            targets = soft_target(minibatch.returns, minibatch.discounts, next_values, next_log_probs, temperature)
        predictions = self.critics(inputs, minibatch.actions)
        self._critics_optimiser.minimise(((predictions - targets).square() * minibatch.weights).mean(), learning_rate)
        if self.updates % self._settings.policy_period == 0:
            self._improve_policy(inputs, temperature, learning_rate)
        return predictions.detach()[0], targets

    def _draw(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        noise = torch.randn(len(inputs), self._actions, device=inputs.device)
        return self.policy.distribution.draw(self.policy.outputs(inputs), noise)

    def _improve_policy(self, inputs: Tensor, temperature: Tensor, learning_rate: float) -> None:
        actions, log_probs = self._draw(inputs)
        entropy = -log_probs.mean()
        excess_entropy = entropy.detach() - self._settings.target_entropy * self._actions
        soft_value = self.critics(inputs, actions).amin(0).mean() + temperature * entropy
        self._policy_optimiser.minimise(self.log_temperature * excess_entropy - soft_value, learning_rate)
