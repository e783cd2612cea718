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
REVIEWED_LABELS, REVIEWED_PICTURE_LABELS = 400, 64
DISPUTED = 0.6


class Fitter(ABC):
    def __init__(
        self, spec: TaskSpec, settings: RewardModelSettings, centred: bool, seed: int, device: str = "cpu"
    ) -> None:
        torch.manual_seed(seed)
        self._spec, self._settings, self._centred = spec, settings, centred
        self._rng = np.random.default_rng(seed)
        self.predictor = RewardPredictor(spec, settings, device)
        self._dataset = Dataset(spec, settings, seed)
        self._foreseen: deque[bool] = deque(maxlen=FRESH_LABELS)
        self._record = np.zeros(2, np.int64)
        """These count the fresh answers that were foreseen, and all of them."""
        self._met: set[str] = set()
        self._disputes: dict[str, float] = {}
        self._parts: dict[str, Stateful] = {"ensemble": self.predictor.ensemble}

    @abstractmethod
    def _refit(self, changes: int, steps: int) -> FitReport:
        """Fits and normalises the ensemble, after so many `changes` to the labels and `steps` of the agent."""

    def get_state(self) -> State:
        """The state leaves out the labels, which the store has."""
        return state_of(self._parts) | {
            "counts": np.array([self.predictor.version]),
            "foreseen": np.array(self._foreseen),
            "record": self._record.copy(),
        }

    def set_state(self, state: State, added: Sequence[Comparison], withdrawn: Sequence[str]) -> Weights:
        """`added` and `withdrawn` are all that `fit` had been given by then."""
        restore(self._parts, state)
        self.predictor.version = state["counts"][0].item()
        self._foreseen.extend(state["foreseen"].tolist())
        self._record = state.get("record", self._record).copy()
        self._met.update(comparison.pair_id for comparison in added)
        self._dataset.change(copy.deepcopy(added), withdrawn)
        return publish(self.predictor.ensemble, self.predictor.version)

    def fit(
        self, added: Sequence[Comparison], withdrawn: Sequence[str] = (), steps: int = 0
    ) -> tuple[FitReport, Weights]:
        """Takes the change in the labels and the agent's `steps` since the last call."""
        # Copies, because views would pin every message in Ray's object store.
        self._dataset.change(copy.deepcopy(added), withdrawn)
        if self.predictor.version:
            # An answer about a pair that it has been fitted on is no test, and one that was undone is no answer.
            fresh = [one for one in added if one.pair_id not in self._met and one.label_id not in withdrawn]
            self._test_on(
                [one for one in fresh if one.second_preferred != 0.5 and not one.is_automatic][-FRESH_LABELS:]
            )
        self._met.update(comparison.pair_id for comparison in added)
        self.predictor.version += 1
        report = self._refit(len(added) + len(withdrawn), steps) if len(self._dataset) else FitReport()
        foreseen, tested = self._record.tolist()
        report = dataclasses.replace(report, version=self.predictor.version, foreseen=foreseen, fresh=tested)
        if len(self._foreseen) == FRESH_LABELS:
            report = dataclasses.replace(report, fresh_accuracy=float(np.mean(self._foreseen)))
        return report, publish(self.predictor.ensemble, self.predictor.version)

    def _test_on(self, fresh: Sequence[Comparison]) -> None:
        if fresh:
            returns = self.predictor.returns([segment for comparison in fresh for segment in comparison.segments])
            leads = np.diff(returns.mean(0).reshape(-1, 2))[:, 0]
            self._foreseen.extend(hits := ((leads > 0) == [c.second_preferred > 0.5 for c in fresh]).tolist())
            self._record += (sum(hits), len(hits))

    def review(self) -> dict[str, float]:
        """The labels that the members who hold them out dispute, each with the probability of the other answer.

        Each call judges only so many, those that have waited longest, and keeps its word on the others.
        """
        if not len(self._dataset):
            return {}
        comparisons, _, held_out = self._dataset.split()
        places = {one.label_id: place for place, one in enumerate(comparisons) if one.second_preferred != 0.5}
        judged = {label_id: doubt for label_id, doubt in self._disputes.items() if label_id in places}
        turn = [*(label_id for label_id in places if label_id not in judged), *judged]
        if turn := turn[: REVIEWED_PICTURE_LABELS if self._spec.has_pictures else REVIEWED_LABELS]:
            chosen = [places[label_id] for label_id in turn]
            returns = self.predictor.returns([segment for place in chosen for segment in comparisons[place].segments])
            odds = self.predictor.preferences(returns.reshape(len(returns), -1, 2))
            jury = held_out[:, chosen] | ~held_out[:, chosen].any(0)
            doubts = abs(np.average(odds, 0, jury) - [comparisons[place].second_preferred for place in chosen])
            judged = {key: doubt for key, doubt in judged.items() if key not in turn}
            judged |= dict(zip(turn, doubts.tolist(), strict=True))
        self._disputes = judged
        return {label_id: round(doubt, 3) for label_id, doubt in judged.items() if doubt > DISPUTED}

    def score(self, chunks: dict[int, Chunk]) -> dict[int, np.ndarray]:
        return {key: self.predictor.score(chunk).rewards for key, chunk in chunks.items()}


def mean_of_known(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
