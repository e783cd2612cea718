"""What every learner does with a batch: cut it into updates, and report."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.errors import RaywardError
from rayward_core.experience import Batch, Errors
from rayward_core.weights import Weights
from rayward_nets.compute import Compute, publish

FINAL_RATE = 0.02


class Minibatch(NamedTuple):
    """Some rows of a `Batch`, on the learner's device."""

    observations: Tensor
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensor
    weights: Tensor


class Learner(ABC):
    def __init__(self, network: nn.Module, settings: LearnerSettings, compute: Compute) -> None:
        self._published, self._settings, self._compute = network, settings, compute
        self.updates = 0

    @abstractmethod
    def update(self, minibatch: Minibatch, learning_rate: float) -> tuple[Tensor, Tensor]:
        """One update. Returns the predictions from before it, and their targets."""

    def learn(self, batch: Batch, progress: float) -> tuple[LearnerReport, Errors, Weights]:
        """One update for each `batch_size` rows. `progress` is the share of the run that is done."""
        size, rate = self._settings.batch_size, self._learning_rate(progress)
        # The whole batch goes to the device at once, and nothing comes back until its last update is queued.
        columns = [self._compute.tensor(getattr(batch, name)).split(size) for name in Minibatch._fields]
        results = []
        for minibatch in zip(*columns, strict=True):
            results.append(self.update(Minibatch(*minibatch), rate))
            self.updates += 1
        predictions, targets = (torch.cat(column).cpu().numpy() for column in zip(*results, strict=True))
        errors = abs(targets - predictions)
        if not math.isfinite(errors.mean()):
            raise RaywardError("the Q-values are no longer finite: lower learner.learning_rate or scale the rewards")
        report = LearnerReport(self.updates, float(errors.mean()), float(predictions.mean()))
        return report, Errors(batch.keys.copy(), errors), self.weights()

    def weights(self) -> Weights:
        return publish(self._published, self.updates + 1)

    def _learning_rate(self, progress: float) -> float:
        share = self._settings.decay_share
        return self._settings.learning_rate * (min(1, max(FINAL_RATE, (1 - progress) / share)) if share else 1)
