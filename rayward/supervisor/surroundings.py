"""What each of Rayward's processes takes over from the command that started the run."""

import os
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from rayward.supervisor.packages import Packages
from rayward_core.user_code import FILES_VARIABLE

SHIPPED = Path(__file__).parents[2] / "shipped"
ROLE_VARIABLES = {
    # The roles are the parallelism; a pool of threads in each would fight the others.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Keeps the working folder off the import path.
    "PYTHONSAFEPATH": "1",
}
ROLE_DEFAULTS = {
    # By default glibc maps each large tensor afresh, and the page faults cost a fifth of an update.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    # Some environments take "dummy" as a sign that nobody looks, and draw nothing.
    "SDL_VIDEODRIVER": "offscreen",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


@dataclass(frozen=True)
class Surroundings:
    """Where the user started the run. Their code finds its imports, files and caches as it did there."""

    folder: str = field(default_factory=os.getcwd)
    home: str = field(default_factory=lambda: str(Path.home()))
    temporary: str = field(default_factory=tempfile.gettempdir)
    import_path: tuple[str, ...] = field(default_factory=lambda: tuple(os.path.abspath(entry) for entry in sys.path))
    shipped: bool = False
    """On a cluster the user's files lie under SHIPPED, by their whole paths."""
    packages: Packages = field(default_factory=Packages)

    def enter(self) -> None:
        root = str(SHIPPED) if self.shipped else ""
        os.chdir(root + self.folder)
        os.environ |= {FILES_VARIABLE: root} if self.shipped else {"HOME": self.home, "TMPDIR": self.temporary}
        # Ray may have had the module settle on a folder of its own.
        tempfile.tempdir = None
        # Last, so that a learner.py or actors/ of the user's can't hide Rayward's.
        sys.path.extend(root + entry for entry in self.import_path if root + entry not in sys.path)
