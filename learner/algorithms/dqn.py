"""Deep Q-learning (Mnih et al. 2015)."""

import copy

import torch
from torch import Tensor

from learner.distributions import Greedy
from learner.losses import masked, q_target, select, td_loss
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
        if self.bins:
            return masked(self.bins.values(self.logits(inputs)), inputs.get(MASK))
        outputs = super().outputs(inputs)
        return masked(outputs if self.dueling_mix is None else outputs @ self.dueling_mix, inputs.get(MASK))

    def logits(self, inputs: Tensors) -> Tensor:
        """Gives each action's histogram [rows, actions, bins]."""
        assert self.bins
        logits = super().outputs(inputs).unflatten(1, (-1, len(self.bins.centres)))
        return logits if self.dueling_mix is None else self.dueling_mix.T @ logits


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
        predictions, loss = self._compare(minibatch, targets)
        self._optimiser.minimise(loss, learning_rate)
        self.log(q_loss=loss.detach(), gradient_norm=self._optimiser.gradient_norm)
        return predictions.detach(), targets

    def _compare(self, minibatch: Minibatch, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the values of the actions that were taken, and their loss."""
        inputs, actions = self.online.inputs(minibatch.observations), minibatch.actions
        if not (bins := self.online.bins):
            predictions = select(self.online.outputs(inputs), actions)
            return predictions, td_loss(predictions, targets, minibatch.weights, self._settings.loss)
        logits = self.online.logits(inputs).take_along_dim(actions.long()[:, None, None], 1).squeeze(1)
        return bins.values(logits.detach()), (minibatch.weights * bins.losses(logits, targets)).mean()
