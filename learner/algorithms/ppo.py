"""Proximal policy optimisation (Schulman et al. 2017)."""

import torch
from torch import Tensor

from learner.actor_critic import ActorCritic
from learner.losses import clipped_surrogate
from learner.on_policy import Round, shuffled_minibatches
from rayward_nets.inputs import split


class PPO(ActorCritic):
    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        settings, distribution = self._settings, self.policy.distribution
        with torch.no_grad():
            blocks = map(self._evaluate, split(round.inputs, settings.batch_size))
            old, values = (torch.cat(column) for column in zip(*blocks, strict=True))
        advantages, targets = self._estimate(round, values, self._values)
        old_log_probs = distribution.log_prob(old, round.actions)
        for rows, inputs in shuffled_minibatches(round.inputs, settings.batch_size, settings.epochs):
            outputs, predictions = self._evaluate(inputs)
            ratios = (distribution.log_prob(outputs, round.actions[rows]) - old_log_probs[rows]).exp()
            policy_loss = -clipped_surrogate(ratios, advantages[rows], settings.clip_range).mean()
            self._descend(policy_loss, outputs, predictions - targets[rows], learning_rate)
        clipped = (ratios - 1).abs() > settings.clip_range
        self.log(kl=distribution.kl(old[rows], outputs.detach()), clip_fraction=clipped.float())
        return values, targets
