"""Making a new run's folder."""

import contextlib
import dataclasses
import itertools
import os
import re
from pathlib import Path

from labeling.store import records
from labeling.store.records import TaskRecord
from rayward import labels as label_files
from rayward.config import schema
from rayward.config.schema import Config
from rayward.links import listen
from rayward.run_folder import RunFolder
from rayward.supervisor.job import Job
from rayward_core.secrecy import without_password


def create_run(job: Job, out: str | os.PathLike[str] | None, started: float) -> RunFolder:
    """Makes the run folder, once the labels that it starts with are known to be good."""
    config = job.config
    listen(config.labeling.host, config.labeling.port).close()
    label_files.check_store(config.labeling.store)
    task = TaskRecord(job.task.name, job.task.spec)
    inherited = label_files.read_source(config.run.labels_from, task) if config.run.labels_from else []
    folder = RunFolder.create(out or _default_folder(config), schema.to_toml(public(config)))
    folder.write_record(store=public(config).labeling.store)
    labels = 0
    if config.asks_teacher:
        with contextlib.closing(label_files.open_ledger(folder)) as ledger:
            ledger.append([records.entry("spec", task), *inherited])
            labels = len(ledger.labels)
    counts = ("env_steps", "updates", "samples", "replay_transitions", "wall_seconds", "env_steps_per_second")
    unknown = ("waiting_for", "dashboard", "eval_return", "episode_return", "episode_steps", "td_error", "mean_value")
    unknown_reward = ("reward_accuracy", "reward_training_loss", "reward_validation_loss", "reward_l2", "reward_age")
    folder.write_status(
        {"state": "running", "run": str(folder.path), "env": config.env.id, "started": started}
        | dict.fromkeys(counts, 0)
        | dict.fromkeys(unknown + unknown_reward)
        | {"total_steps": config.run.steps, "actors": config.actors.count, "labels": labels}
        | {"label_budget": labels + config.labeling.labels * config.asks_teacher}
        | {"processes": [], "notices": list(job.notices)}
    )
    return folder


def public(config: Config) -> Config:
    """The configuration as it may be written down."""
    labeling = dataclasses.replace(config.labeling, store=without_password(config.labeling.store))
    return dataclasses.replace(config, labeling=labeling)


def _default_folder(config: Config) -> Path:
    name = re.sub(r"[^\w.-]+", "-", config.env.id.rpartition("/")[2])
    return next(path for number in itertools.count(1) if not (path := Path("runs", f"{name}-{number}")).exists())
