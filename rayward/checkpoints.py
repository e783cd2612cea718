"""A run's saved networks."""

import dataclasses
import json
from typing import Literal

import pydantic
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from rayward.run_folder import RunFolder, replacing
from rayward_core.errors import BadInputError
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights

Network = Literal["policy", "reward"]


def save(folder: RunFolder, network: Network, weights: Weights, spec: TaskSpec) -> None:
    metadata = {"version": str(weights.version), "spec": json.dumps(dataclasses.asdict(spec))}
    with replacing(folder.checkpoints / f"{network}.safetensors") as file:
        file.write(safetensors.numpy.save(weights.arrays, metadata))


def load(folder: RunFolder, network: Network) -> tuple[Weights, TaskSpec]:
    path = folder.checkpoints / f"{network}.safetensors"
    if not path.is_file():
        raise BadInputError(f"{folder.path} has no learned {network}")
    try:
        with safe_open(path, "numpy") as file:
            metadata, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise BadInputError(f"{path} is damaged: {error}") from None
    return Weights(int(metadata["version"]), arrays), pydantic.TypeAdapter(TaskSpec).validate_json(metadata["spec"])
