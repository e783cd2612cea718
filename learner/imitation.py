"""Teaching a policy another's actions: cloning demonstrations, and holding on to what it knew at the start."""

import contextlib
import copy
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from learner.networks import Network
from rayward_core.experience import Chunk
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Adam, Rate

CLONING_EPOCHS = 200
FEWEST_CLONING_UPDATES, MOST_CLONING_UPDATES = 300, 5000
CLONING_BATCH, PICTURE_CLONING_BATCH = 256, 32
CLONING_RATE = 2e-3
JITTER = 0.1
"""Vectors get this many standard deviations of noise, so that a clone finds its way back from a small slip."""
CLONE_LOG_STD = math.log(0.25)
"""Demonstrations don't say how widely to explore around them."""
NOISE_WEIGHT = 0.1
"""A change of a log standard deviation moves a drawn action by about the root of this times as much."""
LEAST_SLACK = 0.005
MOST_PULLS = 3


def clone(policy: Any, demonstrations: Chunk, spec: TaskSpec, compute: Compute) -> None:
    """Fits the `policy`, a learner's acting network, to the demonstrated actions."""
    steps, size = demonstrations.step_rows, PICTURE_CLONING_BATCH if spec.has_pictures else CLONING_BATCH
    updates = min(MOST_CLONING_UPDATES, max(FEWEST_CLONING_UPDATES, CLONING_EPOCHS * len(steps) // size))
    vectors = {part.name for part in spec.parts if part.kind == "vector"}
    optimiser = Adam(policy.parameters())
    for update in range(updates):
        rows = steps[torch.randint(len(steps), (size,)).numpy()]
        seen = compute.tensors(spec.observations(demonstrations.frames, rows))
        for name in vectors:
            seen[name] = seen[name] + JITTER * seen[name].std(0) * torch.randn_like(seen[name])
        outputs = policy(seen)
        loss = policy.distribution.mismatch(outputs, compute.tensor(demonstrations.actions[rows]))
        loss = loss + _noise_mismatch(_log_stds(outputs, spec.numbers), CLONE_LOG_STD)
        optimiser.minimise(loss.mean(), CLONING_RATE * (1 - update / updates))


def _log_stds(outputs: Tensor, numbers: int) -> Tensor:
    return outputs[:, numbers : 2 * numbers]


def _noise_mismatch(log_stds: Tensor, wanted: Tensor | float) -> Tensor:
    return NOISE_WEIGHT * (log_stds - wanted).square().sum(1)


class Anchor:
    """It keeps a policy near its `guide`, with more slack at each of so many `updates`.

    A new critic and a reward from a few labels would undo in seconds what the policy knew. A bound on the distance
    needs no weight that suits the reward's scale, and so is the same for every algorithm. It covers the noise of an
    action's numbers too, since a body keeps its balance only if that stays small at the right moments.
    """

    def __init__(self, policy: Any, updates: int) -> None:
        self._policy, self._updates = policy, updates
        self._numbers = policy.inputs.spec.numbers if isinstance(policy, Network) else 0
        self.guide = copy.deepcopy(policy).requires_grad_(False)
        self.optimiser = Adam(policy.parameters())

    def slack(self, update: int) -> float:
        return min(1, max(LEAST_SLACK, (update / self._updates) ** 3))

    @contextlib.contextmanager
    def damping(self, update: int) -> Iterator[None]:
        """The policy keeps only the slack's share of what changes within, so that a few steps can pull it back."""
        before = [parameter.detach().clone() for parameter in self.optimiser.parameters]
        yield
        for parameter, old in zip(self.optimiser.parameters, before, strict=True):
            parameter.detach().lerp_(old, 1 - self.slack(update))

    def pull(self, observations: Tensors, update: int, learning_rate: Rate) -> None:
        """Takes steps towards the guide until the policy is within the slack, on these observations."""
        if update >= self._updates:
            return
        slack, distribution = self.slack(update), self._policy.distribution
        guided = self.guide(observations)
        actions, log_stds = distribution.mode(guided), _log_stds(guided, self._numbers)
        for _ in range(MOST_PULLS):
            outputs = self._policy(observations)
            noise = _noise_mismatch(_log_stds(outputs, self._numbers), log_stds)
            of_actions = distance(distribution.mode(outputs.detach()), actions)
            if of_actions**2 + noise.detach().mean() / max(1, self._numbers) <= slack**2:
                return
            self.optimiser.minimise((distribution.mismatch(outputs, actions) + noise).mean(), learning_rate)


def distance(actions: Tensor, others: Tensor) -> Tensor:
    """This is the root mean square of the difference for vectors, and the share that differ for indices."""
    return (
        (actions - others).square().mean().sqrt() if actions.is_floating_point() else (actions != others).float().mean()
    )
