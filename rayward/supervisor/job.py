"""What the launcher hands to the supervisor, and the supervisor to each role."""

from dataclasses import dataclass, field

from actors.cameras import Camera
from actors.task import Task
from rayward.config.schema import Config
from rayward.supervisor.outline import Outline
from rayward.supervisor.schedule import Extension
from rayward_core.preferences import Needs


@dataclass(frozen=True)
class Job:
    config: Config
    task: Task
    needs: Needs
    """What the teacher has to see."""
    camera: Camera | None
    notices: tuple[str, ...] = ()
    first_step: int = 0
    """Where a resumed run goes on."""
    extension: Extension = field(default_factory=Extension)
    on_cluster: bool = False

    @property
    def asks_people(self) -> bool:
        return self.needs.pictures and not self.config.asks_function

    @property
    def outline(self) -> Outline:
        stretch_steps = 1 if self.task.measures.ends_at_once else self.config.actors.chunk_steps
        # On a cluster Ray keeps the GPU for the learner, and the fitter may be on another node.
        fitter_device = self.config.learner.device if self.task.spec.has_pictures and not self.on_cluster else "cpu"
        return Outline(self.config, self.task.spec, self.first_step, stretch_steps, fitter_device)
