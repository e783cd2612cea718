"""All settings of a run, section by section, and their TOML form."""

import dataclasses
import itertools
import operator
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pydantic
import tomlkit

from actors.settings import ActorSettings, EnvSettings
from labeling.settings import LabelingSettings
from learner.algorithms.table import ALGORITHMS, Algorithm
from learner.settings import LearnerSettings
from rayward.config import typed
from rayward_core.errors import BadInputError, naming, unknown
from rayward_core.settings import Layer, setting
from rayward_core.user_code import Given, names_a_function, reference_to
from replay_server.settings import ReplaySettings
from reward_model.settings import RewardModelSettings

MOST_FILE_BYTES = 1 << 20
LARGEST_SIZE = 8192
USER_CODE = (
    "env.id",
    "labeling.teacher",
    "labeling.selector",
    "reward_model.loss",
    "learner.encoder",
    "reward_model.encoder",
)
"""The settings that can be the user's own code."""
DEMONSTRATED_SHARE = 1 / 8
"""Replay gets so many demonstrated steps with each step that is played."""
NONE = {"none": True}
"""TOML has no None, which an environment's argument may be."""


@dataclass(frozen=True)
class RunSettings:
    algo: str = setting("dqn", f"The learning algorithm: {', '.join(ALGORITHMS)}.")
    preset: Literal["fast", "nature", "christiano"] = setting("fast", "Where the defaults come from.")
    reward: Literal["preferences", "env", "visible"] = setting(
        "preferences", "Learn from a teacher, the environment's reward, or the reward that a scripted teacher sees."
    )
    steps: int = setting(100_000, "Agent steps, over all actors.", ge=1)
    seed: int = setting(0, "Seeds every role.", ge=0)
    reproducible: bool = setting(False, "The same seed and settings give the same policy, with a scripted teacher.")
    labels_from: str = setting("", "A run or an exported file whose labels this run starts with.")
    reward_from: str = setting("", "A run whose reward model is used as it is, with no teacher.")
    policy_from: str = setting("", "A run whose policy this run starts with.")
    demos: str = setting("", "Demonstrations to start from: a Minari dataset's id or folder, or FILE.py:POLICY.")
    demo_episodes: int = setting(0, "How many of them; 0 is all of a dataset, or 10 of a policy.", ge=0, le=100_000)
    across_tasks: bool = setting(False, "Take any of those from another task with the same spaces.")
    eval_episodes: int = setting(20, "Greedy episodes on the unmodified task at the end.", ge=0, le=100_000)
    checkpoint_seconds: float = setting(30.0, "Time between checkpoints.", gt=0)
    keep_replay: bool = setting(True, "Save replay when the run stops or finishes, for `rayward resume`.")
    dashboard: bool = setting(True, "On one machine: start Ray's dashboard.")
    metrics_port: int = setting(0, "On one machine: the port for Prometheus; 0 takes a free one.", ge=0, le=65_535)
    ship: tuple[str, ...] = setting((), "On a cluster: files and folders to send, beside those of each FILE.py.")


@dataclass(frozen=True)
class PacerSettings:
    warmup_steps: int = setting(2000, "Random steps before learning begins; at most half the run.", ge=1)
    samples_per_insert: float = setting(24.0, "Transitions trained on for each step after the warm-up.", gt=0)
    label_round: int = setting(8, "Labels asked together, and between refits.", ge=1)
    label_margin: int = setting(16, "How many labels the agent may run ahead of the reward model; 0 is no limit.", ge=0)
    fitter_share: float = setting(
        0.3, "The fitter's largest share of compute, unless the run waits for it.", gt=0, le=1
    )


