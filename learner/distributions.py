"""Distributions over actions, as pure functions of a network's outputs [rows, parameters]."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from learner.losses import select

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Categorical:
    """The outputs are logits, or Q-values, along their last axis."""

    def mode(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1)

    def sample(self, outputs: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (outputs + rng.gumbel(size=outputs.shape)).argmax(-1)

    def log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return select(outputs.log_softmax(1), actions)

    def mismatch(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """Each row's loss for a policy whose best action should be the given one."""
        return -self.log_prob(outputs, actions)

    def entropy(self, outputs: Tensor) -> Tensor:
        logs = outputs.log_softmax(-1)
        return -(logs.exp() * logs).sum(-1)

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        return (old.softmax(-1) * (old.log_softmax(-1) - new.log_softmax(-1))).sum(-1)

    def fisher_times(self, outputs: Tensor, change: Tensor) -> Tensor:
        """Multiplies each row's Fisher matrix for the outputs by its `change`."""
        odds = outputs.softmax(-1)
        return odds * (change - (odds * change).sum(-1, keepdim=True))


class Greedy(Categorical):
    def sample(self, outputs: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return outputs.argmax(1)


class Gaussian:
    """The outputs are the means, then the logarithms of the standard deviations."""

    def mode(self, outputs: Tensor) -> Tensor:
        return outputs.chunk(2, 1)[0].clamp(-1, 1)

    def sample(self, outputs: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        half = outputs.shape[1] // 2
        return outputs[:, :half] + np.exp(outputs[:, half:]) * noise

    def log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        means, log_stds = outputs.chunk(2, 1)
        gaps = (actions - means) / log_stds.exp()
        return -means.shape[1] * _LOG_ROOT_TWO_PI - log_stds.addcmul(gaps, gaps, value=0.5).sum(1)

    def mismatch(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """A mean beyond a bound gives the same action as the bound itself."""
        gaps = outputs.chunk(2, 1)[0] - actions
        return gaps.where((actions.abs() < 1) | (gaps * actions < 0), 0).square().sum(1)

    def entropy(self, outputs: Tensor) -> Tensor:
        return (outputs.chunk(2, 1)[1] + (0.5 + _LOG_ROOT_TWO_PI)).sum(1)

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        (old_means, old_logs), (means, logs) = old.chunk(2, 1), new.chunk(2, 1)
        scatter = ((2 * old_logs).exp() + (old_means - means).square()) / (2 * logs).exp()
        return (logs - old_logs + 0.5 * (scatter - 1)).sum(1)

    def fisher_times(self, outputs: Tensor, change: Tensor) -> Tensor:
        of_means, of_logs = change.chunk(2, 1)
        return torch.cat([of_means * (-2 * outputs.chunk(2, 1)[1]).exp(), 2 * of_logs], dim=1)


class SquashedGaussian:
    """The tanh of a Gaussian (Haarnoja et al. 2018, appendix C), with the same outputs."""

    LOG_STDS = (-7.0, 1.0)

    def mode(self, outputs: Tensor) -> Tensor:
        return outputs.chunk(2, 1)[0].tanh()

    def sample(self, outputs: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._unsquashed(torch.from_numpy(outputs), torch.from_numpy(noise))[0].tanh().numpy()

    def mismatch(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return (self.mode(outputs) - actions).square().sum(1)

    def _unsquashed(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        means, log_stds = outputs.chunk(2, 1)
        log_stds = log_stds.clamp(*self.LOG_STDS)
        return torch.addcmul(means, log_stds.exp(), noise), log_stds

    def draw(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions and their log-probabilities [rows, 1], differentiable in the outputs, given normal `noise`."""
        drawn, log_stds = self._unsquashed(outputs, noise)
        # log(1 - tanh(x)^2) = 2 (log 2 + x - softplus(2x)), which stays finite at the bounds.
        log_slopes = torch.sub(drawn, functional.softplus(drawn, beta=2), alpha=2)
        surprise = torch.add(log_stds, log_slopes, alpha=2).addcmul(noise, noise, value=0.5).sum(1, keepdim=True)
        return drawn.tanh(), -noise.shape[1] * (_LOG_ROOT_TWO_PI + 2 * math.log(2)) - surprise
