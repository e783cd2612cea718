"""Acting on a learner's published weights, on the CPU."""

import numpy as np
import torch

from learner.algorithms.table import Algorithm
from learner.base import learner_class
from learner.networks import Network
from learner.settings import LearnerSettings
from rayward_core.specs import Arrays, TaskSpec
from rayward_core.weights import Weights
from rayward_nets import compute


class NetworkPolicy:
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, algorithm: Algorithm) -> None:
        self._compute = compute.Compute.choose(spec, precision=settings.precision)
        network = learner_class(algorithm).acting_network(spec, settings, self._compute.dtype)
        self.network = network.requires_grad_(False).eval()
        if isinstance(network, Network):
            network.round_weights()

    def load(self, weights: Weights) -> None:
        compute.load(self.network, weights)

    @torch.inference_mode()
    def outputs(self, observations: Arrays) -> torch.Tensor:
        return self.network.forward(self._compute.tensors(observations))

    def __call__(self, observations: Arrays) -> np.ndarray:
        return self.network.distribution.mode(self.outputs(observations)).numpy()

    def sample(self, observations: Arrays, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.network.distribution.sample(self.outputs(observations).numpy(), noise, rng)
