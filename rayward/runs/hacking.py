"""Noticing that the agent exploits the reward model."""

from collections.abc import Iterable

import numpy as np

from rayward.config.schema import Config
from rayward.runs.figures import Row
from rayward_core.user_code import names_a_function

STAGES = 8
MOST_ROWS = 400
LEAST_CHANGE = 0.25
"""This is a share of all that a return has ranged over."""
LEAST_NOISES = 3
LEAST_ACCURACY_FALL = 0.2
NEAR_CHANCE = 0.55
_WATCHED = ("predicted_return", "episode_return", "reward_fresh_accuracy")


class Watch:
    """Cuts the run so far into stages, and compares the last with each earlier one and with the very start."""

    def __init__(self, config: Config, history: Iterable[Row] = ()) -> None:
        # A teacher function has aims of its own, which the environment's reward says nothing about.
        self._trusts_return = not names_a_function(config.labeling.teacher)
        self._rows: list[list[float | None]] = []
        self._seen, self._stride = 0, 1
        for row in history:
            self.add(row)

    def add(self, row: Row) -> None:
        if row["predicted_return"] is not None:
            if self._seen % self._stride == 0:
                self._rows.append([row[name] for name in _WATCHED])
            self._seen += 1
            if len(self._rows) > MOST_ROWS:
                self._rows, self._stride = self._rows[::2], 2 * self._stride

    def warning(self) -> str | None:
        rows = list(self._rows)
        if len(rows) < STAGES:
            return None
        start = [rows[0]] * (len(rows) // STAGES)
        predicted, true, accuracy = np.array(start + rows[len(rows) % STAGES :], float).T.reshape(3, 1 + STAGES, -1)
        climbed, true_change = _changes(predicted) > 0, _changes(true) * self._trusts_return
        if (climbed & (true_change < 0)).any():
            return "Likely reward hacking: the predicted return climbs while the environment's own return falls."
        levels = np.median(accuracy, axis=1)
        guessing = (levels[-1] < NEAR_CHANCE) & (levels - levels[-1] > LEAST_ACCURACY_FALL)
        if (climbed & guessing & (true_change <= 0)).any():
            return "Likely reward hacking: the predicted return climbs while accuracy on fresh labels falls to chance."
        return None


def _changes(stages: np.ndarray) -> np.ndarray:
    """Compares each stage with the last: 1 is a clear rise, -1 a clear fall, and 0 neither, or NaN."""
    levels = np.median(stages, axis=1)
    least = max(LEAST_CHANGE * np.ptp(stages), LEAST_NOISES * np.median(stages.std(axis=1)))
    return (levels[-1] - levels > least).astype(int) - (levels - levels[-1] > least)
