"""Where roles run, and whether they can."""

import math
from collections.abc import Collection
from typing import Any

from rayward.supervisor import local_ray, memory
from rayward.supervisor.job import Job
from rayward_core.errors import RaywardError


class Placement:
    """On one machine roles ask for nothing: the pacer shares out the cores, and whole ones would hang a laptop."""

    def __init__(self, job: Job) -> None:
        self._job, self._vital = job, local_ray.vital_processes()
        self.later_roles = {"learner", "fitter"} if job.asks_people else set()
        """They leave the cores to those that make a person's first question."""

    def check(self, actors: int) -> None:
        """Refuses what can never be placed."""
        memory.check(self._job, actors)

    def check_alive(self) -> None:
        """Raises if no process can ever be placed again."""
        for name, process in self._vital.items():
            if not local_ray.is_alive(process):
                raise RaywardError(f"Ray's {name} has died; `rayward resume` goes on from the last checkpoint")

    def assign(self, role: str, name: str) -> dict[str, Any]:
        """Ray's options for a new process."""
        return {"num_cpus": 0}

    def release(self, name: str) -> None:
        pass

    def unplaced(self, names: Collection[str]) -> set[str]:
        """Those of these processes for which no node has room."""
        return set()

    def misplaced(self) -> str | None:
        """The name of a process that should start again somewhere else."""
        return None

    def room_for_actors(self) -> float:
        """How many the present nodes hold beside all other roles."""
        return math.inf
