"""Fitting the Bayesian reward anew on all labels, so that no fit depends on the ones before it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rayward_core.preferences import Segment
from rayward_core.specs import TaskSpec
from reward_model.bayesian.ensemble import BasisEnsemble
from reward_model.bayesian.regression import Prior, SparseRegression, lead_losses
from reward_model.dataset import FOLDS, steps_of
from reward_model.fitter import Fitter, mean_of_known
from reward_model.predictor import BLOCK_STEPS
from reward_model.reports import FitReport
from reward_model.settings import RewardModelSettings

REFINEMENTS = 4
REFERENCE_STEPS = 8192
LINES_VARIANCE = 16.0
"""The prior's, for all features together, in units where a typical pair differs by 1 in each."""
CURVES_SHARE = 0.1
CONSTANT_VARIANCE = 4.0
ACTION_SCEPTICISM = 4
BLUR_GROWTH = 3.0


def blurs(levels: Tensor) -> Tensor:
    """A teacher tells two speeds apart less well the greater they are (Weber's law).

    `levels` are the pairs' mean rewards, oldest first. Without this the late, noisy answers would read as a reward that
    levels off, and the agent would stop improving.
    """
    progress = (levels - levels[: max(3, len(levels) // 10)].median()).abs()
    blur = 1 + BLUR_GROWTH * progress / (progress.mean() + 1e-9)
    return blur / blur.mean()


class BayesianFitter(Fitter):
    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, centred: bool, seed: int) -> None:
        super().__init__(spec, settings, centred, seed)
        assert isinstance(self.predictor.ensemble, BasisEnsemble)
        self._ensemble = self.predictor.ensemble

    @torch.no_grad()
    def _refit(self, changes: int, steps: int) -> FitReport:
        ensemble, width = self._ensemble, self._ensemble.width
        comparisons, _, held_out = self._dataset.split()
        segments = [segment for comparison in comparisons for segment in comparison.segments]
        features, reference = self._read(segments)
        lengths = torch.tensor([len(segment) for segment in segments])
        answers = torch.tensor([comparison.second_preferred for comparison in comparisons], dtype=torch.float64)
        samples = torch.from_numpy(~held_out[:FOLDS])
        prior = self._prior()
        folds = [SparseRegression(prior, answers[sample], self._settings.random_answers) for sample in samples]

        # The first round finds the features that matter, and the second looks for interactions among them.
        for _ in range(2):
            variances = torch.stack([fold.variances for fold in folds]).mean(0)
            relevance = variances[1 : 1 + 2 * width].view(2, width).sum(0)
            ensemble.relevance.copy_((relevance / relevance.sum()).sqrt())
            sums, means = self._sums(features, lengths)
            differences = sums[1::2] - sums[::2]
            unit = differences[:, : 1 + width].square().mean().sqrt().clamp(min=1e-3 * lengths.max().item())
            middles = (sums / lengths.unsqueeze(1))[:, 1:].unflatten(0, (-1, 2)).mean(1)
            for fold, sample in zip(folds, samples, strict=True):
                for _ in range(REFINEMENTS):
                    blur = blurs(middles[sample] @ fold.weights[1:])
                    fold.refine(differences[sample] / (unit * blur).unsqueeze(1))

        modes = torch.stack([fold.weights for fold in folds]) / unit
        fold_of = torch.arange(self._settings.members) % FOLDS
        turns = math.ceil(len(fold_of) / FOLDS)
        doubts = torch.stack([fold.doubts(turns) for fold in folds], dim=1).flatten(0, 1)[: len(fold_of)] / unit
        weights = modes[fold_of] + doubts - doubts.mean(0)
        weights[:, 0] -= weights @ means
        ensemble.weights.copy_(weights)
        ensemble.normalise_on(ensemble.weights @ ensemble.basis(reference).T, self._centred)
        return self._assess(modes @ differences.T, answers, samples)

    def _read(self, segments: Sequence[Segment]) -> tuple[Tensor, Tensor]:
        """Fits the scales and knots to the segments. Returns the features of all their steps, and of a sample."""
        frames, rows, actions, ended = steps_of(segments, self._spec.stack)
        observations = self.predictor.observations(frames, rows, ended)
        self._ensemble.inputs.calibrate(observations)
        features = self._ensemble.features(observations, torch.from_numpy(actions))
        reference = features[self._rng.permutation(len(features))[:REFERENCE_STEPS]]
        self._ensemble.place_knots(reference)
        return features, reference

    def _prior(self) -> Prior:
        width, observed = self._ensemble.width, self._ensemble.inputs.spec.features
        line, curves = LINES_VARIANCE / width, CURVES_SHARE * LINES_VARIANCE
        variances = [CONSTANT_VARIANCE, *[line] * width, *[curves / width] * width, curves]
        # The agent sets its actions directly, so it exploits at once a weight that only noise has given them.
        scepticism = [1] * observed + [ACTION_SCEPTICISM] * (width - observed)
        products = self._ensemble.products
        variances += [LINES_VARIANCE / max(1, products)] * products
        by_group = torch.tensor([variances, [1, *scepticism, *scepticism, 1, *[1] * products]], dtype=torch.float64)
        return Prior(self._ensemble.groups(), *by_group)

    def _sums(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Each segment's sum of the basis, and the means that were taken off all its functions but the constant."""
        sums = torch.zeros(len(lengths), self._ensemble.weights.shape[1], dtype=torch.float64)
        owners = torch.repeat_interleave(lengths)
        for block, owner in zip(features.split(BLOCK_STEPS), owners.split(BLOCK_STEPS), strict=True):
            sums.index_add_(0, owner, self._ensemble.basis(block).double())
        means = sums.sum(0) / lengths.sum()
        means[0] = 0
        return sums - lengths.unsqueeze(1) * means, means

    def _assess(self, leads: Tensor, answers: Tensor, samples: Tensor) -> FitReport:
        losses = lead_losses(leads, answers, self._settings.random_answers)
        right = (leads * (answers - 0.5) > 0).double()
        figures = (right[~samples & (answers != 0.5)], losses[samples], losses[~samples])
        accuracy, training_loss, validation_loss = (mean_of_known(np.asarray(values)) for values in figures)
        return FitReport(0, accuracy, training_loss, validation_loss)
