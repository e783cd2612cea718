"""A policy as an ONNX model, from observations as the environment gives them to actions as it takes them."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from gymnasium import spaces
from torch import Tensor, nn

from actors.actions import BoxActions
from actors.evaluation import first_steps
from actors.spaces import ImageObservations, shrink
from rayward.policy import Policy
from rayward.run_folder import writing
from rayward_core.errors import BadInputError, RaywardError

CHECKED_STEPS = 256
TOLERANCE = 1e-3
"""Of each action's range."""
LEAST_AGREEMENT = 0.98
"""Rounding can tip a pixel, or two actions of nearly the same value."""


def _leaves(space: spaces.Space, value: Any, name: str = "observation") -> Iterator[tuple[str, spaces.Space, Any]]:
    """In the order in which Gymnasium flattens them."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _leaves(space[key], value[key], f"{name}.{key}")  # type: ignore[index]
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield name, space, value
    else:
        raise BadInputError(f"an ONNX model can't take {space} as {name}")


def _flatten(space: spaces.Space, values: Tensor) -> Tensor:
    values = values.unsqueeze(1).flatten(1)
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return values.float()
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    meanings = np.concatenate(
        [start + np.arange(size) for start, size in zip(np.ravel(space.start), sizes, strict=True)]
    )
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return (values[:, torch.tensor(owners.tolist())] == torch.tensor(meanings.tolist())).float()


def _shrinking(codec: ImageObservations) -> tuple[Tensor, Tensor]:
    """Shrinking is linear along each side, so what it makes of each line gives its matrices."""
    sides = [side for axis, side in enumerate(codec.shape) if axis != codec.channel_axis]
    size = codec.frame_shape[1], codec.frame_shape[2]
    rows, columns = (np.eye(side, dtype=np.float32) for side in sides)
    down = [shrink(np.outer(row, columns.sum(0)), size)[:, 0] for row in rows]
    across = [shrink(np.outer(rows.sum(0), column), size)[0] for column in columns]
    return torch.tensor(np.array(down).T), torch.tensor(np.array(across))


class _Deployed(nn.Module):
    def __init__(self, policy: Policy, leaves: list[spaces.Space]) -> None:
        super().__init__()
        self.network, self._leaves = policy.network.network, leaves
        self._codec, self._actions = policy.task.observations, policy.task.actions
        if isinstance(self._codec, ImageObservations):
            self._down, self._across = _shrinking(self._codec)
        if isinstance(self._actions, BoxActions):
            bounds = (self._actions.middle, self._actions.reach, self._actions.low, self._actions.high)
            self._table = torch.tensor(np.array(bounds), dtype=torch.float32)
        else:
            self._table = torch.tensor(np.array(self._actions.choices), dtype=torch.int64)

    def forward(self, *observation: Tensor) -> Tensor:
        chosen = self.network.distribution.mode(self.network(self._encode(*observation)))
        if not isinstance(self._actions, BoxActions):
            return self._table[chosen]
        middle, reach, low, high = self._table
        actions = (chosen * reach + middle).clamp(low, high).reshape(-1, *self._actions.space.shape)
        return actions.round().long() if self._actions.whole_numbers else actions

    def _encode(self, first: Tensor, *others: Tensor) -> Tensor:
        codec = self._codec
        if isinstance(codec, ImageObservations):
            planes = first.float().reshape(-1, *codec.shape).movedim(1 + codec.channel_axis, 1)
            return (self._down @ planes @ self._across * codec.gain).round()
        if codec.kind == "image":
            return first.float()
        if isinstance(codec.space, spaces.Discrete):
            return first[:, None] - int(codec.space.start)
        return torch.cat(list(map(_flatten, self._leaves, (first, *others))), dim=1)


def _input_type(space: spaces.Space, image: bool) -> type:
    if not isinstance(space, spaces.Box):
        return np.int64
    return np.uint8 if image and space.dtype == np.uint8 else np.float32


def export_policy(policy: Policy, file: Path) -> str:
    """Writes the model only once ONNX Runtime has been seen to act as the policy does. Returns what it takes."""
    task = policy.task
    observations, chosen, _ = zip(*first_steps(task, policy.network, CHECKED_STEPS), strict=True)
    columns = list(zip(*(_leaves(task.observations.space, seen) for seen in observations), strict=True))
    leaves = {column[0][0]: column[0][1] for column in columns}
    inputs: dict[str, np.ndarray] = {
        name: np.array([value for _, _, value in column], _input_type(space, task.spec.kind == "image"))
        for (name, space), column in zip(leaves.items(), columns, strict=True)
    }
    model = _convert(_Deployed(policy, list(leaves.values())).eval(), inputs)
    (actions,) = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)
    gaps = abs(actions - np.array(task.actions.decode(np.array(chosen)))).reshape(CHECKED_STEPS, -1)
    agreed = (gaps <= (2 * TOLERANCE * task.actions.reach if isinstance(task.actions, BoxActions) else 0)).all(1).sum()
    if agreed < LEAST_AGREEMENT * CHECKED_STEPS:
        raise RaywardError(f"the ONNX model acts as the policy does on only {agreed} of {CHECKED_STEPS} steps")
    with writing(file) as output:
        output.write(model)
    arrays = {f"input {name}": array for name, array in inputs.items()} | {"output action": actions}
    lines = [
        f"{name}: {array.dtype} [{', '.join(['batch', *map(str, array.shape[1:])])}]" for name, array in arrays.items()
    ]
    return "\n".join([f"{file} acts as the policy does on {agreed} of {CHECKED_STEPS} steps in ONNX Runtime", *lines])


def _convert(module: nn.Module, inputs: dict[str, np.ndarray]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            tuple(torch.from_numpy(array[:3]) for array in inputs.values()),
            input_names=list(inputs),
            output_names=["action"],
            dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
            verbose=False,
        )
    assert program
    # Each node carries the paths of the source files that it came from.
    for node in program.model.graph:
        node.metadata_props.clear()
    return program.model_proto.SerializeToString()
