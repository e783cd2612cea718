"""Advantage actor-critic, the synchronous form of Mnih et al. 2016."""

from torch import Tensor, nn

from learner.networks import Network
from learner.on_policy import OnPolicyLearner, Round, new_policy
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Adam

VALUE_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.5


class A2C(OnPolicyLearner):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        compute = Compute.choose(spec, settings.device, settings.precision)
        policy = new_policy(spec, settings, compute, seed)
        # For images the values come from the policy's own torso.
        self._critic = None if spec.has_pictures else Network(spec, settings, compute.dtype, 1).to(compute.device)
        trained = nn.ModuleList(filter(None, [policy, self._critic]))
        self._optimiser = Adam(trained.parameters(), epsilon=1e-5, max_gradient_norm=MAX_GRADIENT_NORM)
        super().__init__(policy, settings, compute, critic=trained[1:], optimiser=self._optimiser)

    def _evaluate(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        outputs, values = self.policy.outputs_and_values(inputs)
        return outputs, self._critic.outputs(inputs)[:, 0] if self._critic else values

    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        outputs, values = self._evaluate(round.inputs)
        advantages, targets = self._estimate(round, values, lambda inputs: self._evaluate(inputs)[1])
        distribution = self.policy.distribution
        policy_loss = -(advantages * distribution.log_prob(outputs, round.actions)).mean()
        value_loss, entropy = (values - targets).square().mean(), distribution.entropy(outputs).mean()
        loss = policy_loss + VALUE_WEIGHT * value_loss - self._settings.entropy_bonus * entropy
        self._optimiser.minimise(loss, learning_rate)
        self.log(policy_loss=policy_loss.detach(), value_loss=value_loss.detach(), entropy=entropy.detach())
        self.log(gradient_norm=self._optimiser.gradient_norm)
        return values.detach(), targets
