"""Q-functions, and the greedy policy that they define."""

import numpy as np
import torch
from torch import Tensor, nn

from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets import compute
from rayward_nets.layers import ConvStack, Dense, Inputs, LayerNorm


class QNetwork(nn.Module):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__()
        self.inputs = Inputs(spec, dtype, centred=settings.standardise)
        self.torso = nn.Sequential()
        width = self.inputs.shape[0]
        if spec.kind == "image":
            convolutions = ConvStack(self.inputs.shape, settings.convolutions, lambda _: nn.ReLU(inplace=True))
            self.torso.append(convolutions)
            width = convolutions.features
        for size in settings.hidden:
            self.torso.append(Dense(width, size))
            if settings.layer_norm:
                self.torso.append(LayerNorm(size))
            self.torso.append(nn.ReLU(inplace=True))
            width = size
        self.head = Dense(width, spec.actions + settings.dueling, gain=0.1)
        # Dueling (Wang et al. 2016) is linear: Q = V + A - mean(A), with V in the head's first output.
        mix = torch.cat([torch.ones(1, spec.actions), torch.eye(spec.actions) - 1 / spec.actions])
        self.dueling_mix: Tensor | None
        self.register_buffer("dueling_mix", mix if settings.dueling else None, persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        return self.values(self.inputs(observations))

    def values(self, inputs: Tensor) -> Tensor:
        # The head stays in fp32: bf16's three digits are coarser than the gaps between actions.
        outputs = self.head(self.torso(inputs).float())
        return outputs if self.dueling_mix is None else outputs @ self.dueling_mix


class QTable(nn.Module):
    table: Tensor

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(spec.states, spec.actions))

    def forward(self, observations: Tensor) -> Tensor:
        return self.table[observations[:, 0]]


class GreedyPolicy:
    """Acts on a learner's published weights, on the CPU."""

    def __init__(self, spec: TaskSpec, settings: LearnerSettings) -> None:
        dtype = compute.Compute.choose(spec, precision=settings.precision).dtype
        self._network = (QTable(spec) if settings.tabular else QNetwork(spec, settings, dtype)).requires_grad_(False)
        if isinstance(self._network, QNetwork):
            # Rounded once per load, where a network in training rounds at every call.
            self._network.torso.to(dtype)
        self._version = 0

    def load(self, weights: Weights) -> None:
        if weights.version != self._version:
            compute.load(self._network, weights)
            self._version = weights.version

    def values(self, observations: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self._network(torch.from_numpy(observations)).numpy()

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self.values(observations).argmax(1)
