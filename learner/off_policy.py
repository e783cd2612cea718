"""What a learner does with a batch from replay: cut it into updates, and keep its target network in step."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from learner.base import Learner
from learner.networks import Network
from learner.reports import LearnerReport
from rayward_core.experience import Batch, Errors
from rayward_core.weights import Weights
from rayward_nets.inputs import Tensors, split


class Minibatch(NamedTuple):
    """Some rows of a `Batch`, on the learner's device."""

    observations: Tensors
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensors
    weights: Tensor


class OffPolicyLearner(Learner, ABC):
    @abstractmethod
    def update(self, minibatch: Minibatch, learning_rate: float) -> tuple[Tensor, Tensor]:
        """Makes one update. Returns the predictions from before it, and their targets."""

    def learn(self, batch: Batch, learning_rate: float) -> tuple[LearnerReport, Errors, Weights]:
        """Makes one update for each `batch_size` rows."""
        size = self._settings.batch_size
        # The whole batch goes to the device at once, and nothing comes back until its last update is queued.
        seen, following = map(self._compute.tensors, (batch.observations, batch.next_observations))
        actions, returns, discounts, weights = (
            self._compute.tensor(column).split(size)
            for column in (batch.actions, batch.returns, batch.discounts, batch.weights)
        )
        if self.updates == 0 and self._settings.standardise and isinstance(self._published, Network):
            self._published.inputs.calibrate(seen)
        results = []
        for minibatch in zip(
            split(seen, size), actions, returns, discounts, split(following, size), weights, strict=True
        ):
            results.append(self.update(Minibatch(*minibatch), learning_rate))
            self.updates += 1
        predictions, targets = (torch.cat(column).cpu() for column in zip(*results, strict=True))
        errors = Errors(batch.keys.copy(), (targets - predictions).abs().numpy())
        return self._report(predictions, targets), errors, self.weights()

    @torch.no_grad()
    def _sync(self, target: nn.Module, online: nn.Module) -> None:
        """The target network follows the online one every C updates."""
        settings = self._settings
        if target is online or self.updates % settings.target_period:
            return
        for old, new in zip(target.parameters(), online.parameters(), strict=True):
            old.copy_(new) if settings.target_mix == 1 else old.lerp_(new, settings.target_mix)
