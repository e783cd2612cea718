"""What a run takes from the labels, the reward or the policy that it starts with."""

from actors.settings import READING, EnvSettings
from actors.task import Task
from rayward.config.schema import Config, settings_of
from rayward.runs import checkpoints, labels
from rayward.runs.folder import RunFolder
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer
from rayward_core.specs import WHOLE
from rayward_core.tasks import TaskRecord

POLICY_SHAPE = tuple(
    f"learner.{key}"
    for key in (
        "tabular",
        "hidden",
        "convolutions",
        "activation",
        "layer_norm",
        "standardise",
        "dueling",
        "value_bins",
        "sees_changes",
    )
)
"""A policy's weights mean what they did only under the same values of these."""


def _sources(config: Config) -> dict[str, TaskRecord]:
    """The task of the labels and of the reward, by the words that messages use for each."""
    sources = {}
    if path := config.run.labels_from:
        sources[path] = labels.read_labels(path).task
    if path := config.run.reward_from:
        sources[f"the reward of {path}"] = _task_of(path, "reward")
    return sources


def _task_of(run: str, network: checkpoints.Network) -> TaskRecord:
    checkpoints.load(folder := RunFolder.open(run), network)
    return labels.task_of(folder)


def settings_from_sources(draft: Config, task_name: str) -> Layer:
    """A segment, and a reward fitted to it, mean what they did only if observations and ends are read as they were."""
    layer = _from_policy(draft) if draft.run.policy_from else {}
    for source in _sources(draft).values():
        layer |= _reading_of(source) | ({"env.ending": source.ending} if source.ending else {})
        if source.hidden_boxes is not None and source.name == task_name:
            layer["env.hidden_boxes"] = source.hidden_boxes
    if draft.run.reward_from:
        settings = RunFolder.open(draft.run.reward_from).read_config().reward_model
        layer |= {f"reward_model.{key}": value for key, value in vars(settings).items()}
        if layer["reward_model.encoder"] and draft.learner.encoder:
            layer["reward_model.encoder"] = draft.learner.encoder
    return layer


def _reading_of(source: TaskRecord) -> Layer:
    return {f"env.{key}": source.reading.get(key, getattr(EnvSettings(), key)) for key in READING} | {
        "env.frame_stack": source.spec.stack,
        "env.flatten": source.spec.parts[0].name == WHOLE and not source.spec.has_pictures,
    }


def _from_policy(draft: Config) -> Layer:
    reading = _reading_of(_task_of(draft.run.policy_from, "policy"))
    source = settings_of(RunFolder.open(draft.run.policy_from).read_config())
    names = ("run.algo", "env.frame_size", "env.action_bounds", "env.given_shapes", "learner.encoder", *POLICY_SHAPE)
    return reading | {name: source[name] for name in names}


def check_sources(config: Config, task: Task) -> list[str]:
    """Refuses those of another task, and returns what can't be checked."""
    if config.run.policy_from:
        _check_policy(config, task)
    sources = _sources(config)
    for name, source in sources.items():
        source.check_fits(task.record, name, config.run.across_tasks)
    return [doubt for name, source in sources.items() for doubt in source.doubts(name)]


def _check_policy(config: Config, task: Task) -> None:
    path = config.run.policy_from
    _task_of(path, "policy").check_body(task.record, f"the policy of {path}", config.run.across_tasks)
    source = RunFolder.open(path).read_config()
    # All on-policy algorithms have the same kind of policy.
    names = ("run.algo",) * (not (source.on_policy and config.on_policy)) + POLICY_SHAPE
    theirs, ours = settings_of(source), settings_of(config)
    for name in (*names, "env.action_bounds"):
        if (had := theirs[name]) != ours[name]:
            raise BadInputError(
                f"the policy of {path} has {name} = {had!r}, and so must this run. To change it, clone that "
                f"policy: `rayward eval {path} --save FOLDER`, and then --demos FOLDER"
            )
