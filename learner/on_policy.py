"""What an on-policy learner does with a round of steps from one policy: normalise it, and estimate its advantages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from learner import losses
from learner.base import Learner
from learner.networks import StochasticPolicy
from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.experience import Chunk
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets.compute import Compute, Stateful
from rayward_nets.inputs import Tensors

LARGEST_VALUE = 10.0
"""What a typical reward at every step adds up to, once rewards are scaled."""


class Round(NamedTuple):
    """Stretches end to end, a row for each step. `closing_inputs` are what the steps marked `last` led to."""

    inputs: Tensors
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    last: Tensor
    closing_inputs: Tensors


class Moments(nn.Module):
    """The mean and variance of all rows so far (Chan et al. 1979)."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.zeros(shape))

    def add(self, rows: Tensor) -> None:
        self.count += len(rows)
        share, values = (len(rows) / self.count).float(), rows.float()
        mean = values.mean(0)
        variance = (values - mean).square().mean(0)
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)


class OnPolicyLearner(Learner, ABC):
    acting_network = StochasticPolicy

    def __init__(
        self, policy: StochasticPolicy, settings: LearnerSettings, compute: Compute, **parts: Stateful
    ) -> None:
        self.policy, self._spec = policy, policy.inputs.spec
        self._moments = {part.name: Moments(part.stacked_shape(self._spec.stack)) for part in self._spec.parts}
        self._reward_moments = Moments(()).to(compute.device)
        moments = nn.ModuleList(self._moments.values()).to(compute.device)
        super().__init__(
            policy, settings, compute, observation_moments=moments, reward_moments=self._reward_moments, **parts
        )

    @abstractmethod
    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        """Improves the policy once. Returns the values from before it, and their targets."""

    def observe(self, *chunks: Chunk) -> tuple[LearnerReport, Weights]:
        """Takes the warm-up's steps, which only show the observations' range."""
        chunk = Chunk.join(chunks)
        self._standardise(self._compute.tensors(self._spec.observations(chunk.frames, chunk.step_rows)))
        return LearnerReport(self.updates), self.weights()

    def learn(self, learning_rate: float, *chunks: Chunk) -> tuple[LearnerReport, Weights]:
        chunk, tensor = Chunk.join(chunks), self._compute.tensor
        rows = chunk.step_rows
        last = chunk.ahead[rows] == 1
        observations, closing = (
            self._compute.tensors(self._spec.observations(chunk.frames, at)) for at in (rows, rows[last] + 1)
        )
        round = Round(
            self.policy.inputs(observations),
            tensor(chunk.actions[rows]),
            self._scaled(tensor(chunk.rewards[rows])),
            tensor(chunk.discounts[rows]) * self._settings.gamma,
            tensor(last),
            self.policy.inputs(closing),
        )
        values, targets = self.update(round, learning_rate)
        self.updates += 1
        # Only now, so that the update saw the very policy that acted. An image's background soon settles.
        self._standardise({part.name: observations[part.name] for part in self._spec.parts if part.kind == "vector"})
        return self._report(values, targets), self.weights()

    def _standardise(self, observations: Tensors) -> None:
        for name, values in observations.items() if self._settings.standardise else ():
            (moments := self._moments[name]).add(values)
            self.policy.inputs.by_name[name].standardise_by(moments.mean, moments.variance)

    def _scaled(self, rewards: Tensor) -> Tensor:
        """Rewards are never centred, which would change whether ending an episode is good."""
        if not self._settings.standardise:
            return rewards
        self._reward_moments.add(rewards)
        typical = (self._reward_moments.variance + self._reward_moments.mean.square()).sqrt().clamp(min=1e-8)
        return rewards / typical * (LARGEST_VALUE * max(1 - self._settings.gamma, 1e-3))

    @torch.no_grad()
    def _estimate(self, round: Round, values: Tensor, critic: Callable[[Tensors], Tensor]) -> tuple[Tensor, Tensor]:
        """The advantages, and the targets for `values`."""
        next_values = values.roll(-1).masked_scatter(round.last, critic(round.closing_inputs))
        errors = round.rewards + round.discounts * next_values - values
        advantages = losses.advantages(errors, round.discounts * self._settings.gae_lambda * ~round.last)
        targets = values + advantages
        if self._settings.standardise:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        return advantages, targets


def new_policy(spec: TaskSpec, settings: LearnerSettings, compute: Compute, seed: int) -> StochasticPolicy:
    torch.manual_seed(seed)
    return StochasticPolicy(spec, settings, compute.dtype).to(compute.device)
