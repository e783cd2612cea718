"""A run's figures for Prometheus, which Ray exports as ray_rayward_NAME."""

import os
import urllib.parse

from ray.util.metrics import Gauge

from rayward.runs.figures import FIGURES
from rayward.runs.status import Status, figures_of


class Gauges:
    def __init__(self, run: str) -> None:
        # Ray's tags take ASCII alone.
        self._tags = {"run": urllib.parse.quote(os.fsencode(run), safe=" ")}
        self._gauges: dict[str, Gauge] = {}

    def set(self, status: Status) -> None:
        for name, value in figures_of(status).items():
            if name not in self._gauges:
                self._gauges[name] = Gauge(f"rayward_{name}", FIGURES.get(name, name), ("run",))
            if value is not None:
                self._gauges[name].set(value, self._tags)
