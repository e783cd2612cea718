"""A run's saved networks, and what it needs to go on."""

import contextlib
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open

from labeling.store.records import ClipLayout
from rayward.config.schema import Config
from rayward.runs import migrations
from rayward.runs.files import replacing
from rayward.runs.folder import FORMAT_VERSION, RunFolder
from rayward_core.errors import BadInputError
from rayward_core.experience import Chunk, Episode
from rayward_core.preferences import Clip
from rayward_core.specs import TaskSpec, upgraded
from rayward_core.weights import State, Weights
from reward_model.reports import FitReport

Network = Literal["policy", "reward", "first_policy"]


@dataclass(frozen=True)
class Position:
    """Every schedule is a function of `steps`, and of the step at which the run `began`, or began again after ties."""

    __pydantic_config__ = {"ser_json_inf_nan": "constants"}  # noqa: RUF012

    steps: int
    samples: int
    filled_from: int
    fitted_changes: int
    fit: FitReport
    episodes: list[Episode]
    replay_parts: int
    first_returns: list[float] = field(default_factory=list)
    disputes: dict[str, float] = field(default_factory=dict)
    began: int = 0


@dataclass(frozen=True)
class Training:
    position: Position
    learner: State
    fitter: State


class HeadStart(NamedTuple):
    policy: Weights | None = None
    demonstrations: Chunk | None = None


def _write(path: Path, arrays: State, durable: bool = True, **metadata: str) -> None:
    with replacing(path, durable) as file:
        file.write(safetensors.numpy.save(arrays, metadata | {"format_version": str(FORMAT_VERSION)}))


def _read(path: Path, *described_by: str) -> tuple[State, dict[str, str]]:
    try:
        with safe_open(path, "numpy") as file:
            arrays, metadata = {name: file.get_tensor(name) for name in file.offset_keys()}, file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise BadInputError(f"{path} is damaged: {error}") from None
    if not metadata.keys() >= set(described_by):
        raise BadInputError(f"{path} is not the checkpoint that its name says")
    return arrays if "format_version" in metadata else migrations.renamed_arrays(arrays), metadata


def file_of(folder: RunFolder, network: Network) -> Path:
    return folder.checkpoints / f"{network}.safetensors"


def save(folder: RunFolder, network: Network, weights: Weights, spec: TaskSpec) -> None:
    spec_text = TypeAdapter(TaskSpec).dump_json(spec).decode()
    _write(file_of(folder, network), weights.arrays, version=str(weights.version), spec=spec_text)


def load(folder: RunFolder, network: Network) -> tuple[Weights, TaskSpec]:
    path = file_of(folder, network)
    if not path.is_file():
        raise BadInputError(f"{folder.path} has no learned {network}")
    arrays, metadata = _read(path, "version", "spec")
    spec = TypeAdapter(TaskSpec).validate_python(json.loads(metadata["spec"], object_hook=upgraded))
    return Weights(int(metadata["version"]), arrays), spec


def save_training(folder: RunFolder, training: Training) -> None:
    """It all goes in one file, so that a crash can't leave its parts out of step."""
    roles = {"learner": training.learner, "fitter": training.fitter}
    arrays = {f"{role}/{name}": array for role, state in roles.items() for name, array in state.items()}
    _write(folder.training, arrays, position=TypeAdapter(Position).dump_json(training.position).decode())


def load_training(folder: RunFolder) -> Training | None:
    if not folder.training.exists():
        return None
    arrays, metadata = _read(folder.training, "position")
    roles: dict[str, State] = {"learner": {}, "fitter": {}}
    for key, array in arrays.items():
        role, _, name = key.partition("/")
        roles[role][name] = array
    return Training(TypeAdapter(Position).validate_json(metadata["position"]), **roles)


def save_head_start(folder: RunFolder, start: HeadStart, spec: TaskSpec) -> None:
    """The run has copies of its own, so it can go to a cluster or be resumed once their sources are gone."""
    if start.policy:
        save(folder, "first_policy", start.policy, spec)
    if start.demonstrations:
        _write(folder.demonstrations, start.demonstrations.arrays())


def load_head_start(folder: RunFolder, config: Config) -> HeadStart:
    policy = load(folder, "first_policy")[0] if config.run.policy_from else None
    return HeadStart(policy, Chunk.of(_read(folder.demonstrations)[0]) if config.run.demos else None)


def save_preview(folder: RunFolder, step: int, clip: Clip) -> None:
    layout = TypeAdapter(ClipLayout).dump_json(ClipLayout(clip.frames, clip.columns, clip.frames_per_second)).decode()
    _write(folder.preview, {"sheet": np.frombuffer(clip.sheet, np.uint8)}, step=str(step), layout=layout)


def load_preview(folder: RunFolder) -> tuple[int, Clip] | None:
    """A run can do without its clip, so a damaged one counts as none."""
    with contextlib.suppress(BadInputError):
        arrays, metadata = _read(folder.preview, "step", "layout")
        layout = TypeAdapter(ClipLayout).validate_json(metadata["layout"])
        return int(metadata["step"]), Clip(arrays["sheet"].tobytes(), **vars(layout))
    return None


def save_replay_part(folder: RunFolder, number: int, part: State) -> None:
    folder.replay.mkdir(exist_ok=True)
    _write(folder.replay / f"{number}.safetensors", part, durable=False)


def load_replay_part(folder: RunFolder, number: int) -> State:
    return _read(folder.replay / f"{number}.safetensors")[0]


def discard_replay(folder: RunFolder) -> None:
    shutil.rmtree(folder.replay, ignore_errors=True)
