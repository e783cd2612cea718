"""What an on-policy learner does with a round of steps from one policy: normalise it, and estimate its advantages."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from learner import losses
from learner.base import Learner
from learner.networks import StochasticPolicy
from learner.normalisation import Moments, RunningInputs
from learner.reports import LearnerReport
from learner.settings import LearnerSettings
from rayward_core.experience import Chunk
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets.compute import Compute, Stateful
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Optimiser, Rate

ANCHORED_ROWS = 512
LARGEST_VALUE = 10.0
"""What a typical reward at every step adds up to, once rewards are scaled."""
Critic = Callable[[Tensors], Tensor]


class Round(NamedTuple):
    """Stretches end to end, a row for each step. `closing_inputs` are what the steps marked `last` led to."""

    inputs: Tensors
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    last: Tensor
    closing_inputs: Tensors


@dataclass(frozen=True)
class _CriticStep:
    """Those of one critic are equal, so a graph that is captured in one round serves in the next."""

    critic: Critic
    optimiser: Optimiser

    def __call__(self, minibatch: tuple[Tensors, Tensor], learning_rate: Rate) -> tuple[Tensor]:
        inputs, targets = minibatch
        self.optimiser.minimise(loss := functional.mse_loss(self.critic(inputs), targets), learning_rate)
        return (loss.detach(),)


class OnPolicyLearner(Learner, ABC):
    acting_network = StochasticPolicy

    def __init__(
        self, policy: StochasticPolicy, settings: LearnerSettings, compute: Compute, **parts: Stateful
    ) -> None:
        self.policy, self._spec = policy, policy.inputs.spec
        running_inputs = RunningInputs(policy.inputs).to(compute.device)
        self._reward_moments = Moments(()).to(compute.device)
        moments = {"observation_moments": running_inputs, "reward_moments": self._reward_moments}
        super().__init__(policy, settings, compute, **moments, **parts)
        self._running_inputs = running_inputs if settings.standardise else None
        self._work_left: list[Callable[[], None]] = []

    @abstractmethod
    def update(self, round: Round, learning_rate: float) -> tuple[Tensor, Tensor]:
        """Improves the policy once. Returns the values from before it, and their targets."""

    def observe(self, *chunks: Chunk) -> tuple[LearnerReport, Weights]:
        """Takes the warm-up's steps, which only show the observations' range."""
        chunk = Chunk.join(chunks)
        self._follow_inputs(self._compute.tensors(self._spec.observations(chunk.frames, chunk.step_rows)))
        return LearnerReport(self.updates), self.weights()

    def learn(self, learning_rate: float, *chunks: Chunk) -> tuple[LearnerReport, Weights]:
        self.catch_up()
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
        with self._anchor.damping(self.updates) if self._anchor else contextlib.nullcontext():
            values, targets = self.update(round, learning_rate)
        self.updates += 1
        # Only now, so that the update saw the very policy that acted.
        self._follow_inputs(observations)
        if self._anchor:
            _, some = next(shuffled_minibatches(observations, ANCHORED_ROWS, 1))
            self._anchor.pull(some, self.updates, self._slack * learning_rate)
        return replace(self._report(values, targets), has_work_left=bool(self._work_left)), self.weights()

    def catch_up(self) -> None:
        while self._work_left:
            self._work_left.pop()()

    def _fit_critic_later(
        self, critic: Critic, optimiser: Optimiser, round: Round, targets: Tensor, epochs: int, learning_rate: float
    ) -> None:
        """The next round's advantages need a critic that has a network of its own, and its actors don't."""

        def fit() -> None:
            step = _CriticStep(critic, optimiser)
            for rows, inputs in shuffled_minibatches(round.inputs, self._settings.batch_size, epochs):
                (loss,) = self._stepper.take(step, (inputs, targets.index_select(0, rows)), learning_rate)
            self.log(value_loss=loss, value_gradient_norm=optimiser.gradient_norm)

        self._work_left.append(fit)

    def _scaled(self, rewards: Tensor) -> Tensor:
        """Rewards are never centred, which would change whether ending an episode is good."""
        if not self._settings.standardise:
            return rewards
        self._reward_moments.add(rewards)
        typical = (self._reward_moments.variance + self._reward_moments.mean.square()).sqrt().clamp(min=1e-8)
        return rewards / typical * (LARGEST_VALUE * max(1 - self._settings.gamma, 1e-3))

    @torch.no_grad()
    def _estimate(self, round: Round, values: Tensor, critic: Critic) -> tuple[Tensor, Tensor]:
        """The advantages, and the targets for `values`."""
        next_values = values.roll(-1).masked_scatter(round.last, critic(round.closing_inputs))
        errors = round.rewards + round.discounts * next_values - values
        advantages = losses.advantages(errors, round.discounts * self._settings.gae_lambda * ~round.last)
        targets = values + advantages
        if self._settings.standardise:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        return advantages, targets


def shuffled_minibatches(inputs: Tensors, size: int, epochs: int) -> Iterator[tuple[Tensor, Tensors]]:
    """Yields the rows of each minibatch, and their inputs. All are of about one size, since a scrap would be noise."""
    first = next(iter(inputs.values()))
    for _ in range(epochs):
        for rows in torch.randperm(len(first), device=first.device).tensor_split(max(1, round(len(first) / size))):
            yield rows, {name: tensor[rows] for name, tensor in inputs.items()}


def new_policy(spec: TaskSpec, settings: LearnerSettings, compute: Compute, seed: int) -> StochasticPolicy:
    torch.manual_seed(seed)
    return StochasticPolicy(spec, settings, compute.dtype).to(compute.device)
