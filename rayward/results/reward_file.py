"""The file of a reward that was fitted to arrays. docs/formats.md describes it."""

import os
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError, safe_open

from rayward.runs.outputs import Output
from rayward_core.errors import BadInputError
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets.compute import publish
from reward_model.predictor import RewardPredictor
from reward_model.settings import RewardModelSettings

FORMAT = "rayward-reward"
FORMAT_VERSION = 1


def write(file: str | os.PathLike[str], predictor: RewardPredictor) -> None:
    output = Output.at(file, "fit_reward", FORMAT)
    about = {"format": FORMAT, "version": FORMAT_VERSION, "random_answers": predictor.settings.random_answers}
    with output.writing() as stream:
        arrays = publish(predictor.ensemble, 1).arrays
        stream.write(safetensors.numpy.save(arrays, {key: str(value) for key, value in about.items()}))


def read(path: Path) -> RewardPredictor:
    """The arrays' own shapes give the network's."""
    try:
        with safe_open(path, "numpy") as file:
            if (about := file.metadata() or {}).get("format") != FORMAT:
                raise ValueError("it holds something else")
            if int(about["version"]) > FORMAT_VERSION:
                raise ValueError(f"its format version, {about['version']}, needs a newer Rayward")
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        layers = sum(name.endswith(".weight") for name in arrays)
        members, (features, *hidden), _ = zip(*(arrays[f"layers.{n}.weight"].shape for n in range(layers)), strict=True)
        settings = RewardModelSettings(
            members=min(members),
            hidden=tuple(hidden),
            sees_actions=False,
            random_answers=float(about["random_answers"]),
        )
        predictor = RewardPredictor(TaskSpec.plain("vector", (features,), actions=1), settings)
        predictor.load(Weights(1, arrays))
    except (SafetensorError, OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise BadInputError(f"{path} is neither a run folder nor a reward from fit_reward: {error}") from None
    return predictor
