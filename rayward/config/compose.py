"""From what the user asked for to a full, checked configuration."""

import dataclasses
from pathlib import Path

from actors.task import Task
from rayward.config import schema
from rayward.config.presets import defaults_for
from rayward.config.schema import Config, Layer
from rayward.run_folder import RunFolder
from rayward_core.errors import BadInputError
from rayward_core.user_code import anchored


def compose(env: str, asked: Layer) -> tuple[Config, Task]:
    """`env` is an environment or a TOML file. Later wins: defaults, the preset, the file, `asked`."""
    asked = (schema.read_toml(Path(env)) if env.lower().endswith(".toml") else {"env.id": env}) | asked
    draft = schema.build(asked)
    if not draft.env.id:
        raise BadInputError(f"{env} names no environment: set id under [env]")
    asked |= {"env.id": anchored(draft.env.id), "labeling.teacher": anchored(draft.labeling.teacher)}
    for name in ("labels_from", "reward_from"):
        if source := getattr(draft.run, name):
            asked[f"run.{name}"] = str(Path(source).absolute())

    task = Task(dataclasses.replace(draft.env, id=asked["env.id"]))
    tabular = "learner.tabular" not in asked or draft.learner.tabular
    defaults = defaults_for(task, draft.run, tabular)
    if draft.run.reward_from:
        source = schema.read_toml(RunFolder.open(draft.run.reward_from).config)
        defaults |= {name: value for name, value in source.items() if name.startswith("reward_model.")}
    config = schema.build(defaults | asked)
    if "replay.capacity" not in asked:
        # A short run would never use the rest, so it shouldn't be refused for it.
        config = schema.build(defaults | asked | {"replay.capacity": min(config.replay.capacity, config.run.steps)})
    if config.env != task.settings:
        task = Task(config.env)
    if config.learner.tabular and task.spec.kind != "index":
        raise BadInputError("learner.tabular needs Discrete observations")
    if not config.learns_reward and (config.run.labels_from or config.run.reward_from):
        raise BadInputError("--labels-from and --reward-from have no use with --reward env")
    if config.asks_teacher and not (config.labeling.labels or config.run.labels_from):
        raise BadInputError("--labels 0 leaves nothing to learn from, unless there is --labels-from")
    return config, task
