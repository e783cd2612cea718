"""A policy as an ONNX model, from observations as the environment gives them to actions as it takes them."""

import logging
import os
import warnings

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from actors.evaluation import first_steps
from actors.instance import MASK_KEY
from actors.spaces.action_leaves import Numbers
from actors.spaces.leaves import Flattened, Vector
from actors.task import Task
from learner.acting import NetworkPolicy
from rayward.runs.outputs import Output
from rayward_core.errors import BadInputError, RaywardError
from rayward_core.specs import MASK

# ONNX Runtime reads this as it loads, which torch's exporter may make it do.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

CHECKED_STEPS = 256
TOLERANCE = 1e-3
"""This is a share of each action's range."""
LEAST_AGREEMENT = 0.98
"""Rounding can tip a pixel, or two actions of nearly the same value."""


class _Deployed(nn.Module):
    def __init__(self, task: Task, policy: NetworkPolicy) -> None:
        super().__init__()
        self.network, self._task = policy.network, task

    def forward(self, *arrays: Tensor) -> tuple[Tensor, ...]:
        task, leaves = self._task, len(self._task.observations.leaves)
        rows = [array.flatten(0, 1) if task.spec.stack > 1 else array for array in arrays[:leaves]]
        observations = {
            part.name: (frames.float() if part.kind == "image" else frames).reshape(
                -1, *part.stacked_shape(task.spec.stack)
            )
            for part, frames in zip(task.spec.parts, task.observations.encode_rows(rows, torch), strict=True)
        }
        observations |= {MASK: task.actions.mask_rows(arrays[-1], torch)} if task.spec.masked else {}
        actions = task.actions.decode_rows(self.network.distribution.mode(self.network(observations)), torch)
        outputs = zip(task.actions.leaves, actions, strict=True)
        return tuple(array.long() if leaf.whole_numbers else array.float() for leaf, array in outputs)


def _input_type(leaf: Vector) -> type:
    if isinstance(leaf, Flattened):
        raise BadInputError(f"an ONNX model can't take {leaf.space} as {leaf.name}")
    if not isinstance(leaf.space, spaces.Box):
        return np.int64
    return np.uint8 if leaf.kind == "image" and leaf.space.dtype == np.uint8 else np.float32


def export_policy(task: Task, policy: NetworkPolicy, output: Output) -> str:
    """Writes the model only once ONNX Runtime has been seen to act as the policy does. Returns what it takes."""
    inputs: dict[str, np.ndarray] = {}
    steps = first_steps(task, policy, CHECKED_STEPS)
    for number, leaf in enumerate(task.observations.leaves):
        stacks: np.ndarray = np.array([[arrays[number] for arrays in step.given] for step in steps], _input_type(leaf))
        inputs[leaf.name] = stacks if task.spec.stack > 1 else stacks[:, 0]
    if task.spec.masked:
        inputs[MASK_KEY] = task.actions.given_masks(np.array([step.frames[-1][MASK] for step in steps]))
    names = [leaf.name for leaf in task.actions.leaves]
    model = _convert(_Deployed(task, policy).eval(), inputs, names, output.mark)
    outputs, chosen = _run(model, inputs), task.actions.decode_rows(np.array([step.action for step in steps]), np)
    alike = [
        abs(ours - theirs).reshape(CHECKED_STEPS, -1)
        <= (2 * TOLERANCE * leaf.reach if isinstance(leaf, Numbers) else 0)
        for leaf, ours, theirs in zip(task.actions.leaves, chosen, outputs, strict=True)
    ]
    agreed = np.hstack(alike).all(1).sum()
    if agreed < LEAST_AGREEMENT * CHECKED_STEPS:
        raise RaywardError(f"the ONNX model acts as the policy does on only {agreed} of {CHECKED_STEPS} steps")
    with output.writing() as file:
        file.write(model)
    arrays = {f"input {name}": array for name, array in inputs.items()}
    arrays |= {f"output {name}": array for name, array in zip(names, outputs, strict=True)}
    lines = [
        f"{name}: {array.dtype} [{', '.join(['batch', *map(str, array.shape[1:])])}]" for name, array in arrays.items()
    ]
    if task.settings.action_repeat > 1:
        lines.append(f"Hold each action for {task.settings.action_repeat} steps.")
    return "\n".join(
        [f"{output.path.name} acts as the policy does on {agreed} of {CHECKED_STEPS} steps in ONNX Runtime", *lines]
    )


def _run(model: bytes, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    import onnxruntime

    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)


def _convert(module: nn.Module, inputs: dict[str, np.ndarray], outputs: list[str], mark: str) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            tuple(torch.from_numpy(array[:3]) for array in inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
            verbose=False,
        )
    assert program
    program.model.doc_string = mark
    # Each node carries the paths of the source files that it came from.
    for node in program.model.graph:
        node.metadata_props.clear()
    return program.model_proto.SerializeToString()
