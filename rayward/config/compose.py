"""From what the user asked for to a full, checked configuration."""

import dataclasses
import operator
from pathlib import Path

from actors.task import Task
from rayward.config import schema
from rayward.config.presets import defaults_for
from rayward.config.schema import Config, Layer
from rayward.run_folder import RunFolder
from rayward_core.errors import BadInputError
from rayward_core.user_code import anchored

USER_CODE = ("env.id", "labeling.teacher", "labeling.selector", "reward_model.loss")
"""The settings that can be FILE.py:FUNCTION."""


def compose(env: str, asked: Layer) -> tuple[Config, Task]:
    """`env` is an environment or a TOML file. Later wins: defaults, the preset, the file, `asked`."""
    asked = (schema.read_toml(Path(env)) if env.lower().endswith(".toml") else {"env.id": env}) | asked
    draft = schema.build(asked)
    if not draft.env.id:
        raise BadInputError(f"{env} names no environment: set id under [env]")
    asked |= {name: anchored(operator.attrgetter(name)(draft)) for name in USER_CODE if name in asked}
    asked["run.ship"] = [str(Path(path).absolute()) for path in draft.run.ship]
    for name in ("labels_from", "reward_from"):
        if source := getattr(draft.run, name):
            asked[f"run.{name}"] = str(Path(source).absolute())

    task = Task(dataclasses.replace(draft.env, id=asked["env.id"]))
    defaults = defaults_for(task, draft, asked.keys())
    if draft.run.reward_from:
        source = schema.read_toml(RunFolder.open(draft.run.reward_from).config)
        defaults |= {name: value for name, value in source.items() if name.startswith("reward_model.")}
    config = schema.build(defaults | asked)
    if config.env != task.settings:
        task = Task(config.env)
    algo = config.run.algo
    if algo == ("dqn" if task.spec.continuous else "sac"):
        needs, other = ("discrete", "sac") if task.spec.continuous else ("continuous", "dqn")
        raise BadInputError(f"{algo.upper()} needs {needs} actions: use --algo {other}, a2c or trpo for this task")
    if config.learner.tabular and (task.spec.kind, algo) != ("index", "dqn"):
        raise BadInputError("learner.tabular needs Discrete observations and --algo dqn")
    if config.on_policy and config.actors.exploration != "policy":
        raise BadInputError(f"{algo.upper()} learns from its own policy's actions: actors.exploration must be 'policy'")
    if not config.learns_reward and (config.run.labels_from or config.run.reward_from):
        raise BadInputError("--labels-from and --reward-from have no use with --reward env")
    if config.asks_teacher and not (config.labeling.labels or config.run.labels_from):
        raise BadInputError("--labels 0 leaves nothing to learn from, unless there is --labels-from")
    return config, task
