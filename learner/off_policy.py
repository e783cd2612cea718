"""What a learner does with a batch from replay: cut it into updates, and keep its target network in step."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from learner.base import Learner
from learner.networks import Network
from learner.normalisation import REMEMBERED_ROWS, RunningInputs, ValueScale
from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.experience import Batch, Errors
from rayward_core.weights import Weights
from rayward_nets.compute import Compute, Stateful
from rayward_nets.graphs import Stepper
from rayward_nets.inputs import Tensors, split
from rayward_nets.optimisers import Rate

RENORMALISE_PERIOD = 16


class Minibatch(NamedTuple):
    """Some rows of a `Batch`, on the learner's device."""

    observations: Tensors
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensors
    weights: Tensor


class OffPolicyLearner(Learner, ABC):
    def __init__(self, network: nn.Module, settings: LearnerSettings, compute: Compute, **parts: Stateful) -> None:
        super().__init__(network, settings, compute, **parts)
        self._inputs = network.inputs if isinstance(network, Network) and settings.standardise else None
        self._value_scale = ValueScale().to(compute.device)
        if self._inputs and settings.follow_inputs:
            self._running_inputs = RunningInputs(self._inputs, REMEMBERED_ROWS, settings.sparse_inputs).to(
                compute.device
            )
            self._parts["observation_moments"] = self._running_inputs
        if settings.scale_rewards:
            self._parts["value_scale"] = self._value_scale

    @abstractmethod
    def update(self, minibatch: Minibatch, learning_rate: Rate) -> tuple[Tensor, Tensor]:
        """Makes one update. Returns the predictions from before it, and their targets.

        A GPU replays its kernels, so what it does may depend only on the branch that `prepare` has given.
        """

    def prepare(self) -> Hashable:
        """Does what is due only before some updates. Returns the branch that the next one takes."""
        return None

    def learn(self, batch: Batch, learning_rate: float) -> tuple[LearnerReport, Errors, Weights]:
        """Makes one update for each `batch_size` rows."""
        size = self._settings.batch_size
        # The whole batch goes to the device at once, and nothing comes back until its last update is queued.
        seen, following = map(self._compute.tensors, (batch.observations, batch.next_observations))
        actions, returns, discounts, weights = map(
            self._compute.tensor, (batch.actions, batch.returns, batch.discounts, batch.weights)
        )
        self._follow(seen, returns, discounts)
        divisor = self._value_scale.divisor
        columns = [column.split(size) for column in (actions, returns / divisor, discounts)]
        results = []
        for minibatch in zip(split(seen, size), *columns, split(following, size), weights.split(size), strict=True):
            branch = self.prepare()
            # An anchor changes the policy's step size at every update.
            stepper = self._stepper if self._slack == 1 else Stepper()
            results.append(stepper.take(self.update, Minibatch(*minibatch), learning_rate, branch))
            if self._anchor:
                self._anchor.pull(minibatch[0], self.updates, self._policy_rate(learning_rate))
            self.updates += 1
        predictions, targets = ((torch.cat(column) * divisor).cpu() for column in zip(*results, strict=True))
        errors = Errors(batch.keys.copy(), (targets - predictions).abs().numpy())
        return self._report(predictions, targets), errors, self.weights()

    def _policy_rate(self, learning_rate: Rate) -> Rate:
        return learning_rate

    def _follow(self, observations: Tensors, returns: Tensor, discounts: Tensor) -> None:
        if self._running_inputs:
            self._follow_inputs(observations)
        elif self._inputs and self._is_first_look:
            self._inputs.calibrate(observations)
        if self._settings.scale_rewards:
            self._value_scale.follow(returns, discounts)

    @torch.no_grad()
    def _renormalise(self, layers: Iterable[nn.Module]) -> None:
        """Weights before a layer norm only grow, which would shrink the step size in effect (Lyle et al. 2024)."""
        if self._settings.unit_weights and self._settings.layer_norm and self.updates % RENORMALISE_PERIOD == 0:
            for layer in layers:
                weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
                length = weight.square().sum(-2, keepdim=True).mean(-1, keepdim=True).sqrt()
                weight.div_(length)
                bias.div_(length.view(length.shape[-bias.dim() :]))

    @torch.no_grad()
    def _sync(self, target: nn.Module, online: nn.Module) -> None:
        """The target network follows the online one every C updates."""
        settings = self._settings
        if target is online or self.updates % settings.target_period:
            return
        for old, new in zip(target.parameters(), online.parameters(), strict=True):
            old.copy_(new) if settings.target_mix == 1 else old.lerp_(new, settings.target_mix)
