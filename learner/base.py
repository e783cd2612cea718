"""What every learner has: a network to publish, a step size that falls, and state to carry on from."""

import math

import numpy as np
from torch import Tensor, nn

from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.errors import RaywardError
from rayward_core.weights import State, Weights
from rayward_nets.compute import Compute, Stateful, publish, restore, state_of

FINAL_RATE = 0.02


class Learner:
    """`parts` is all that changes as it learns, beside the published `network`."""

    def __init__(self, network: nn.Module, settings: LearnerSettings, compute: Compute, **parts: Stateful) -> None:
        self._published, self._settings, self._compute = network, settings, compute
        self._parts: dict[str, Stateful] = {"network": network, **parts}
        self.updates = 0

    def weights(self) -> Weights:
        return publish(self._published, self.updates + 1)

    def get_state(self) -> State:
        return state_of(self._parts) | {"updates": np.array(self.updates)}

    def checkpoint(self) -> tuple[State, Weights]:
        return self.get_state(), self.weights()

    def set_state(self, state: State) -> None:
        restore(self._parts, state)
        self.updates = state["updates"].item()

    def _learning_rate(self, progress: float) -> float:
        """`progress` is the share of the run that is done."""
        share = self._settings.decay_share
        return self._settings.learning_rate * (min(1, max(FINAL_RATE, (1 - progress) / share)) if share else 1)

    def _report(self, predictions: Tensor, targets: Tensor) -> LearnerReport:
        error = float((targets - predictions).abs().mean())
        if not math.isfinite(error):
            raise RaywardError("the values are no longer finite: lower learner.learning_rate or scale the rewards")
        return LearnerReport(self.updates, error, float(predictions.mean()))
