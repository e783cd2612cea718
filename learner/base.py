"""What every learner has: a network to publish, metrics to report, and state to carry on from."""

import importlib
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from learner.algorithms.table import Algorithm
from learner.imitation import Anchor, clone
from learner.networks import Network
from learner.normalisation import RunningInputs
from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.errors import RaywardError
from rayward_core.experience import Chunk
from rayward_core.specs import TaskSpec
from rayward_core.user_code import blaming
from rayward_core.weights import State, Weights
from rayward_nets.compute import Compute, Stateful, load, publish, restore, state_of
from rayward_nets.graphs import CapturingStepper, Stepper
from rayward_nets.inputs import Tensors

CALIBRATION_ROWS = 2048
Metric = Tensor | Callable[[], Tensor]


class Learner:
    """`parts` is all that changes as it learns, beside the published `network`."""

    acting_network: ClassVar[type[nn.Module]]
    """Actors load the weights into this. It is made from the spec, settings and a dtype, and has a `distribution`."""

    def __init__(self, network: nn.Module, settings: LearnerSettings, compute: Compute, **parts: Stateful) -> None:
        self._running_inputs: RunningInputs | None = None
        self._published, self._settings, self._compute = network, settings, compute
        self._parts: dict[str, Stateful] = {"network": network, **parts}
        self._metrics: dict[str, Metric] = {}
        self.updates = 0
        captures = settings.cuda_graphs and compute.device.type == "cuda"
        self._stepper = CapturingStepper(compute.device) if captures else Stepper()
        self._has_head_start = False
        self._anchor = Anchor(network, settings.anchor_updates) if settings.anchor_updates else None
        if self._anchor:
            self._parts |= {"guide": self._anchor.guide, "anchor_optimiser": self._anchor.optimiser}

    def start_from(self, spec: TaskSpec, policy: Weights | None, demonstrations: Chunk | None) -> Weights:
        """Takes over the policy with its normalisation, and then clones the demonstrations."""
        network, self._has_head_start = self._published, True
        if policy:
            with blaming("loading the policy to start from"):
                load(network, policy)
        if demonstrations:
            if not policy and isinstance(network, Network) and self._settings.standardise:
                rows = demonstrations.step_rows[:: math.ceil(len(demonstrations) / CALIBRATION_ROWS)]
                network.inputs.calibrate(self._compute.tensors(spec.observations(demonstrations.frames, rows)))
            clone(network, demonstrations, spec, self._compute)
        if self._running_inputs:
            self._running_inputs.adopt()
        if self._anchor:
            self._anchor.guide.load_state_dict(network.state_dict())
        return self.weights()

    @property
    def _is_first_look(self) -> bool:
        """Whether the inputs' scales are yet to be set."""
        return not (self.updates or self._has_head_start)

    @property
    def _slack(self) -> float:
        return self._anchor.slack(self.updates) if self._anchor else 1

    def _follow_inputs(self, observations: Tensors) -> None:
        """New scales change what a policy does, so those of one that is anchored move slowly."""
        if self._running_inputs:
            counted = {name: rows[: math.ceil(self._slack * len(rows))] for name, rows in observations.items()}
            self._running_inputs.follow(counted, self._is_first_look)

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
        return LearnerReport(self.updates, error, float(predictions.mean()), metrics, self._compute.gpu_fault)


def learner_class(algorithm: Algorithm) -> Any:
    """It is made from a `TaskSpec`, `LearnerSettings` and a seed."""
    file, _, name = algorithm.learner.partition(":")
    return getattr(importlib.import_module(f"learner.algorithms.{file}"), name)
