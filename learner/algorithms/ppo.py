"""Proximal policy optimisation (Schulman et al. 2017)."""

import torch
from torch import Tensor

from learner.actor_critic import ActorCritic
from learner.losses import clipped_surrogate
from learner.on_policy import Round, shuffled_minibatches
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.inputs import Tensors, split
from rayward_nets.optimisers import Rate


class PPO(ActorCritic):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        super().__init__(spec, settings, seed, apart=True)

    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        settings, distribution = self._settings, self.policy.distribution
        with torch.no_grad():
            blocks = map(self._evaluate, split(round.inputs, settings.batch_size))
            old, values = (torch.cat(column) for column in zip(*blocks, strict=True))
        advantages, targets = self._estimate(round, values, self._values)
        columns = round.actions, distribution.log_prob(old, round.actions), advantages, targets
        for rows, inputs in shuffled_minibatches(round.inputs, settings.batch_size, settings.epochs):
            minibatch = inputs, *(column.index_select(0, rows) for column in columns)
            outputs, ratios = self._stepper.take(self._step, minibatch, learning_rate)
        if self._critic:
            self._fit_critic_later(self._values, self._critic_optimiser, round, targets, settings.epochs, learning_rate)
        clipped = (ratios - 1).abs() > settings.clip_range
        self.log(kl=distribution.kl(old[rows], outputs), clip_fraction=clipped.float())
        return values, targets

    def _step(self, minibatch: tuple[Tensors, Tensor, Tensor, Tensor, Tensor], rate: Rate) -> tuple[Tensor, Tensor]:
        inputs, actions, old_log_probs, advantages, targets = minibatch
        if self._critic:
            outputs, errors = self.policy.outputs(inputs), None
        else:
            outputs, predictions = self._evaluate(inputs)
            errors = predictions - targets
        ratios = (self.policy.distribution.log_prob(outputs, actions) - old_log_probs).exp()
        self._descend(-clipped_surrogate(ratios, advantages, self._settings.clip_range).mean(), outputs, errors, rate)
        return outputs.detach(), ratios.detach()