@dataclass(frozen=True)
class Config:
    __pydantic_config__ = pydantic.ConfigDict(allow_inf_nan=False)

    run: RunSettings
    env: EnvSettings
    actors: ActorSettings
    replay: ReplaySettings
    learner: LearnerSettings
    labeling: LabelingSettings
    reward_model: RewardModelSettings
    pacer: PacerSettings

    def seed(self, role: str, *numbers: int) -> int:
        entropy = [self.run.seed, *(numbers or [0]), *role.encode()]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    @property
    def learns_reward(self) -> bool:
        return self.run.reward == "preferences"

    @property
    def asks_teacher(self) -> bool:
        return self.learns_reward and not self.run.reward_from

    @property
    def has_head_start(self) -> bool:
        return bool(self.run.policy_from or self.run.demos)

    @property
    def asks_function(self) -> bool:
        return self.asks_teacher and names_a_function(self.labeling.teacher)

    @property
    def algorithm_name(self) -> str:
        return "tabular" if self.learner.tabular else self.run.algo

    @property
    def algorithm(self) -> Algorithm:
        return ALGORITHMS[self.algorithm_name]

    @property
    def on_policy(self) -> bool:
        return self.algorithm.data == "rounds"

    @property
    def chunk(self) -> int:
        """The steps that an actor takes at a time, or for an on-policy algorithm, that all take in a round."""
        return self.actors.envs * self.actors.chunk_steps

    def instances_of(self, actors: int) -> list[range]:
        """The numbers of each actor's copies of the environment. On-policy actors share them, so some may have none."""
        env, envs = self.env, self.actors.envs
        if self.on_policy:
            shares = np.array_split(range(min(envs, env.instances or envs)), actors)
            counts = [min(len(share), env.per_process or envs) for share in shares]
        else:
            counts = [min(envs, env.per_process or envs, env.instances // self.actors.count or envs)] * actors
        return [range(end - count, end) for count, end in zip(counts, itertools.accumulate(counts), strict=True)]

    def check_instances(self, actors: int) -> None:
        if 0 < self.env.instances < (needed := max(actors, self.instances_of(actors)[-1].stop)):
            raise BadInputError(
                f"{actors} actors need {needed} copies of the environment; env.instances allows {self.env.instances}"
            )

    @property
    def replay_in_use(self) -> ReplaySettings:
        """A short run would never fill the rest, so it needs no memory for it. With room to spare, it loses nothing."""
        steps = self.run.steps * (1 + DEMONSTRATED_SHARE * bool(self.run.demos))
        enough = int(steps + steps // 16) + self.replay.shards * self.chunk
        return dataclasses.replace(self.replay, capacity=min(self.replay.capacity, enough))

    @property
    def processes(self) -> int:
        return (
            self.actors.count
            + self.replay.shards * (not self.on_policy)
            + 1
            + 2 * self.asks_teacher
            + self.asks_function
        )


_SECTIONS: dict[str, Any] = {section.name: section.type for section in dataclasses.fields(Config)}
FIELDS = {f"{name}.{field.name}": field for name, section in _SECTIONS.items() for field in dataclasses.fields(section)}
_VALIDATOR = pydantic.TypeAdapter(Config)


def build(layer: Layer) -> Config:
    """The defaults, with the layer's values checked and put over them."""
    tree: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for name, value in layer.items():
        section, _, rest = name.partition(".")
        key, _, keyword = rest.partition(".")
        if f"{section}.{key}" == "env.kwargs" and keyword:
            tree[section][key] = tree[section].get(key, {}) | {keyword: value}
        elif name in FIELDS:
            tree[section][key] = _as_meant(name, value)
        else:
            # A bare or misplaced key is nearer to its own section's than to any look-alike.
            raise unknown(
                "setting", name, [known for known in FIELDS if known.endswith(f".{key or section}")] or FIELDS
            )
    try:
        config = _VALIDATOR.validate_python(tree)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"][:2]))
        raise BadInputError(
            f"{name} = {fault['input']!r}: {fault['msg'].replace('Input should', 'it should')}"
        ) from None
    if config.run.algo not in ALGORITHMS:
        raise unknown("algorithm", config.run.algo, ALGORITHMS)
    # Validation has turned each of these into plain text.
    for section, key in (name.split(".") for name in USER_CODE):
        if isinstance(given := tree[section].get(key), Given):
            config = dataclasses.replace(
                config, **{section: dataclasses.replace(getattr(config, section), **{key: given})}
            )
    for name in ("env.frame_size", *(name for name in FIELDS if name.endswith((".hidden", ".convolutions")))):
        sizes = operator.attrgetter(name)(config)
        if not all(1 <= size <= LARGEST_SIZE for size in np.ravel(sizes)):
            raise BadInputError(f"{name} = {layer[name]!r}: each size should be from 1 to {LARGEST_SIZE}")
    return config


def settings_of(config: Config) -> Layer:
    return {name: operator.attrgetter(name)(config) for name in FIELDS}


def _as_meant(name: str, value: Any) -> Any:
    kind = FIELDS[name].type
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if name in USER_CODE and callable(value):
        return reference_to(value)
    if name == "run.demos" and not isinstance(value, str):
        # The run folder gets the demonstrations themselves, so the object goes no further than the launcher.
        return f"<{getattr(value, '__name__', type(value).__name__).strip('<>')}>"
    if name in ("run.algo", "labeling.teacher", "labeling.selector") and isinstance(value, str):
        return value if names_a_function(value) or value.endswith(".py") else value.lower()
    if isinstance(value, str) and get_origin(kind) is Literal and value.lower() in get_args(kind):
        return value.lower()
    if isinstance(value, str) and kind is int:
        with naming(name):
            return typed.count(value)
    return value


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Layer:
    layer: Layer = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and prefix != "env.kwargs.":
            layer |= flatten(value, f"{prefix}{key}.")
        else:
            layer[f"{prefix}{key}"] = value
    return layer


def read_toml(path: Path) -> Layer:
    try:
        if path.stat().st_size > MOST_FILE_BYTES:
            raise BadInputError(f"{path} is larger than the 1 MB that a settings file may be")
        return from_toml(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{path}: {error}") from None


def from_toml(text: str) -> Layer:
    return {name: _with_none(value) for name, value in flatten(tomllib.loads(text)).items()}


def _with_none(value: Any) -> Any:
    if isinstance(value, dict):
        return None if value == NONE else {key: _with_none(item) for key, item in value.items()}
    return list(map(_with_none, value)) if isinstance(value, list) else value


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """SECTION.KEY=VALUE. A setting that takes text or a count reads it as that, unless it is in quotes."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise BadInputError(f"--set takes SECTION.KEY=VALUE, not {assignment!r}")
    kind = FIELDS[name].type if name in FIELDS else None
    if kind in (str, int) and not text.startswith(("'", '"')):
        return name, text
    with naming(name):
        return name, typed.value(text)


def to_toml(config: Config) -> str:
    """Every setting, under its help."""
    document = tomlkit.document()
    for section, values in dataclasses.asdict(config).items():
        table = tomlkit.table()
        for key, value in values.items():
            table.add(tomlkit.comment(FIELDS[f"{section}.{key}"].metadata["description"]))
            try:
                table.add(key, _inline(value))
            except (TypeError, ValueError) as error:
                raise BadInputError(f"{section}.{key} can't be kept in config.toml: {error}") from None
        document.add(section, table)
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_inline, value))
    if value is None:
        return _inline(NONE)
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
