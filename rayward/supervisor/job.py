"""What the launcher hands to the supervisor, and the supervisor to each role."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from actors.cameras import Camera
from actors.task import Task
from rayward.config.schema import Config


@dataclass(frozen=True)
class Surroundings:
    """Where the user started the run. Their code finds its imports, files and caches as it did there."""

    folder: str = field(default_factory=os.getcwd)
    home: str = field(default_factory=lambda: str(Path.home()))
    import_path: tuple[str, ...] = field(default_factory=lambda: tuple(os.path.abspath(entry) for entry in sys.path))

    def enter(self) -> None:
        os.chdir(self.folder)
        os.environ["HOME"] = self.home
        # Last, so that a learner.py or actors/ of the user's can't hide Rayward's.
        sys.path.extend(entry for entry in self.import_path if entry not in sys.path)


@dataclass(frozen=True)
class Job:
    config: Config
    task: Task
    camera: Camera | None
    """Only for a human teacher."""
    notices: tuple[str, ...] = ()

    def seed(self, role: str, index: int = 0) -> int:
        return int(np.random.SeedSequence([self.config.run.seed, index, *role.encode()]).generate_state(1)[0])
