"""Bayesian logistic regression on preferences, with automatic relevance determination (MacKay 1992)."""

from typing import NamedTuple

import torch
from torch import Tensor

from reward_model.losses import bradley_terry, with_random_answers

NEWTON_STEPS = 2
STRIDES = torch.tensor([1, 0.5, 0.2, 0.05], dtype=torch.float64)
LEAST_CURVATURE = 0.005
LEAST_VARIANCE_SHARE = 0.05
MOST_VARIANCE = 100.0


def lead_losses(leads: Tensor, second_preferred: Tensor, random_answers: float) -> Tensor:
    """The cross-entropy of each answer, given by how much the second segment is predicted to lead."""
    returns = torch.stack([torch.zeros_like(leads), leads], dim=-1)
    return bradley_terry(returns, second_preferred.expand_as(leads), random_answers)


class Prior(NamedTuple):
    """`groups` gives each weight's group, and the others have an entry for each group."""

    groups: Tensor
    variances: Tensor
    scepticism: Tensor
    """A group lasts if its weights' square is this many times what noise alone would give."""


class SparseRegression:
    """Each group of weights has a Gaussian prior whose variance follows the evidence, so useless groups die away.

    The posterior is Laplace's approximation. A row of `differences` is the second segment's basis less the first's.
    """

    def __init__(self, prior: Prior, second_preferred: Tensor, random_answers: float) -> None:
        self._groups, self._first_variances, self._scepticism = prior
        self._sizes, self._answers, self._random_answers = prior.groups.bincount(), second_preferred, random_answers
        self.variances = prior.variances
        self.weights = prior.variances.new_zeros(len(prior.groups))

    def refine(self, differences: Tensor) -> None:
        """Moves the weights towards the posterior's mode, and then the variances towards what the weights need."""
        self._stds = self._stds_for(self.variances)
        for _ in range(NEWTON_STEPS):
            self._newton_step(differences)
        determined = self._groups.bincount((self._gain * self._design.T).sum(1))
        needed = self._groups.bincount(self.weights.square()) * self._sizes / (self._scepticism * determined + 1e-9)
        self.variances = needed.clamp(max=MOST_VARIANCE).maximum(LEAST_VARIANCE_SHARE * self._first_variances)

    def doubts(self, count: int) -> Tensor:
        """Draws from the posterior, less its mean, with no group ruled out: it may only never have been asked about."""
        growth = (self.variances.sum() / self._first_variances.sum()).clamp(min=1)
        stds = self._stds_for(self.variances.maximum(growth * self._first_variances))
        design = self._design * (stds / self._stds)
        prior, answers = (torch.randn(count, size, dtype=design.dtype) for size in reversed(design.shape))
        return stds * (prior - (prior @ design.T + answers) @ _ridge_inverse(design).T)

    def _stds_for(self, variances: Tensor) -> Tensor:
        return (variances / self._sizes)[self._groups].sqrt()

    def _newton_step(self, differences: Tensor) -> None:
        leads, honest = differences @ self.weights, 1 - self._random_answers
        odds = leads.sigmoid().clamp(1e-9, 1 - 1e-9)
        preferred = with_random_answers(odds, self._random_answers)
        sensitivity = honest * odds * (1 - odds)
        slopes = (self._answers - preferred) / (preferred * (1 - preferred)) * sensitivity
        roots = sensitivity.clamp(min=LEAST_CURVATURE).sqrt()
        self._design = roots.unsqueeze(1) * differences * self._stds
        self._gain = _ridge_inverse(self._design)
        step = self._stds * (self._gain @ (roots * leads + slopes / roots)) - self.weights
        # Random answers make the loss non-convex, so a whole step can overshoot.
        tried = self.weights + STRIDES.unsqueeze(1) * step
        losses = lead_losses(tried @ differences.T, self._answers, self._random_answers).sum(1)
        self.weights = tried[(losses + (tried / self._stds).square().sum(1) / 2).argmin()]


def _ridge_inverse(design: Tensor) -> Tensor:
    """(I + X'X)^-1 X', which is also X' (I + XX')^-1: the smaller matrix is the one that is inverted."""
    if len(design) < design.shape[1]:
        return _ridge_inverse(design.T).T
    gram = design.T @ design
    gram.diagonal().add_(1)
    return torch.cholesky_inverse(torch.linalg.cholesky(gram)) @ design.T
