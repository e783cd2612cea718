"""Runs that differ only by their seed, under names that tell them apart, and which of those groups did best."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from labeling.teachers import HUMAN
from rayward.config import schema
from rayward.config.flags import FLAGS
from rayward.runs.figures import Row, read_history
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status

MOST_SETTINGS_IN_NAME = 3
GIVEN_REWARDS = {"env": "the environment's reward", "visible": "the reward that a teacher sees"}
_INCIDENTAL = ("run.seed", "run.dashboard", "run.metrics_port", "labeling.host", "labeling.port", "labeling.store")
_IN_THE_SOURCE = ("run.reward", "labeling.teacher")
_OF_TEACHING = ("labeling.", "reward_model.", "pacer.label_", "pacer.fitter_")
_FEW_DEGREES = {1: 12.71, 2: 4.30, 3: 3.18}


@dataclass(frozen=True)
class Record:
    name: str
    folder: RunFolder
    config: schema.Config
    status: Status
    history: list[Row]

    def series(self, across: str, up: str) -> np.ndarray:
        """[2, rows] where both are known."""
        points = np.array([(row[across], row[up]) for row in self.history], float).reshape(-1, 2)
        return points[np.isfinite(points).all(1)].T

    @property
    def source(self) -> str:
        """Says what the agent learned from."""
        config, teacher = self.config, self.config.labeling.teacher
        if not config.asks_teacher:
            return "an earlier run's reward" if config.learns_reward else f"control: {GIVEN_REWARDS[config.run.reward]}"
        return "people" if teacher == HUMAN else f"scripted: {PurePath(teacher).name}"


def read_records(folders: Sequence[RunFolder]) -> list[Record]:
    """Each is named by as much of the end of its path as tells it from the others."""
    by_path = {folder.path: folder for folder in folders}

    def name_of(path: Path) -> str:
        ends = (path.parts[-length:] for length in range(1, len(path.parts) + 1))
        return str(Path(*next(end for end in ends if sum(other.parts[-len(end) :] == end for other in by_path) == 1)))

    return [
        Record(name_of(path), folder, folder.read_config(), folder.read_status(), read_history(folder.metrics))
        for path, folder in by_path.items()
    ]


def _settings_that_count(record: Record) -> tuple[tuple[str, str], ...]:
    unread = (*_INCIDENTAL, *(() if record.config.asks_teacher else _OF_TEACHING))
    return tuple(
        (name, str(value)) for name, value in schema.settings_of(record.config).items() if not name.startswith(unread)
    )


def group_seeds(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Each group is named by its reward, and the settings that tell it from most others with that reward.

    A run that has not finished is a group of its own.
    """
    groups: defaultdict[tuple[tuple[tuple[str, str], ...], str], list[Record]] = defaultdict(list)
    for record in records:
        state = record.status["state"]
        groups[_settings_that_count(record), f"{record.name}, {state}" * (state != "finished")].append(record)
    named: dict[str, list[Record]] = {}
    for (settings, unfinished), group in groups.items():
        peers = {key for (key, _), other in groups.items() if other[0].source == group[0].source}
        counts = Counter(item for key in peers for item in key)
        own = [item for item in settings if 2 * counts[item] <= len(peers) and item[0] not in _IN_THE_SOURCE]
        own.sort(key=lambda item: item[0] not in FLAGS.values())
        words = [f"{name}={PurePath(value).name}" for name, value in own[:MOST_SETTINGS_IN_NAME]]
        name = ", ".join([group[0].source, *words]) + (unfinished and f" ({unfinished})")
        named[f"{name} ({group[0].name})" if name in named else name] = group
    return named


def scores_of(group: Sequence[Record]) -> list[float]:
    return [score for record in group if (score := record.status["eval_return"]) is not None]


def margin_of(*samples: Sequence[float]) -> float | None:
    """Half the 95% interval of one sample's mean, or of the gap between two (Welch). One seed gives none."""
    if min(map(len, samples)) < 2:
        return None
    variances = [statistics.variance(sample) / len(sample) for sample in samples]
    if not sum(variances):
        return 0.0
    doubt = sum(variance**2 / (len(sample) - 1) for variance, sample in zip(variances, samples, strict=True))
    degrees = int(round(sum(variances) ** 2 / doubt, 9))
    # This series for Student's quantile is within half a percent from four degrees of freedom on.
    quantile = _FEW_DEGREES.get(degrees, 1.96 + 2.37 / degrees + 2.82 / degrees**2 + 2.56 / degrees**3)
    return quantile * math.sqrt(sum(variances))


def who_won(groups: dict[str, list[Record]]) -> list[str]:
    """A sentence for the best group against each other one."""
    scored = {name: scores for name, group in groups.items() if (scores := scores_of(group))}
    ranked, sentences = sorted(scored, key=lambda name: -statistics.fmean(scored[name])), []
    for other in ranked[1:] if any(map(any, scored.values())) else ():
        lead = statistics.fmean(scored[best := ranked[0]]) - statistics.fmean(scored[other])
        margin = margin_of(scored[best], scored[other])
        if margin is None:
            sentences.append(f"“{best}” leads “{other}” by {lead:,.1f}, but with a single seed that may be luck.")
        else:
            outcome = "beats" if lead > margin else "can't be told from"
            interval = f"95% interval {lead - margin:,.1f} to {lead + margin:,.1f}"
            sentences.append(f"“{best}” {outcome} “{other}”: it leads by {lead:,.1f} ({interval}).")
    return sentences
