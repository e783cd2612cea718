"""Making a run folder ready to go on from its checkpoint."""

import contextlib
import dataclasses
import math

from actors.environments import family_for
from actors.survey import survey
from actors.task import Task
from rayward.config import schema
from rayward.config.schema import Config
from rayward.launch import preflight
from rayward.launch.new_run import public, starting
from rayward.runs import checkpoints, labels
from rayward.runs.checkpoints import Position
from rayward.runs.folder import FORMAT_VERSION, RunFolder
from rayward.runs.status import Status
from rayward.supervisor import schedule
from rayward.supervisor.job import Job
from rayward.supervisor.schedule import Extension
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer

LEAST_LABEL_RATE = 0.5
"""The share of a run's labels per step that added steps get at the least."""


def plan(folder: RunFolder, changes: Layer) -> Job:
    """Checks it all, and changes nothing."""
    before, config, status = folder.read_config(), folder.read_config(changes), folder.read_status()
    position = _position(folder, status)
    step = position.steps if position else 0
    if step >= before.run.steps and "run.steps" not in changes:
        config = _with_steps_for_added_labels(before, config)
    if config.run.steps < step + (status["state"] == "finished"):
        flags = "--labels or --steps" if config.asks_teacher else "--steps"
        raise BadInputError(f"{folder.path} has made {step:,} steps; to go on, give a larger {flags}")
    if config.asks_teacher:
        _check_store(folder, position)
    elif config.run.reward_from:
        checkpoints.load(folder, "reward")
    checkpoints.load_head_start(folder, config)
    if "labeling.labels" in changes:
        asked = status["labels"] - (status["label_budget"] - before.labeling.labels)
        if not config.asks_teacher:
            raise BadInputError(f"{folder.path} has no teacher, so --labels has no use")
        if config.labeling.labels < max(asked, not (config.run.labels_from or config.run.demos)):
            raise BadInputError(f"{folder.path} has asked for {asked:,} labels; --labels is the new total")

    extension, notices = Extension(**folder.read_record().get("extension", {})), []
    if position and position.began != extension.began:
        extension = schedule.beginning_at(before, position.began)
    if (config.run.steps, config.labeling.labels) != (before.run.steps, before.labeling.labels):
        extension = schedule.extension_at(before, step, extension)
        if config.asks_teacher and config.run.steps > before.run.steps and before.labeling.labels:
            if "labeling.labels" not in changes:
                config = _with_labels_for_added_steps(before, config, extension)
            notices = _label_notices(before, config, extension) if "run.steps" in changes else []

    task = Task(config.env, survey(family_for(config.env), preflight.needs_of(config).pictures))
    if checkpoints.file_of(folder, "policy").exists():
        task.check_unchanged(checkpoints.load(folder, "policy")[1])
    elif "task" in folder.read_record():
        task.check_unchanged(labels.task_of(folder).spec)
    return dataclasses.replace(preflight.check(config, task, notices), first_step=step, extension=extension)


def _position(folder: RunFolder, status: Status) -> Position | None:
    """None only for a run that ended before its first checkpoint, since a new start would overwrite a policy."""
    if saved := checkpoints.load_training(folder):
        return saved.position
    was_saved = status["state"] in ("finished", "stopped") and status["updates"] > 0
    if was_saved or checkpoints.file_of(folder, "policy").exists():
        missing = folder.training.relative_to(folder.path)
        advice = f"; start a new run with --labels-from {folder.path}" * bool(status["labels"])
        raise BadInputError(f"{folder.path} has no {missing} to go on from{advice}")
    return None


def _check_store(folder: RunFolder, position: Position | None) -> None:
    with contextlib.closing(labels.reopen_ledger(folder)) as ledger:
        if (
            position
            and len(ledger.changes) < position.fitted_changes
            and folder.read_record()["store"] == labels.SQLITE
        ):
            raise BadInputError(f"{folder.labels} lacks labels that the run has learned from; put the newer file back")


def _with_steps_for_added_labels(before: Config, config: Config) -> Config:
    """Each new label brings as many steps as the earlier ones had."""
    more = max(0, config.labeling.labels - before.labeling.labels) * config.asks_teacher
    steps = before.run.steps + math.ceil(before.run.steps * more / max(more, before.labeling.labels, 1))
    return dataclasses.replace(config, run=dataclasses.replace(config.run, steps=steps))


def _with_labels_for_added_steps(before: Config, config: Config, extension: Extension) -> Config:
    """An agent that goes on under a frozen reward learns to exploit it."""
    rate = LEAST_LABEL_RATE * before.labeling.labels / before.run.steps
    total = max(before.labeling.labels, extension.labels + math.ceil(rate * (config.run.steps - extension.step)))
    return dataclasses.replace(config, labeling=dataclasses.replace(config.labeling, labels=total))


def _label_notices(before: Config, config: Config, extension: Extension) -> list[str]:
    if (more := config.labeling.labels - before.labeling.labels) > 0:
        return [f"The added steps bring {more:,} more labels; --labels sets the total."]
    if config.labeling.labels <= extension.labels:
        return ["No labels are left for the added steps, so the agent may learn to exploit its reward model."]
    return []


def reopen(job: Job, folder: RunFolder, started: float) -> None:
    folder.take_over()
    status = folder.read_status()
    budget = status["label_budget"] + job.config.labeling.labels - folder.read_config().labeling.labels
    # The settings and the checkpoints to come are this release's, which an older one can't read.
    folder.write_record(format_version=FORMAT_VERSION, label_budget=budget, extension=vars(job.extension))
    folder.write_config(schema.to_toml(public(job.config)))
    status.pop("error", None)
    status.pop("exit_status", None)
    folder.write_status(status | starting(job, folder, started - status["wall_seconds"]) | {"label_budget": budget})
