"""Layers that keep fp32 parameters and compute in the precision of their input."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_core.errors import BadInputError

CHANGE_GAIN = 3.0
"""What changes between two frames is faint beside what they show."""


def _in_precision_of(inputs: Tensor, layer: Any) -> tuple[Tensor, Tensor]:
    weight, bias = layer.weight, layer.bias
    return (weight, bias) if weight.dtype is inputs.dtype else (weight.to(inputs.dtype), bias.to(inputs.dtype))


class Dense(nn.Module):
    """A linear layer stored as (inputs, outputs): `nn.Linear`'s layout transposes every bf16 gradient, slowly."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = _in_precision_of(inputs, self)
        return torch.addmm(bias, inputs, weight)


class MemberDense(nn.Module):
    """One linear layer for each member of an ensemble, as a single batched product."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = _in_precision_of(inputs, self)
        if weight.shape[2] == 1:
            # torch's batched product has no quick kernel for a single column, and takes three times as long.
            return (inputs * weight.mT).sum(2, keepdim=True) + bias
        return torch.baddbmm(bias, inputs, weight)


class LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias = _in_precision_of(input, self)
        return functional.layer_norm(input, self.normalized_shape, weight, bias)


class PlainLayerNorm(nn.Module):
    """It has no gain or bias to learn. Constant ones stand in, since torch's kernel is half as quick with none."""

    ones: Tensor
    zeros: Tensor

    def __init__(self, width: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("ones", torch.ones(width, dtype=dtype), persistent=False)
        self.register_buffer("zeros", torch.zeros(width, dtype=dtype), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.layer_norm(inputs, inputs.shape[-1:], self.ones, self.zeros)


class Conv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        return functional.conv2d(input, *_in_precision_of(input, self), self.stride, self.padding)


def frame_changes(frames: int, channels: int) -> Tensor:
    """This matrix turns a stack's channels into the changes from each frame to the next, and then the newest frame."""
    each = torch.eye(frames)
    return torch.kron(torch.cat([CHANGE_GAIN * each.diff(dim=0), each[-1:]]), torch.eye(channels // frames))


class ChangeConv(nn.Conv2d):
    """It sees a stack of `frames` through `frame_changes`."""

    changes: Tensor

    def __init__(self, *layer: Any, frames: int) -> None:
        super().__init__(*layer)
        self.register_buffer("changes", frame_changes(frames, self.in_channels), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        # Taking differences of the kernels gives what taking those of the frames would, and costs next to nothing.
        kernels = (self.weight.permute(0, 2, 3, 1) @ self.changes).permute(0, 3, 1, 2).to(input.dtype)
        return functional.conv2d(input, kernels, self.bias.to(input.dtype), self.stride, self.padding)


def relu(filters: int) -> nn.Module:
    return nn.ReLU(inplace=True)


class PictureStack(nn.Module):
    """It turns each picture into so many `features`."""

    features: int


class ConvStack(PictureStack):
    """Convolutions given as (filters, kernel, stride), each followed by `after(filters)`, then flattened.

    With `frames`, the first sees the changes within a stack of so many.
    """

    def __init__(
        self,
        shape: Sequence[int],
        layers: Sequence[tuple[int, int, int]],
        after: Callable[[int], nn.Module] = relu,
        frames: int = 0,
    ) -> None:
        super().__init__()
        channels, height, width = shape
        self.layers = nn.Sequential()
        for filters, kernel, stride in layers:
            if kernel > min(height, width):
                raise BadInputError(f"the convolutions {list(layers)} need a larger image than {shape[1]}x{shape[2]}")
            # Strides that don't come out even would drop the right and bottom edges, where games are won and lost.
            down, across = (math.ceil((kernel - side) % stride / 2) for side in (height, width))
            kind = functools.partial(ChangeConv, frames=frames) if frames and not self.layers else Conv
            self.layers.extend([kind(channels, filters, kernel, stride, (down, across)), after(filters)])
            height, width = ((side - kernel) // stride + 1 for side in (height + 2 * down, width + 2 * across))
            channels = filters
        self.shape, self.features = (channels, height, width), channels * height * width
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        # Flattening in channels-last order is a view; torch's usual order would be a copy.
        return self.layers(images).permute(0, 2, 3, 1).flatten(1)
