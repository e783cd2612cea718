"""From what the user asked for to a full, checked configuration."""

import os
from typing import Any

import gymnasium

from actors.environments import family_for
from actors.environments.atari import Atari
from actors.survey import survey
from actors.task import Task
from learner.algorithms.table import ALGORITHMS
from rayward.config import schema
from rayward.config.presets import defaults_for
from rayward.config.presets.reading import reading_for
from rayward.config.schema import USER_CODE, Config
from rayward.launch import inheritance, probe
from rayward.launch.preflight import needs_of
from rayward.runs.files import path_of
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer
from rayward_core.user_code import anchored
from reward_model.settings import CONVOLUTIONS_ONLY, NETWORK_ONLY

FEWEST_VALUE_BINS = 9
_TRUE_ANYWAY = {"learner.device": "cpu", "learner.precision": "fp32"}
"""An algorithm that has no choice of these does what they ask for."""
_OF_THE_ALGORITHM = {"run.algo", "learner.tabular"}


def compose(env: Any, asked: Layer, render: bool = False) -> tuple[Config, Task]:
    """`env` is an environment or a TOML file. Later wins: the preset, what is inherited, the file, `asked`.

    The environment's pictures are tried if the teacher needs them, or with `render`.
    """
    asked = _anchored(_layer_of(env) | asked)
    draft = schema.build(asked)
    if not draft.env.id:
        raise BadInputError(f"{env} names no environment: set id under [env]")
    if not draft.learns_reward and (draft.run.labels_from or draft.run.reward_from):
        raise BadInputError(f"--labels-from and --reward-from have no use with --reward {draft.run.reward}")

    family = family_for(draft.env)
    inherited = inheritance.settings_from_sources(draft, family.task_name)
    family = family.under(schema.build({"env.action_masks": True} | inherited | asked).env)
    render = render or needs_of(draft).pictures
    is_settled = family.is_known or asked.keys() & probe.LIMITS
    found, limits = (survey(family, render, thorough=True), {}) if is_settled else probe.probe(family, render)
    reading = limits | reading_for(found, inherited | asked) | inherited
    draft = schema.build(reading | asked)
    defaults = defaults_for(Task(draft.env, found), draft, {*asked, *inherited.keys() & _OF_THE_ALGORITHM}) | reading
    config = schema.build(defaults | asked)
    if config.env.frame_size != draft.env.frame_size and isinstance(found.family, Atari):
        found = survey(family_for(config.env), render, thorough=True)
    task = Task(config.env, found)

    task.check_trainable()
    _check_algorithm(config, task)
    _check_all_is_read(config, schema.build(defaults))
    if config.asks_teacher and not (config.labeling.labels or config.run.labels_from or config.run.demos):
        raise BadInputError("--labels 0 leaves nothing to learn from, unless there is --labels-from or --demos")
    return config, task


def _layer_of(env: Any) -> Layer:
    if isinstance(env, gymnasium.Env):
        raise BadInputError("each actor makes environments of its own, so give the class or a function that makes one")
    is_file = isinstance(env, str | os.PathLike) and os.fspath(env).lower().endswith(".toml")
    return schema.read_toml(path_of(env)) if is_file else {"env.id": env}


def _anchored(asked: Layer) -> Layer:
    """Paths become absolute, so that they mean the same from any folder."""
    draft = schema.settings_of(schema.build(asked))
    code = {name: anchored(draft[name]) for name in USER_CODE if name in asked}
    sources = ("run.labels_from", "run.reward_from", "run.policy_from")
    paths = {name: str(path_of(draft[name])) for name in sources if draft[name]}
    return asked | code | paths | {"run.ship": [str(path_of(path)) for path in draft["run.ship"]]}


def _check_algorithm(config: Config, task: Task) -> None:
    name, actions = config.run.algo.upper(), "continuous" if task.spec.continuous else "discrete"
    if ALGORITHMS[config.run.algo].actions not in (actions, "any"):
        others = ", ".join(key for key, other in ALGORITHMS.items() if other.actions in (actions, "any"))
        raise BadInputError(
            f"{name} needs {ALGORITHMS[config.run.algo].actions} actions: this task has "
            f"{task.spec.describe_actions()}, and takes --algo {others}"
        )
    if config.algorithm_name == "tabular" and not (task.spec.states and config.run.algo in ("dqn", "tabular")):
        raise BadInputError("learner.tabular needs unstacked Discrete observations and --algo dqn")
    if 0 < config.learner.value_bins < FEWEST_VALUE_BINS:
        raise BadInputError(f"learner.value_bins should be 0, or at least {FEWEST_VALUE_BINS}")
    if config.reward_model.kind == "bayesian" and (task.spec.has_pictures or config.reward_model.encoder):
        raise BadInputError("a bayesian reward takes no pictures and no encoder: set reward_model.kind=network")
    if config.reward_model.looks_ahead and not (config.reward_model.kind == "bayesian" and task.spec.is_all_vectors):
        raise BadInputError(
            "reward_model.sees_outcomes and sees_endings need reward_model.kind=bayesian, and observations of vectors"
        )
    if config.reward_model.patches and not (task.spec.has_pictures and task.spec.stack > 1):
        raise BadInputError("reward_model.patches needs pictures, and an env.frame_stack of 2 or more")
    if config.on_policy and config.actors.exploration != "policy":
        raise BadInputError(f"{name} learns from its own policy's actions: actors.exploration must be 'policy'")


def _check_all_is_read(config: Config, usual: Config) -> None:
    """A setting that does nothing would pass for a result: "no difference"."""
    if config.learner.anchor_updates and not config.has_head_start:
        raise BadInputError("learner.anchor_updates has no effect without --policy-from or --demos")
    layers = [schema.settings_of(one) for one in (config, usual, schema.build({}))]
    for name, cause in _unread(config).items():
        value, *defaults = (layer[name] for layer in layers)
        if value not in defaults and value != _TRUE_ANYWAY.get(name):
            raise BadInputError(f"{name} = {value!r} has no effect with {cause}")


def _unread(config: Config) -> dict[str, str]:
    """The settings that this run doesn't read, each with what keeps it from being read."""
    optional = {key for algorithm in ALGORITHMS.values() for key in algorithm.reads.split()}
    names = [f"learner.{key}" for key in sorted(optional - set(config.algorithm.reads.split()))]
    if config.on_policy:
        names += ["pacer.samples_per_insert", *(name for name in schema.FIELDS if name.startswith("replay."))]
    if config.actors.exploration == "policy":
        names += ["actors.first_epsilon", "actors.final_epsilon", "actors.epsilon_steps"]
    if config.algorithm_name != "sac":
        names += ["actors.noise_persistence"]
    advice = "; with --set learner.tabular=false, DQN reads it" * (config.algorithm_name == "tabular")
    unread = dict.fromkeys(names, config.algorithm_name + advice)
    if config.learner.value_bins:
        unread.setdefault("learner.loss", "learner.value_bins")
    if config.learner.critics == 1:
        unread.setdefault("learner.pessimism", "one critic")
    if config.reward_model.encoder:
        unread["reward_model.patches"] = "your own encoder"
    if config.reward_model.has_patches:
        unread |= {f"reward_model.{key}": "reward_model.patches" for key in CONVOLUTIONS_ONLY}
    else:
        unread["reward_model.overview"] = "a reward that has no patches"
    if config.reward_model.kind == "bayesian":
        unread |= {f"reward_model.{key}": "a bayesian reward" for key in NETWORK_ONLY}
    return unread
