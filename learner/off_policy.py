"""What a learner does with a batch from replay: cut it into updates, and keep its target network in step."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from learner.base import Learner
from learner.reports import LearnerReport
from rayward_core.experience import Batch, Errors
from rayward_core.weights import Weights
from rayward_nets.layers import Inputs


class Minibatch(NamedTuple):
    """Some rows of a `Batch`, on the learner's device."""

    observations: Tensor
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensor
    weights: Tensor


class OffPolicyLearner(Learner, ABC):
    @abstractmethod
    def update(self, minibatch: Minibatch, learning_rate: float) -> tuple[Tensor, Tensor]:
        """One update. Returns the predictions from before it, and their targets."""

    def learn(self, batch: Batch, progress: float) -> tuple[LearnerReport, Errors, Weights]:
        """One update for each `batch_size` rows."""
        size, rate = self._settings.batch_size, self._learning_rate(progress)
        # The whole batch goes to the device at once, and nothing comes back until its last update is queued.
        columns = [self._compute.tensor(getattr(batch, name)) for name in Minibatch._fields]
        inputs = getattr(self._published, "inputs", None)
        if self.updates == 0 and self._settings.standardise and isinstance(inputs, Inputs):
            inputs.calibrate(columns[0])
        results = []
        for minibatch in zip(*(column.split(size) for column in columns), strict=True):
            results.append(self.update(Minibatch(*minibatch), rate))
            self.updates += 1
        predictions, targets = (torch.cat(column).cpu() for column in zip(*results, strict=True))
        errors = Errors(batch.keys.copy(), (targets - predictions).abs().numpy())
        return self._report(predictions, targets), errors, self.weights()

    @torch.no_grad()
    def _sync(self, target: nn.Module, online: nn.Module) -> None:
        """Every C updates."""
        settings = self._settings
        if target is online or self.updates % settings.target_period:
            return
        for old, new in zip(target.parameters(), online.parameters(), strict=True):
            old.copy_(new) if settings.target_mix == 1 else old.lerp_(new, settings.target_mix)
