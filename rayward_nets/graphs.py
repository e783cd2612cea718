"""CUDA graphs. A small network's update is a hundred kernels, and launching one takes longer than running it."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from rayward_nets.optimisers import Rate

Step = Callable[[Any, Rate], tuple[Tensor, ...]]
"""It takes tensors, which may be nested, and a learning rate."""


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


class Stepper:
    """It takes each step as it is written."""

    def take(self, step: Step, inputs: Any, learning_rate: float, branch: Hashable = None) -> tuple[Tensor, ...]:
        return step(inputs, learning_rate)


class CapturingStepper(Stepper):
    """It runs a step once, captures it the second time, and from then on replays the kernels without Python.

    So a step may not wait for a result, and whatever its Python decides by has to be in `branch`.
    """

    def __init__(self, device: torch.device) -> None:
        self._graphs: dict[Hashable, _Graph | None] = {}
        self._stream, self._rate = torch.cuda.Stream(device), torch.zeros((), device=device)

    def take(self, step: Step, inputs: Any, learning_rate: float, branch: Hashable = None) -> tuple[Tensor, ...]:
        tensors = pytree.tree_leaves(inputs)
        key = (step, branch, *(tensor.shape for tensor in tensors))
        self._rate.fill_(learning_rate)
        if key not in self._graphs:
            self._graphs[key] = None
            return self._warm_up(step, inputs)
        captured = self._graphs[key] = self._graphs[key] or self._capture(step, inputs)
        for own, given in zip(captured.inputs, tensors, strict=True):
            own.copy_(given)
        captured.graph.replay()
        return tuple(output.clone() for output in captured.outputs)

    def _warm_up(self, step: Step, inputs: Any) -> tuple[Tensor, ...]:
        """Libraries set themselves up for each stream on first use, which can't be captured."""
        torch.cuda.synchronize(self._stream.device)
        with torch.cuda.stream(self._stream):
            outputs = step(inputs, self._rate)
        self._stream.synchronize()
        return outputs

    def _capture(self, step: Step, inputs: Any) -> _Graph:
        graph, own = torch.cuda.CUDAGraph(), pytree.tree_map(torch.clone, inputs)
        with torch.cuda.graph(graph, stream=self._stream):
            outputs = step(own, self._rate)
        return _Graph(graph, pytree.tree_leaves(own), outputs)
