"""Learning curves, with runs that differ only by their seed drawn as one."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from rayward.results.report.groups import Record

POINTS = 100
RESAMPLES = 500
AXES = {"env_steps": "agent steps", "wall_seconds": "seconds", "labels": "labels"}


def draw_curves(panel: Axes, groups: dict[str, list[Record]], across: str, up: str = "episode_return") -> None:
    """Each seed is a thin line. Where all have data, their mean is a thick one, in its 95% bootstrap interval."""
    for number, records in enumerate(groups.values()):
        series = [points for record in records if (points := record.series(across, up)).size and points[0].any()]
        for points in series:
            panel.plot(*points, color=f"C{number}", lw=0.7 if len(series) > 1 else 1.5)
        if len(series) > 1 and (start := max(x[0] for x, _ in series)) < (end := min(x[-1] for x, _ in series)):
            grid = np.linspace(start, end, POINTS)
            curves = np.array([np.interp(grid, *points) for points in series])
            resampled = curves[np.random.default_rng(0).integers(len(curves), size=(RESAMPLES, len(curves)))].mean(1)
            panel.plot(grid, curves.mean(0), color=f"C{number}", lw=2)
            panel.fill_between(
                grid, *np.percentile(resampled, [2.5, 97.5], axis=0), color=f"C{number}", alpha=0.2, lw=0
            )
    panel.set_ylabel(up.replace("_", " "))
    label_across(panel, across)


def label_across(panel: Axes, across: str) -> None:
    panel.set_xlabel(AXES[across])
    panel.locator_params(axis="x", nbins=4)
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
