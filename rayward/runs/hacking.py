"""Noticing that the agent exploits the reward model."""

from collections.abc import Iterable

import numpy as np

from rayward.config.schema import Config
from rayward.runs.figures import RECENT_EPISODES, Row
from rayward_core.user_code import names_a_function

STAGES = 8
MOST_ROWS = 400
LEAST_CHANGE = 0.25
"""This is a share of all that a return has ranged over."""
LEAST_NOISES = 3
LEAST_ACCURACY_FALL = 0.2
NEAR_CHANCE = 0.55
FEWEST_EPISODES = 5 * RECENT_EPISODES
"""Each row is a mean over the latest episodes, so with few of them all stages show the same luck."""
_WATCHED = (
    "predicted_return",
    "episode_return",
    "reward_fresh_accuracy",
    "episode_return_std",
    "env_steps",
    "episode_steps",
)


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
                self._rows.append([_as_seen(row).get(name) for name in _WATCHED])
            self._seen += 1
            if len(self._rows) > MOST_ROWS:
                self._rows, self._stride = self._rows[::2], 2 * self._stride

    def warning(self) -> str | None:
        rows = list(self._rows)
        if len(rows) < STAGES:
            return None
        start = [rows[0]] * (len(rows) // STAGES)
        stages = np.array(start + rows[len(rows) % STAGES :], float).T.reshape(len(_WATCHED), 1 + STAGES, -1)
        predicted, true, accuracy, stds, steps, lengths = stages
        if np.nansum(np.diff(steps.ravel()) / lengths.ravel()[1:]) < FEWEST_EPISODES:
            return None
        # Two means of so many episodes differ by this much through luck alone.
        luck = np.median(np.nan_to_num(stds)) * (2 / RECENT_EPISODES) ** 0.5
        climbed, true_change = _changes(predicted) > 0, _changes(true, luck) * self._trusts_return
        if (climbed & (true_change < 0)).any():
            return "Likely reward hacking: the predicted return climbs while the environment's own return falls."
        levels = np.median(accuracy, axis=1)
        guessing = (levels[-1] < NEAR_CHANCE) & (levels - levels[-1] > LEAST_ACCURACY_FALL)
        if (climbed & guessing & (true_change <= 0)).any():
            return "Likely reward hacking: the predicted return climbs while accuracy on fresh labels falls to chance."
        return None


def _as_seen(row: Row) -> Row:
    """A teacher isn't cheated by a cost that no clip shows, such as the torque of a body that stays up for longer."""
    visible = row.get("episode_visible_return")
    return row if visible is None else row | {"episode_return": visible}


def _changes(stages: np.ndarray, luck: float = 0.0) -> np.ndarray:
    """Compares each stage with the last: 1 is a clear rise, -1 a clear fall that has lasted two, and 0 neither."""
    levels = np.median(stages, axis=1)
    least = max(LEAST_CHANGE * np.ptp(stages), LEAST_NOISES * max(luck, np.median(stages.std(axis=1))))
    return (levels[-1] - levels > least).astype(int) - (levels - levels[-2:].max() > least)
