"""A policy and a critic that follow their gradients, as in A2C and PPO."""

from torch import Tensor, nn

from learner.networks import Network
from learner.on_policy import OnPolicyLearner, new_policy
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Adam, Joint, Rate

VALUE_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.5
EPSILON = 1e-5


class ActorCritic(OnPolicyLearner):
    """One optimiser trains both, unless the critic has a network of its own and is to be fitted `apart`."""

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int, apart: bool = False) -> None:
        compute = Compute.choose(spec, settings.device, settings.precision)
        policy = new_policy(spec, settings, compute, seed)
        # For images the values come from the policy's own torso.
        self._critic = None if spec.has_pictures else Network(spec, settings, compute.dtype, 1).to(compute.device)
        trained = nn.ModuleList(filter(None, [policy, self._critic]))
        optimisers = [Adam(one.parameters(), EPSILON, MAX_GRADIENT_NORM) for one in (trained if apart else [trained])]
        self._optimiser, self._critic_optimiser = optimisers[0], optimisers[-1]
        super().__init__(policy, settings, compute, critic=trained[1:], optimiser=Joint(optimisers))

    def _evaluate(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        if self._critic:
            return self.policy.outputs(inputs), self._values(inputs)
        return self.policy.outputs_and_values(inputs)

    def _values(self, inputs: Tensors) -> Tensor:
        return self._critic.outputs(inputs).squeeze(1) if self._critic else self.policy.outputs_and_values(inputs)[1]

    def _descend(self, policy_loss: Tensor, outputs: Tensor, errors: Tensor | None, learning_rate: Rate) -> None:
        """Takes one step on the policy's loss, the entropy of its `outputs`, and any `errors` of the critic."""
        loss, entropy = policy_loss, self.policy.distribution.entropy
        if bonus := self._settings.entropy_bonus:
            loss = loss.sub(entropy(outputs).mean(), alpha=bonus)
        if errors is not None:
            loss = loss.add(value_loss := errors.square().mean(), alpha=VALUE_WEIGHT)
            self.log(value_loss=value_loss.detach())
        self._optimiser.minimise(loss, learning_rate)
        self.log(policy_loss=policy_loss, entropy=lambda: entropy(outputs), gradient_norm=self._optimiser.gradient_norm)
