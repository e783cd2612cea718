"""A run's figures for Prometheus, which Ray exports as ray_rayward_NAME."""

from ray.util.metrics import Gauge

from rayward.figures import FIGURES
from rayward.run_folder import Status


class Gauges:
    def __init__(self, run: str) -> None:
        self._tags = {"run": run}
        self._gauges = {name: Gauge(f"rayward_{name}", meaning, ("run",)) for name, meaning in FIGURES.items()}

    def set(self, status: Status) -> None:
        for name, gauge in self._gauges.items():
            if status[name] is not None:
                gauge.set(status[name], self._tags)
