"""A job without its environment. A role that gets only this loads no simulator."""

from dataclasses import dataclass

from rayward.config.schema import Config
from rayward_core.specs import TaskSpec


@dataclass(frozen=True)
class Outline:
    config: Config
    spec: TaskSpec
    first_step: int
    stretch_steps: int
    """About how many steps of one environment reach replay in a row."""
    fitter_device: str
