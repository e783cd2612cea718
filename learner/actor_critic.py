"""A policy and a critic that one optimiser trains together, as A2C and PPO do."""

from torch import Tensor, nn

from learner.networks import Network
from learner.on_policy import OnPolicyLearner, new_policy
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Adam

VALUE_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.5


class ActorCritic(OnPolicyLearner):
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

    def _values(self, inputs: Tensors) -> Tensor:
        return self._evaluate(inputs)[1]

    def _descend(self, policy_loss: Tensor, outputs: Tensor, errors: Tensor, learning_rate: float) -> None:
        """Takes one step on the policy's loss, the entropy of its `outputs`, and the critic's `errors`."""
        value_loss, entropy = errors.square().mean(), self.policy.distribution.entropy(outputs).mean()
        loss = policy_loss + VALUE_WEIGHT * value_loss - self._settings.entropy_bonus * entropy
        self._optimiser.minimise(loss, learning_rate)
        self.log(policy_loss=policy_loss.detach(), value_loss=value_loss.detach(), entropy=entropy.detach())
        self.log(gradient_norm=self._optimiser.gradient_norm)
