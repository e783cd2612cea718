"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018)."""

import copy
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

from learner.distributions import SquashedGaussian
from learner.factored import Factored
from learner.losses import cautious_value, masked, soft_target
from learner.networks import Network, activation, encoder_of
from learner.normalisation import USUAL_VALUE
from learner.off_policy import Minibatch, OffPolicyLearner
from learner.settings import LearnerSettings
from rayward_core.specs import MASK, TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Inputs, Tensors
from rayward_nets.layers import MemberDense, PlainLayerNorm
from rayward_nets.optimisers import Adam, Rate

WIDE = 128
"""From this width on, bf16's products gain more than its conversions cost."""
CHOICE_ENTROPY = 0.25
"""The share of their greatest entropy that discrete choices keep."""


class SquashedPolicy(Network):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype, 2 * spec.numbers + spec.choices)
        self.distribution = Factored(SquashedGaussian(), spec) if spec.groups else SquashedGaussian()

    def outputs(self, inputs: Tensors) -> Tensor:
        return masked(super().outputs(inputs), inputs.get(MASK))


class Critics(nn.Module):
    """Q-functions, evaluated together. They share an encoder.

    An action's numbers are inputs. Each discrete choice adds an output of its own (Seyde et al. 2023), so the
    policy's probabilities in place of its choices give the exact expectation.
    """

    def __init__(self, inputs: Inputs, settings: LearnerSettings) -> None:
        super().__init__()
        self._dtype, self._count, self._spec = inputs.dtype, settings.critics, inputs.spec
        self.encoder = encoder_of(inputs, settings)
        *widths, last = self.encoder.features + inputs.spec.numbers, *settings.hidden
        self.layers = nn.ModuleList(MemberDense(self._count, *sizes) for sizes in itertools.pairwise([*widths, last]))
        self.norms = nn.ModuleList(
            PlainLayerNorm(width, inputs.dtype) if settings.layer_norm else nn.Identity() for width in settings.hidden
        )
        self.activation = activation(settings)
        self.head = MemberDense(self._count, last, 1 + inputs.spec.choices, gain=0.1)

    def forward(self, inputs: Tensors, actions: Tensor) -> Tensor:
        """Returns the values [critics, rows]."""
        numbers, choices = actions.split([self._spec.numbers, self._spec.choices], dim=1)
        features = torch.cat([self.encoder.forward(inputs), numbers], dim=1).to(self._dtype).expand(self._count, -1, -1)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            features = self.activation.forward(norm.forward(layer.forward(features)))
        outputs = self.head.forward(features.float())
        return outputs[..., 0] + (outputs[..., 1:] * choices).sum(2) if self._spec.groups else outputs.squeeze(2)


class SAC(OffPolicyLearner):
    acting_network = SquashedPolicy

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        torch.manual_seed(seed)
        compute = Compute.choose(spec, settings.device, settings.precision, max(settings.hidden, default=0) >= WIDE)
        self._numbers = spec.numbers
        self._effort_cost = settings.effort_cost * USUAL_VALUE * (1 - settings.gamma) if spec.numbers else 0
        # Numbers and choices have a temperature each, or the entropy of one would make up for the other's.
        entropies = [settings.target_entropy * spec.numbers]
        entropies += [CHOICE_ENTROPY * sum(map(math.log, spec.groups))] * bool(spec.groups)
        self._target_entropies = torch.tensor(entropies, device=compute.device)
        self.policy = SquashedPolicy(spec, settings, compute.dtype).to(compute.device)
        self.critics = Critics(self.policy.inputs, settings).to(compute.device)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False) if settings.target_network else self.critics
        self.log_temperature = nn.Parameter(
            torch.full_like(self._target_entropies, math.log(settings.first_temperature))
        )
        self._critics_optimiser = Adam(self.critics.parameters())
        self._policy_optimiser = Adam([*self.policy.parameters(), self.log_temperature])
        self._helper = None
        # A small network's steps are too brief to be shared among threads one by one.
        if settings.threads > 1 and compute.device.type == "cpu" and not (spec.has_pictures or settings.encoder):
            torch.set_num_threads(settings.threads // 2)
            self._helper = ThreadPoolExecutor(1)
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

    def prepare(self) -> bool:
        self._renormalise([*self.critics.layers, *self.policy.hidden_layers])
        self._sync(self.targets, self.critics)
        return self._improves_policy

    @property
    def _improves_policy(self) -> bool:
        return self.updates % self._settings.policy_period == 0

    def update(self, minibatch: Minibatch, learning_rate: Rate) -> tuple[Tensor, Tensor]:
        """With a second thread the policy's gradient is found meanwhile, and so from the critics before their step."""
        inputs, temperature = self.policy.inputs(minibatch.observations), self.log_temperature.detach().exp()
        improves_policy = self._improves_policy
        # Two threads would draw in no fixed order.
        next_noise, noise = self._noise(minibatch), self._noise(minibatch) if improves_policy else torch.empty(0)
        meanwhile = None
        if improves_policy and self._helper:
            meanwhile = self._helper.submit(self._differentiate_policy, inputs, noise, temperature)
        predictions, targets = self._differentiate_critics(minibatch, inputs, next_noise, temperature)
        if meanwhile:
            meanwhile.result()
        self._critics_optimiser.step(learning_rate)
        if improves_policy:
            if not meanwhile:
                self._differentiate_policy(inputs, noise, temperature)
            self._policy_optimiser.step(self._policy_rate(learning_rate))
        return predictions, targets

    def _policy_rate(self, learning_rate: Rate) -> Rate:
        """An anchor holds only the policy's outputs. Small steps keep its features too."""
        return self._slack * learning_rate

    def _noise(self, minibatch: Minibatch) -> Tensor:
        return torch.randn(len(minibatch.actions), self._numbers, device=minibatch.actions.device)

    def _draw(self, inputs: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        return self.policy.distribution.draw(self.policy.outputs(inputs), noise)

    def _differentiate_critics(
        self, minibatch: Minibatch, inputs: Tensors, noise: Tensor, temperature: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            following = self.policy.inputs(minibatch.next_observations)
            next_actions, next_log_probs = self._draw(following, noise)
            next_values = cautious_value(self.targets(following, next_actions), self._settings.pessimism)
            targets = soft_target(minibatch.returns, minibatch.discounts, next_values, next_log_probs, temperature)
        predictions = self.critics(inputs, minibatch.actions)
        loss = ((predictions - targets).square() * minibatch.weights).mean()
        self._critics_optimiser.differentiate(loss)
        self.log(critic_loss=loss.detach(), critic_gradient_norm=self._critics_optimiser.gradient_norm)
        return predictions.detach()[0], targets

    def _differentiate_policy(self, inputs: Tensors, noise: Tensor, temperature: Tensor) -> None:
        actions, log_probs = self._draw(inputs, noise)
        entropy = -log_probs.mean(0)
        values = cautious_value(self.critics(inputs, actions), self._settings.pessimism)
        soft_value = values.mean() + temperature @ entropy
        if self._effort_cost:
            soft_value = soft_value - self._effort_cost * actions[:, : self._numbers].square().mean()
        temperature_loss = self.log_temperature @ (entropy.detach() - self._target_entropies)
        self._policy_optimiser.differentiate(temperature_loss - soft_value)
        self.log(policy_loss=soft_value.detach().neg, policy_gradient_norm=self._policy_optimiser.gradient_norm)
        self.log(entropy=entropy.detach().sum, temperature=temperature[-1], temperature_loss=temperature_loss.detach())
