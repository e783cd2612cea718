"""Trust region policy optimisation (Schulman et al. 2015)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.autograd import grad

from learner.networks import Network
from learner.on_policy import OnPolicyLearner, Round, new_policy
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Adam, gradients_of, trainable

BACKTRACKS = 10
SHRINKAGE = 0.8


def conjugate_gradient(times: Callable[[Tensor], Tensor], target: Tensor, steps: int) -> Tensor:
    """Solves `times(x) = target` for a positive definite matrix."""
    solution, residual, direction = torch.zeros_like(target), target, target
    size = first_size = residual @ residual
    for _ in range(steps):
        if size <= 1e-10 * first_size:
            break
        image = times(direction)
        stride = size / (direction @ image)
        solution, residual = solution + stride * direction, residual - stride * image
        size, earlier = residual @ residual, size
        direction = residual + size / earlier * direction
    return solution


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


class TRPO(OnPolicyLearner):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        # Conjugate gradients don't converge at bf16's precision.
        compute = Compute.choose(spec, settings.device, "fp32")
        policy = new_policy(spec, settings, compute, seed)
        self._parameters = trainable(policy.parameters())
        self._critic = Network(spec, settings, compute.dtype, 1).to(compute.device)
        self._optimiser = Adam(self._critic.parameters())
        super().__init__(policy, settings, compute, critic=self._critic, optimiser=self._optimiser)

    def _values(self, inputs: Tensors) -> Tensor:
        return self._critic.outputs(inputs).squeeze(1)

    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            values = self._values(round.inputs)
        advantages, targets = self._estimate(round, values, self._values)
        self.step(round.inputs, round.actions, advantages)
        self._fit_critic_later(
            self._values, self._optimiser, round, targets, self._settings.value_epochs, learning_rate
        )
        return values, targets

    def step(self, inputs: Tensors, actions: Tensor, advantages: Tensor) -> None:
        """Moves along the natural gradient, as far as the KL bound allows while the surrogate improves."""
        settings, distribution = self._settings, self.policy.distribution
        outputs = self.policy.outputs(inputs)
        old = outputs.detach()
        old_log_probs = distribution.log_prob(old, actions)

        def surrogate(new: Tensor) -> Tensor:
            ratios = (distribution.log_prob(new, actions) - old_log_probs).exp()
            return (ratios * advantages + settings.entropy_bonus * distribution.entropy(new)).mean()

        before = surrogate(outputs)
        gradient = _flat(gradients_of(before, self._parameters, retain_graph=True))
        fisher_times = self._fisher_product(outputs)
        direction = conjugate_gradient(fisher_times, gradient, settings.conjugate_steps)
        step = direction * (2 * settings.max_kl / (direction @ fisher_times(direction))).sqrt()
        with torch.no_grad():
            start = _flat(self._parameters)
            for backtrack in range(BACKTRACKS):
                self._move_to(start + SHRINKAGE**backtrack * step)
                new = self.policy.outputs(inputs)
                if (kl := distribution.kl(old, new).mean()) <= settings.max_kl and (after := surrogate(new)) > before:
                    break
            else:
                self._move_to(start)
                kl, after = torch.zeros(()), before.detach()
        self.log(policy_loss=-after, kl=kl, entropy=distribution.entropy(old), policy_gradient_norm=gradient.norm())

    def _fisher_product(self, outputs: Tensor) -> Callable[[Tensor], Tensor]:
        """J'MJ, with the outputs' Jacobian J and their own Fisher matrix M, is half the work of the KL's Hessian."""
        # J'u is linear in u, so its gradient gives products with J itself.
        probe = torch.zeros_like(outputs, requires_grad=True)
        transposed = _flat(gradients_of(outputs, self._parameters, probe, create_graph=True))

        def times(vector: Tensor) -> Tensor:
            (change,) = grad(transposed, probe, vector, retain_graph=True)
            weighted = self.policy.distribution.fisher_times(outputs.detach(), change) / len(outputs)
            return (
                _flat(gradients_of(outputs, self._parameters, weighted, retain_graph=True))
                + self._settings.damping * vector
            )

        return times

    def _move_to(self, point: Tensor) -> None:
        parts = point.split([parameter.numel() for parameter in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.copy_(part.view(parameter.shape))
