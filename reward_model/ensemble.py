"""Several reward models, evaluated together and averaged."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_core.specs import TaskSpec
from rayward_nets.inputs import Inputs, Tensors
from reward_model.settings import RewardModelSettings


class RewardEnsemble(nn.Module, ABC):
    """The normalisation is in buffers, so it travels and is saved with the weights."""

    centre: Tensor
    gain: Tensor

    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, dtype: torch.dtype) -> None:
        super().__init__()
        self._spec, self._settings = spec, settings
        self.inputs = Inputs(settings.inputs_of(spec), dtype)
        self.register_buffer("centre", torch.zeros(settings.members, 1))
        self.register_buffer("gain", torch.zeros(settings.members, 1))

    @abstractmethod
    def forward(self, observations: Tensors, actions: Tensor) -> Tensor:
        """Raw rewards [members, steps], from each one's own steps [members, steps, ...] or shared [1, steps, ...]."""

    def _action_inputs(self, actions: Tensor) -> Tensor:
        # A Gaussian policy can draw past the bounds, where the environment gets the bound itself.
        spec = self._spec
        return actions.clamp(-1, 1) if spec.continuous else functional.one_hot(actions.long(), spec.actions)

    def normalise_on(self, raw: Tensor, centred: bool) -> None:
        """Scales each member on its own. Centring would decide whether ending an episode is good, so it is optional."""
        self.centre.copy_(raw.mean(1, keepdim=True) * centred)
        size = (raw - self.centre).square().mean(1, keepdim=True).sqrt()
        self.gain.copy_(self._settings.scale / size.clamp(min=1e-6))

    def combine(self, raw: Tensor) -> Tensor:
        """The reward that the agent gets: the mean of the normalised members."""
        return ((raw - self.centre) * self.gain).mean(0)
