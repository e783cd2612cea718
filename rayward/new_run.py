"""Getting a run folder ready for a supervisor: a new one, or one that goes on."""

import contextlib
import dataclasses
import itertools
import os
import re
from pathlib import Path

from actors.task import Task
from labeling.store import records
from labeling.store.records import TaskRecord
from rayward import checkpoints, preflight
from rayward import labels as label_files
from rayward.config import schema
from rayward.config.schema import Config, Layer
from rayward.figures import COUNTS, MEASURES
from rayward.run_folder import RunFolder, Status
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError
from rayward_core.secrecy import without_password


def create_run(job: Job, out: str | os.PathLike[str] | None, started: float) -> RunFolder:
    """Makes the run folder, once the labels or the reward that it starts with are known to be good."""
    config, task = job.config, TaskRecord(job.task.name, job.task.spec)
    inherited = label_files.read_source(config.run.labels_from, task) if config.run.labels_from else []
    if source := config.run.reward_from:
        reward, spec = checkpoints.load(RunFolder.open(source), "reward")
        if spec != task.spec:
            raise BadInputError(f"the reward of {source} is for {spec}, and this task has {task.spec}")
    folder = RunFolder.create(out or _default_folder(config), schema.to_toml(public(config)))
    folder.write_record(store=public(config).labeling.store)
    if source:
        checkpoints.save(folder, "reward", reward, spec)
    labels = 0
    if config.asks_teacher:
        with contextlib.closing(label_files.open_ledger(folder)) as ledger:
            ledger.append([records.entry("spec", task), *inherited])
            labels = len(ledger.labels)
    status = dict.fromkeys(COUNTS, 0) | dict.fromkeys(MEASURES) | _starting(job, folder, started)
    folder.write_status(
        status | {"labels": labels, "label_budget": labels + config.labeling.labels * config.asks_teacher}
    )
    return folder


def plan_resumption(folder: RunFolder, changes: Layer) -> Job:
    """Checks it all, and changes nothing."""
    saved, status = checkpoints.load_training(folder), folder.read_status()
    if folder.read_record()["format_version"] < 2:
        raise BadInputError(f"{folder.path} has no training state; start a new run with --labels-from {folder.path}")
    layer = schema.read_toml(folder.config)
    before, config = schema.build(layer), schema.build(layer | changes)
    steps = saved.position.steps if saved else 0
    if config.run.steps < steps + (status["state"] == "finished"):
        raise BadInputError(f"{folder.path} has made {steps:,} steps; to go on, give a larger --steps")
    if "labeling.labels" in changes:
        asked = status["labels"] - (status["label_budget"] - before.labeling.labels)
        if not config.asks_teacher:
            raise BadInputError(f"{folder.path} has no teacher, so --labels has no use")
        if config.labeling.labels < max(1, asked):
            raise BadInputError(f"{folder.path} has asked for {asked:,} labels; --labels is the new total")
    task = Task(config.env)
    if saved:
        task.check_unchanged(checkpoints.load(folder, "policy")[1])
    return dataclasses.replace(preflight.check(config, task), first_step=steps)


def reopen_run(job: Job, folder: RunFolder, started: float) -> None:
    status, before = folder.read_status(), schema.build(schema.read_toml(folder.config))
    budget = status["label_budget"] + job.config.labeling.labels - before.labeling.labels
    folder.write_config(schema.to_toml(public(job.config)))
    folder.write_record(url=None)
    kept = {key: value for key, value in status.items() if key not in ("error", "exit_status")}
    starting = _starting(job, folder, started - status["wall_seconds"])
    folder.write_status(kept | starting | {"env_steps": job.first_step, "label_budget": budget})


def _starting(job: Job, folder: RunFolder, started: float) -> Status:
    return dict.fromkeys(("waiting_for", "bottleneck", "dashboard", "eval_return")) | {
        "state": "running",
        "run": str(folder.path),
        "env": job.config.env.id,
        "started": started,
        "total_steps": job.config.run.steps,
        "actors": job.config.actors.count,
        "env_steps_per_second": 0,
        "processes": [],
        "notices": list(job.notices),
    }


def public(config: Config) -> Config:
    """The configuration as it may be written down."""
    labeling = dataclasses.replace(config.labeling, store=without_password(config.labeling.store))
    return dataclasses.replace(config, labeling=labeling)


def _default_folder(config: Config) -> Path:
    name = re.sub(r"[^\w.-]+", "-", config.env.id.rpartition("/")[2])
    return next(path for number in itertools.count(1) if not (path := Path("runs", f"{name}-{number}")).exists())
