"""Deep Q-learning (Mnih et al. 2015)."""

import copy

import torch
from torch import Tensor

from learner.base import Learner, Minibatch
from learner.losses import q_target, select, td_loss
from learner.networks import QNetwork
from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.experience import Batch, Errors
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets.compute import Compute
from rayward_nets.optimisers import Adam, CentredRMSProp


class DQN(Learner):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        torch.manual_seed(seed)
        compute = Compute.choose(spec, settings.device, settings.precision)
        self.online = QNetwork(spec, settings, compute.dtype).to(compute.device)
        super().__init__(self.online, settings, compute)
        self.target = self.online
        if settings.target_network:
            self.target = copy.deepcopy(self.online).requires_grad_(False)
            self.target.torso.to(compute.dtype)
        self._optimiser = (
            Adam(self.online.parameters(), epsilon=1e-5)
            if settings.optimiser == "adam"
            # The paper's 0.01 is for gradients summed over the batch, and these are averaged.
            else CentredRMSProp(self.online.parameters(), epsilon=0.01 / settings.batch_size**2)
        )

    def learn(self, batch: Batch, progress: float) -> tuple[LearnerReport, Errors, Weights]:
        if self.updates == 0 and self._settings.standardise:
            self.online.inputs.calibrate(self._compute.tensor(batch.observations))
        return super().learn(batch, progress)

    def update(self, minibatch: Minibatch, learning_rate: float) -> tuple[Tensor, Tensor]:
        settings = self._settings
        if settings.target_network and self.updates % settings.target_period == 0:
            self.target.load_state_dict(self.online.state_dict())

        predictions = select(self.online(minibatch.observations), minibatch.actions)
        with torch.no_grad():
            following = self.online.inputs(minibatch.next_observations)
            choosing = self.online.values(following) if settings.double else None
            next_values = self.target.values(following)
            targets = q_target(minibatch.returns, minibatch.discounts, next_values, choosing)
        loss = td_loss(predictions, targets, minibatch.weights, settings.loss)
        self._optimiser.minimise(loss, learning_rate)
        return predictions.detach(), targets
