"""Training the networks a little further with each label, under an L2 weight that follows their overfitting."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rayward_core.preferences import Comparison
from rayward_core.specs import TaskSpec
from rayward_core.weights import State, Weights
from rayward_nets.optimisers import Adam
from reward_model.dataset import Minibatch
from reward_model.fitter import Fitter, mean_of_known
from reward_model.losses import discount_outliers, find_loss
from reward_model.network.ensemble import NetworkEnsemble
from reward_model.network.events import without_bursts
from reward_model.reports import FitReport
from reward_model.settings import RewardModelSettings

UPDATES_PER_VALIDATION = 50
VALIDATION_BATCHES = 3
LEAST_FIRST_UPDATES = 100
REFERENCE_LABELS = 64
OVERFIT_BAND = (1.1, 1.5)
# Noiseless labels keep the training loss near its floor at any useful weight; unbounded, L2 would erase the model.
L2_RANGE = (0.01, 30.0)


def l2_direction(training_loss: np.ndarray, validation_loss: np.ndarray) -> np.ndarray:
    """+1 where a member overfits, -1 where it underfits, and 0 inside the band or with nothing held out (NaN)."""
    low, high = OVERFIT_BAND
    return (validation_loss > high * training_loss).astype(int) - (validation_loss < low * training_loss)


class NetworkFitter(Fitter):
    def __init__(
        self, spec: TaskSpec, settings: RewardModelSettings, centred: bool, seed: int, device: str = "cpu"
    ) -> None:
        super().__init__(spec, settings, centred, seed, device)
        assert isinstance(self.predictor.ensemble, NetworkEnsemble)
        self._ensemble, self._tensor = self.predictor.ensemble, self.predictor.compute.tensor
        self._parts["optimiser"] = self._optimiser = Adam(self._ensemble.parameters())
        self._l2 = np.full(settings.members, settings.l2)
        self._calibrated_on = 0
        self._loss = find_loss(settings.loss)

    def get_state(self) -> State:
        counts = np.array([self.predictor.version, self._calibrated_on])
        return super().get_state() | {"l2": self._l2.copy(), "counts": counts}

    def set_state(self, state: State, added: Sequence[Comparison], withdrawn: Sequence[str]) -> Weights:
        self._l2, self._calibrated_on = state["l2"].copy(), state["counts"][1].item()
        return super().set_state(state, added, withdrawn)

    def _refit(self, changes: int, steps: int) -> FitReport:
        # New scales for the inputs undo the fit. So they settle early, and a whole first fit follows each change.
        anew = self._calibrated_on < REFERENCE_LABELS and len(self._dataset) >= 2 * self._calibrated_on
        if anew:
            self._calibrate_inputs()
        report = self._train(self._updates_for(changes, steps, anew))
        raw = self.predictor.raw_on(self._dataset.latest_segments(REFERENCE_LABELS))
        self._ensemble.normalise_on(without_bursts(raw) if self._settings.spots_events else raw, self._centred)
        return report

    def _updates_for(self, changes: int, steps: int, first: bool) -> int:
        settings = self._settings
        if first:
            updates = max(LEAST_FIRST_UPDATES, settings.first_epochs * len(self._dataset) / settings.batch_size)
        else:
            updates = max(
                1, settings.updates_per_label * changes, settings.labels_per_step * steps / settings.batch_size
            )
        return math.ceil(min(updates, settings.max_updates or math.inf))

    def _calibrate_inputs(self) -> None:
        comparisons, _, _ = self._dataset.split()
        self._calibrated_on = len(comparisons)
        batch = self._dataset.assemble(comparisons, self._rng.permutation(len(comparisons))[None, :REFERENCE_LABELS])
        self._ensemble.inputs.calibrate(
            {name: self._tensor(seen[batch.real]) for name, seen in batch.observations.items()}
        )

    def _train(self, updates: int) -> FitReport:
        settings = self._settings
        comparisons, weights, held_out = self._dataset.split()
        for block in np.array_split(self._draw(weights, updates), math.ceil(updates / UPDATES_PER_VALIDATION)):
            self._ensemble.train()
            for drawn in block:
                self._update(self._dataset.assemble(comparisons, drawn))
            self._ensemble.eval()
            training_loss, _ = self._assess(comparisons, weights)
            validation_loss, accuracy = self._assess(comparisons, held_out)
            self._l2 *= (1 + settings.l2_rate) ** (len(block) * l2_direction(training_loss, validation_loss))
            self._l2 = self._l2.clip(settings.l2 * L2_RANGE[0], settings.l2 * L2_RANGE[1])
        figures = {
            "accuracy": accuracy,
            "training_loss": training_loss,
            "validation_loss": validation_loss,
            "l2": self._l2,
        }
        return FitReport(**{name: mean_of_known(values) for name, values in figures.items()})  # type: ignore[arg-type]

    def _draw(self, weights: np.ndarray, batches: int) -> np.ndarray:
        """Indices [batches, members, labels], each member's in proportion to its row of `weights`."""
        shape = (batches, self._settings.batch_size)
        return np.stack(
            [self._rng.choice(len(row), shape, p=row / row.sum() if row.any() else None) for row in weights], axis=1
        )

    def _rewards(self, batch: Minibatch) -> Tensor:
        observations = {name: self._tensor(array).flatten(1, 3) for name, array in batch.observations.items()}
        actions = self._tensor(batch.actions).flatten(1, 3)
        return self._ensemble(observations, actions).view(batch.real.shape) * self._tensor(batch.real)

    def _losses(self, batch: Minibatch, rewards: Tensor) -> Tensor:
        targets = self._tensor(batch.second_preferred)
        return self._loss(rewards.sum(3), targets, self._settings.random_answers)

    def _update(self, batch: Minibatch) -> None:
        rewards = self._rewards(batch)
        losses = discount_outliers(self._losses(batch, rewards), self._settings.outlier_weight).mean(1)
        losses = losses + self._settings.output_penalty * rewards.square().mean((1, 2, 3))
        losses = losses + self._tensor(self._l2).float() * self._ensemble.squared_weights()
        self._optimiser.minimise(losses.sum(), self._settings.learning_rate)

    @torch.no_grad()
    def _assess(self, comparisons: Sequence[Comparison], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's loss and accuracy on draws by `weights`; NaN where there is nothing to measure."""
        loss, right, decisive = torch.zeros(3, self._settings.members)
        for drawn in self._draw(weights, VALIDATION_BATCHES):
            batch = self._dataset.assemble(comparisons, drawn)
            rewards = self._rewards(batch)
            lean = torch.from_numpy(batch.second_preferred) - 0.5
            loss += self._losses(batch, rewards).mean(1).cpu() / VALIDATION_BATCHES
            right += (rewards.sum(3).diff().squeeze(2).cpu() * lean > 0).sum(1)
            decisive += (lean != 0).sum(1)
        known = weights.any(1)
        return np.where(known, loss.numpy(), np.nan), np.where(known, (right / decisive).numpy(), np.nan)
