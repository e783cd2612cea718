"""The third process: refits the ensemble as labels arrive, and re-scores replay."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence

import numpy as np
import torch

from rayward_core.experience import Chunk
from rayward_core.preferences import Comparison
from rayward_core.specs import TaskSpec
from rayward_core.weights import State, Weights
from rayward_nets.compute import Stateful, publish, restore, state_of
from reward_model.dataset import Dataset
from reward_model.predictor import RewardPredictor
from reward_model.reports import FitReport
from reward_model.settings import RewardModelSettings

FRESH_LABELS = 50


class Fitter(ABC):
    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, centred: bool, seed: int) -> None:
        torch.manual_seed(seed)
        self._spec, self._settings, self._centred = spec, settings, centred
        self._rng = np.random.default_rng(seed)
        self.predictor = RewardPredictor(spec, settings)
        self._dataset = Dataset(spec, settings, seed)
        self._foreseen: deque[bool] = deque(maxlen=FRESH_LABELS)
        self._parts: dict[str, Stateful] = {"ensemble": self.predictor.ensemble}

    @abstractmethod
    def _refit(self, changes: int, steps: int) -> FitReport:
        """Fits and normalises the ensemble, after so many `changes` to the labels and `steps` of the agent."""

    def get_state(self) -> State:
        """The state leaves out the labels, which the store has."""
        return state_of(self._parts) | {
            "counts": np.array([self.predictor.version]),
            "foreseen": np.array(self._foreseen),
        }

    def set_state(self, state: State, added: Sequence[Comparison], withdrawn: Sequence[str]) -> Weights:
        """`added` and `withdrawn` are all that `fit` had been given by then."""
        restore(self._parts, state)
        self.predictor.version = state["counts"][0].item()
        self._foreseen.extend(state["foreseen"].tolist())
        self._dataset.change(copy.deepcopy(added), withdrawn)
        return publish(self.predictor.ensemble, self.predictor.version)

    def fit(
        self, added: Sequence[Comparison], withdrawn: Sequence[str] = (), steps: int = 0
    ) -> tuple[FitReport, Weights]:
        """Takes the change in the labels and the agent's `steps` since the last call."""
        # Copies, because views would pin every message in Ray's object store.
        self._dataset.change(copy.deepcopy(added), withdrawn)
        if self.predictor.version:
            self._test_on([comparison for comparison in added if comparison.second_preferred != 0.5][-FRESH_LABELS:])
        self.predictor.version += 1
        report = self._refit(len(added) + len(withdrawn), steps) if len(self._dataset) else FitReport()
        report = dataclasses.replace(report, version=self.predictor.version)
        if len(self._foreseen) == FRESH_LABELS:
            report = dataclasses.replace(report, fresh_accuracy=float(np.mean(self._foreseen)))
        return report, publish(self.predictor.ensemble, self.predictor.version)

    def _test_on(self, fresh: Sequence[Comparison]) -> None:
        if fresh:
            returns = self.predictor.returns([segment for comparison in fresh for segment in comparison.segments])
            leads = np.diff(returns.mean(0).reshape(-1, 2))[:, 0]
            self._foreseen.extend(((leads > 0) == [c.second_preferred > 0.5 for c in fresh]).tolist())

    def score(self, chunks: dict[int, Chunk]) -> dict[int, np.ndarray]:
        return {key: self.predictor.score(chunk).rewards for key, chunk in chunks.items()}


def mean_of_known(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
