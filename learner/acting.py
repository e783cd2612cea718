"""Acting on a learner's published weights, on the CPU."""

import numpy as np
import torch

from learner.networks import Network, QNetwork, QTable, SquashedPolicy, StochasticPolicy
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets import compute

_NETWORKS = {"dqn": QNetwork, "sac": SquashedPolicy, "a2c": StochasticPolicy, "trpo": StochasticPolicy}


class NetworkPolicy:
    network: QTable | Network

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, algo: str = "dqn") -> None:
        if settings.tabular:
            self.network = QTable(spec)
        else:
            dtype = compute.Compute.choose(spec, precision=settings.precision).dtype
            network = self.network = _NETWORKS[algo](spec, settings, dtype).requires_grad_(False)
            # Rounded once per load, where a network in training rounds at every call.
            network.torso.to(dtype)

    def load(self, weights: Weights) -> None:
        compute.load(self.network, weights)

    @torch.inference_mode()
    def outputs(self, observations: np.ndarray) -> torch.Tensor:
        return self.network(torch.from_numpy(observations))

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self.network.distribution.mode(self.outputs(observations)).numpy()

    def sample(self, observations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.network.distribution.sample(self.outputs(observations).numpy(), rng)
