"""Advantage actor-critic, the synchronous form of Mnih et al. 2016."""

from torch import Tensor

from learner.actor_critic import ActorCritic
from learner.on_policy import Round


class A2C(ActorCritic):
    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        outputs, values = self._evaluate(round.inputs)
        advantages, targets = self._estimate(round, values, self._values)
        policy_loss = -(advantages * self.policy.distribution.log_prob(outputs, round.actions)).mean()
        self._descend(policy_loss, outputs, values - targets, learning_rate)
        return values.detach(), targets
