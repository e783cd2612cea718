"""What a run takes from the labels or the reward that it starts with."""

from actors.settings import READING, EnvSettings
from actors.task import Task
from rayward.config.schema import Config
from rayward.runs import checkpoints, labels
from rayward.runs.folder import RunFolder
from rayward_core.settings import Layer
from rayward_core.specs import WHOLE
from rayward_core.tasks import TaskRecord


def _sources(config: Config) -> dict[str, TaskRecord]:
    """The task of each source, by the words that messages use for it."""
    sources = {}
    if path := config.run.labels_from:
        sources[path] = labels.read_labels(path).task
    if path := config.run.reward_from:
        checkpoints.load(folder := RunFolder.open(path), "reward")
        sources[f"the reward of {path}"] = labels.task_of(folder)
    return sources


def settings_from_sources(draft: Config, task_name: str) -> Layer:
    """A segment, and a reward fitted to it, mean what they did only if observations and ends are read as they were."""
    layer: Layer = {}
    for source in _sources(draft).values():
        layer |= {"env.ending": source.ending} if source.ending else {}
        layer |= {"env.frame_stack": source.spec.stack}
        layer |= {f"env.{key}": source.reading.get(key, getattr(EnvSettings(), key)) for key in READING}
        layer |= {"env.flatten": source.spec.parts[0].name == WHOLE and not source.spec.has_pictures}
        if source.hidden_boxes is not None and source.name == task_name:
            layer["env.hidden_boxes"] = source.hidden_boxes
    if draft.run.reward_from:
        settings = RunFolder.open(draft.run.reward_from).read_config().reward_model
        layer |= {f"reward_model.{key}": value for key, value in vars(settings).items()}
        if layer["reward_model.encoder"] and draft.learner.encoder:
            layer["reward_model.encoder"] = draft.learner.encoder
    return layer


def check_sources(config: Config, task: Task) -> list[str]:
    """Refuses those of another task, and returns what can't be checked."""
    sources = _sources(config)
    for name, source in sources.items():
        source.check_fits(task.record, name, config.run.across_tasks)
    return [doubt for name, source in sources.items() for doubt in source.doubts(name)]
