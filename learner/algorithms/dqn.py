"""Deep Q-learning (Mnih et al. 2015)."""

import copy

import torch
from torch import Tensor

from learner.distributions import Greedy
from learner.losses import masked, q_target, select, shortfall, td_loss
from learner.networks import Network
from learner.off_policy import Minibatch, OffPolicyLearner
from learner.settings import LearnerSettings
from learner.value_bins import ValueBins
from rayward_core.specs import MASK, TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Adam, CentredRMSProp, Rate


class QNetwork(Network):
    distribution = Greedy()

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype, (spec.actions + settings.dueling) * max(1, settings.value_bins))
        self.bins = ValueBins(settings.value_bins) if settings.value_bins else None
        # Dueling (Wang et al. 2016) is linear: Q = V + A - mean(A), with V in the head's first output.
        mix = torch.cat([torch.ones(1, spec.actions), torch.eye(spec.actions) - 1 / spec.actions])
        self.dueling_mix: Tensor | None
        self.register_buffer("dueling_mix", mix if settings.dueling else None, persistent=False)

    def outputs(self, inputs: Tensors) -> Tensor:
        return self.values_and_logits(inputs)[0]

    def values_and_logits(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        """With bins, the logits are each action's histogram [rows, actions, bins]."""
        outputs, mix = super().outputs(inputs), self.dueling_mix
        if self.bins:
            outputs = outputs.unflatten(1, (-1, len(self.bins.centres)))
            outputs = outputs if mix is None else mix.T @ outputs
            values = self.bins.values(outputs)
        else:
            values = outputs if mix is None else outputs @ mix
        return masked(values, inputs.get(MASK)), outputs


class DQN(OffPolicyLearner):
    acting_network = QNetwork

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        torch.manual_seed(seed)
        compute = Compute.choose(spec, settings.device, settings.precision)
        self.online = self.target = QNetwork(spec, settings, compute.dtype).to(compute.device)
        if settings.target_network:
            self.target = copy.deepcopy(self.online).requires_grad_(False)
            # Whole copies can be rounded once. Averaging needs every digit.
            if settings.target_mix == 1:
                self.target.round_weights()
        self._optimiser = (
            Adam(self.online.parameters(), epsilon=1e-5)
            if settings.optimiser == "adam"
            # The paper's 0.01 is for gradients summed over the batch, and these are averaged.
            else CentredRMSProp(self.online.parameters(), epsilon=0.01 / settings.batch_size**2)
        )
        super().__init__(self.online, settings, compute, target=self.target, optimiser=self._optimiser)

    def prepare(self) -> None:
        self._renormalise(self.online.hidden_layers)
        self._sync(self.target, self.online)

    def update(self, minibatch: Minibatch, learning_rate: Rate) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            following = self.online.inputs(minibatch.next_observations)
            choosing = self.online.outputs(following) if self._settings.double else None
            targets = q_target(minibatch.returns, minibatch.discounts, self.target.outputs(following), choosing)
        values, logits = self.online.values_and_logits(self.online.inputs(minibatch.observations))
        predictions = select(values, minibatch.actions)
        if share := self._settings.advantage_learning:
            targets = targets - share * shortfall(values.detach(), predictions.detach())
        if self.online.bins:
            taken = logits.take_along_dim(minibatch.actions.long()[:, None, None], 1).squeeze(1)
            loss = (minibatch.weights * self.online.bins.losses(taken, targets)).mean()
        else:
            loss = td_loss(predictions, targets, minibatch.weights, self._settings.loss)
        self._optimiser.minimise(loss, learning_rate)
        self.log(q_loss=loss.detach(), gradient_norm=self._optimiser.gradient_norm)
        return predictions.detach(), targets
