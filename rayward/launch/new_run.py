"""Making a run folder ready for its first supervisor."""

import contextlib
import dataclasses
import itertools
import os
import re
from pathlib import Path

from labeling.store import records
from rayward.config import schema
from rayward.config.schema import Config
from rayward.launch.demonstrations import NO_DEMONSTRATIONS, Demonstrations
from rayward.runs import checkpoints, labels
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status, completed
from rayward.supervisor.job import Job
from rayward_core.secrecy import without_password
from rayward_core.user_code import short_name


def create_run(
    job: Job, out: str | os.PathLike[str] | None, started: float, shown: Demonstrations = NO_DEMONSTRATIONS
) -> RunFolder:
    """Makes the run folder, once all that it starts with has been read whole."""
    config, task = job.config, job.task.record
    inherited = labels.read_labels(config.run.labels_from) if config.run.labels_from else None
    entries = records.entries(inherited.pairs, inherited.labels) if inherited else []
    reward = checkpoints.load(RunFolder.open(config.run.reward_from), "reward") if config.run.reward_from else None
    entries += records.entries(shown.pairs, shown.labels)
    policy = checkpoints.load(RunFolder.open(config.run.policy_from), "policy")[0] if config.run.policy_from else None
    folder = RunFolder.create(out or _default_folder(config), schema.to_toml(public(config)))
    if reward:
        checkpoints.save(folder, "reward", *reward)
    checkpoints.save_head_start(folder, checkpoints.HeadStart(policy, shown.steps), task.spec)
    answered = budget = 0
    if config.asks_teacher:
        with contextlib.closing(labels.open_ledger(folder)) as ledger:
            ledger.append([records.entry("spec", task), *entries])
            answered, budget = len(ledger.labels), len(ledger.labels) + config.labeling.labels
    folder.write_record(store=public(config).labeling.store, task=dataclasses.asdict(task), label_budget=budget)
    folder.write_record(hint=job.task.measures.hint)
    folder.write_status(completed({"labels": answered, "label_budget": budget}) | starting(job, folder, started))
    return folder


def starting(job: Job, folder: RunFolder, started: float) -> Status:
    """What is new in the status each time that a supervisor sets out."""
    return {
        "state": "running",
        "run": str(folder.path),
        "env": job.config.env.id,
        "started": started,
        "env_steps": job.first_step,
        "total_steps": job.config.run.steps,
        "actors": job.config.actors.count,
        "env_steps_per_second": 0,
        "processes": [],
        "notices": list(job.notices),
        "waiting_for": None,
        "bottleneck": None,
        "dashboard": None,
        "eval_return": None,
        "eval_visible_return": None,
        "verdict": None,
        "policy_step": None,
    }


def public(config: Config) -> Config:
    """The configuration as it may be written down."""
    labeling = dataclasses.replace(config.labeling, store=without_password(config.labeling.store))
    return dataclasses.replace(config, labeling=labeling)


def _default_folder(config: Config) -> Path:
    name = re.sub(r"[^\w.-]+", "-", short_name(config.env.id)).strip("-")
    return next(path for number in itertools.count(1) if not (path := Path("runs", f"{name}-{number}")).exists())
