"""What every learner has: a network to publish, metrics to report, and state to carry on from."""

import importlib
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from learner.algorithms.table import Algorithm
from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.errors import RaywardError
from rayward_core.weights import State, Weights
from rayward_nets.compute import Compute, Stateful, publish, restore, state_of

Metric = Tensor | Callable[[], Tensor]


class Learner:
    """`parts` is all that changes as it learns, beside the published `network`."""

    acting_network: ClassVar[type[nn.Module]]
    """Actors load the weights into this. It is made from the spec, settings and a dtype, and has a `distribution`."""

    def __init__(self, network: nn.Module, settings: LearnerSettings, compute: Compute, **parts: Stateful) -> None:
        self._published, self._settings, self._compute = network, settings, compute
        self._parts: dict[str, Stateful] = {"network": network, **parts}
        self._metrics: dict[str, Metric] = {}
        self.updates = 0

    def log(self, **metrics: Metric) -> None:
        """Each one's latest mean goes to the run's metrics. One that takes work to compute is given as a function."""
        self._metrics |= metrics

    def weights(self) -> Weights:
        return publish(self._published, self.updates + 1)

    def get_state(self) -> State:
        return state_of(self._parts) | {"updates": np.array(self.updates)}

    def checkpoint(self) -> tuple[State, Weights]:
        return self.get_state(), self.weights()

    def set_state(self, state: State) -> None:
        restore(self._parts, state)
        self.updates = state["updates"].item()

    @torch.no_grad()
    def _report(self, predictions: Tensor, targets: Tensor) -> LearnerReport:
        error = float((targets - predictions).abs().mean())
        if not math.isfinite(error):
            raise RaywardError("the values are no longer finite: lower learner.learning_rate or scale the rewards")
        metrics = {name: float((value() if callable(value) else value).mean()) for name, value in self._metrics.items()}
        return LearnerReport(self.updates, error, float(predictions.mean()), metrics)


def learner_class(algorithm: Algorithm) -> Any:
    """It is made from a `TaskSpec`, `LearnerSettings` and a seed."""
    file, _, name = algorithm.learner.partition(":")
    return getattr(importlib.import_module(f"learner.algorithms.{file}"), name)
