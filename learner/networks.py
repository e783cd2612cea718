"""The network that policies, Q-functions and critics are made of."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from learner.distributions import Categorical, Gaussian
from learner.factored import Factored
from learner.losses import masked
from learner.settings import LearnerSettings
from rayward_core.specs import MASK, TaskSpec
from rayward_nets.encoders import Encoder, OwnEncoder, encoder_for
from rayward_nets.inputs import Inputs, MaskedInputs, Tensors
from rayward_nets.layers import ConvStack, Dense, LayerNorm

FIRST_LOG_STD = -0.5


def activation(settings: LearnerSettings) -> nn.Module:
    return nn.ReLU(inplace=True) if settings.activation == "relu" else nn.Tanh()


def encoder_of(inputs: Inputs, settings: LearnerSettings) -> Encoder | OwnEncoder:
    stack = functools.partial(ConvStack, frames=inputs.spec.stack * settings.sees_changes)
    return encoder_for(inputs.shapes, settings.encoder, settings.convolutions, stack)


class Network(nn.Module):
    """It maps observations to `width` outputs."""

    distribution: Any
    """What a policy's outputs describe."""

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype, width: int) -> None:
        super().__init__()
        self.inputs = MaskedInputs(spec, dtype, centred=settings.standardise)
        self.encoder = encoder_of(self.inputs, settings)
        self.torso, features = nn.Sequential(), self.encoder.features
        for size in settings.hidden:
            self.torso.append(Dense(features, size))
            if settings.layer_norm:
                self.torso.append(LayerNorm(size))
            self.torso.append(activation(settings))
            features = size
        self.head = Dense(features, width, gain=0.1)

    def forward(self, observations: Tensors) -> Tensor:
        return self.outputs(self.inputs.forward(observations))

    def outputs(self, inputs: Tensors) -> Tensor:
        # Calling a module looks for hooks, which takes as long as a small layer does.
        features = self.encoder.forward(inputs).to(self.inputs.dtype)
        for layer in self.torso:
            features = layer.forward(features)
        # The head stays in fp32: bf16's three digits are coarser than the gaps between actions.
        return self.head.forward(features.float())

    @property
    def hidden_layers(self) -> list[Dense]:
        return [layer for layer in self.torso if isinstance(layer, Dense)]

    def round_weights(self) -> None:
        """A network that is only ever loaded can round its weights once, where one in training does at every call."""
        self.torso.to(self.inputs.dtype)
        if isinstance(self.encoder, Encoder):
            self.encoder.to(self.inputs.dtype)


class StochasticPolicy(Network):
    """An on-policy algorithm's policy. Its last output can be the state's value, where a torso would cost too much."""

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype, spec.actions + 1)
        self.distribution = Gaussian() if spec.continuous else Categorical()
        if spec.groups:
            self.distribution = Factored(Gaussian(), spec)
        self._numbers = spec.numbers
        self.log_stds = nn.Parameter(torch.full((spec.numbers,), FIRST_LOG_STD)) if spec.numbers else None

    def outputs(self, inputs: Tensors) -> Tensor:
        return self.outputs_and_values(inputs)[0]

    def outputs_and_values(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        means, logits, values = super().outputs(inputs).split([self._numbers, self.inputs.spec.choices, 1], dim=1)
        outputs = masked(logits, inputs.get(MASK))
        if self.log_stds is not None:
            outputs = torch.cat([means, self.log_stds.expand_as(means), outputs], dim=1)
        return outputs, values.squeeze(1)
