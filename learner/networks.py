"""Q-functions, policies and critics."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from learner.distributions import Categorical, Gaussian, Greedy, SquashedGaussian
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.layers import ConvStack, Dense, Inputs, LayerNorm, MemberDense

FIRST_LOG_SPREAD = -0.5


def _convolutions(inputs: Inputs, settings: LearnerSettings) -> tuple[nn.Sequential, int]:
    """None, unless the inputs are images; and the number of features that come out."""
    if inputs.spec.kind != "image":
        return nn.Sequential(), inputs.shape[0]
    stack = ConvStack(inputs.shape, settings.convolutions, lambda _: nn.ReLU(inplace=True))
    return nn.Sequential(stack), stack.features


def _activation(settings: LearnerSettings) -> nn.Module:
    return nn.ReLU(inplace=True) if settings.activation == "relu" else nn.Tanh()


class Network(nn.Module):
    """From observations to `width` outputs."""

    distribution: Any
    """What a policy's outputs describe."""

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype, width: int) -> None:
        super().__init__()
        self.inputs = Inputs(spec, dtype, centred=settings.standardise)
        self.torso, features = _convolutions(self.inputs, settings)
        for size in settings.hidden:
            self.torso.append(Dense(features, size))
            if settings.layer_norm:
                self.torso.append(LayerNorm(size))
            self.torso.append(_activation(settings))
            features = size
        self.head = Dense(features, width, gain=0.1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.outputs(self.inputs(observations))

    def outputs(self, inputs: Tensor) -> Tensor:
        # The head stays in fp32: bf16's three digits are coarser than the gaps between actions.
        return self.head(self.torso(inputs.to(self.inputs.dtype)).float())


class QNetwork(Network):
    distribution = Greedy()

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype, spec.actions + settings.dueling)
        # Dueling (Wang et al. 2016) is linear: Q = V + A - mean(A), with V in the head's first output.
        mix = torch.cat([torch.ones(1, spec.actions), torch.eye(spec.actions) - 1 / spec.actions])
        self.dueling_mix: Tensor | None
        self.register_buffer("dueling_mix", mix if settings.dueling else None, persistent=False)

    def outputs(self, inputs: Tensor) -> Tensor:
        outputs = super().outputs(inputs)
        return outputs if self.dueling_mix is None else outputs @ self.dueling_mix


class QTable(nn.Module):
    distribution = Greedy()
    table: Tensor

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(spec.states, spec.actions))

    def forward(self, observations: Tensor) -> Tensor:
        return self.table[observations[:, 0]]


class SquashedPolicy(Network):
    """SAC's."""

    distribution = SquashedGaussian()

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype, 2 * spec.actions)


class StochasticPolicy(Network):
    """A2C's and TRPO's. A last output can hold the state's value, where a torso of its own would cost too much."""

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype, spec.actions + 1)
        self.distribution = Gaussian() if spec.continuous else Categorical()
        self.log_spreads = nn.Parameter(torch.full((spec.actions,), FIRST_LOG_SPREAD)) if spec.continuous else None

    def outputs(self, inputs: Tensor) -> Tensor:
        return self.outputs_and_values(inputs)[0]

    def outputs_and_values(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        both = super().outputs(inputs)
        outputs = both[:, :-1]
        if self.log_spreads is not None:
            outputs = torch.cat([outputs, self.log_spreads.expand_as(outputs)], dim=1)
        return outputs, both[:, -1]


class TwinCritics(nn.Module):
    """Two Q-functions of a continuous action, evaluated together. For images they share the convolutions."""

    def __init__(self, inputs: Inputs, settings: LearnerSettings) -> None:
        super().__init__()
        self._dtype, self._layer_norm = inputs.dtype, settings.layer_norm
        self.convolutions, features = _convolutions(inputs, settings)
        *widths, last = features + inputs.spec.actions, *settings.hidden
        self.layers = nn.ModuleList(MemberDense(2, *sizes) for sizes in itertools.pairwise([*widths, last]))
        self.activation = _activation(settings)
        self.head = MemberDense(2, last, 1)

    def forward(self, inputs: Tensor, actions: Tensor) -> Tensor:
        """Values [2, rows]."""
        features = torch.cat([self.convolutions(inputs), actions], dim=1).to(self._dtype).expand(2, -1, -1)
        for layer in self.layers:
            features = layer(features)
            if self._layer_norm:
                features = functional.layer_norm(features, features.shape[2:])
            features = self.activation(features)
        return self.head(features.float()).squeeze(2)
