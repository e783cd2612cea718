"""Learning curves, with runs that differ only by their seed drawn as one."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes

from rayward.config import schema
from rayward.config.flags import FLAGS
from rayward.runs.figures import Row, read_history
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status

POINTS = 100
RESAMPLES = 500
MOST_SETTINGS_IN_NAME = 3
AXES = {"env_steps": "agent steps", "wall_seconds": "seconds", "labels": "labels"}
_INCIDENTAL = ("run.seed", "run.dashboard", "run.metrics_port", "labeling.host", "labeling.port", "labeling.store")


@dataclass(frozen=True)
class Record:
    folder: RunFolder
    config: schema.Config
    status: Status
    history: list[Row]

    @classmethod
    def of(cls, folder: RunFolder) -> "Record":
        return cls(folder, folder.read_config(), folder.read_status(), read_history(folder.metrics))

    def series(self, across: str, up: str) -> np.ndarray:
        """[2, rows] where both are known."""
        points = np.array([(row[across], row[up]) for row in self.history], float).reshape(-1, 2)
        return points[np.isfinite(points).all(1)].T


def group_seeds(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Each group is named by the settings that tell it from most others, the flags' first."""
    groups: defaultdict[tuple[tuple[str, str], ...], list[Record]] = defaultdict(list)
    for record in records:
        settings = schema.flatten(dataclasses.asdict(record.config))
        groups[tuple((name, str(value)) for name, value in settings.items() if name not in _INCIDENTAL)].append(record)
    counts = Counter(item for key in groups for item in key)
    named: dict[str, list[Record]] = {}
    for key, group in groups.items():
        own = sorted(
            (item for item in key if 2 * counts[item] <= len(groups)), key=lambda item: item[0] not in FLAGS.values()
        )
        words = [f"{name}={PurePath(value).name}" for name, value in own[:MOST_SETTINGS_IN_NAME]]
        name = ", ".join(words) or "the common settings"
        named[f"{name} ({group[0].folder.path.name})" if name in named else name] = group
    return named


def draw_curves(panel: Axes, groups: dict[str, list[Record]], across: str, up: str = "episode_return") -> None:
    """The mean over seeds, in its 95% bootstrap interval."""
    for number, (name, records) in enumerate(groups.items()):
        series = [points for record in records if (points := record.series(across, up)).size and points[0].any()]
        if series:
            grid = np.linspace(max(steps[0] for steps, _ in series), min(steps[-1] for steps, _ in series), POINTS)
            curves = np.array([np.interp(grid, *points) for points in series])
            resampled = curves[np.random.default_rng(0).integers(len(curves), size=(RESAMPLES, len(curves)))].mean(1)
            panel.plot(grid, curves.mean(0), color=f"C{number}", label=name)
            panel.fill_between(
                grid, *np.percentile(resampled, [2.5, 97.5], axis=0), color=f"C{number}", alpha=0.2, lw=0
            )
    panel.set(xlabel=AXES[across], ylabel=up.replace("_", " "))
    panel.locator_params(axis="x", nbins=4)
