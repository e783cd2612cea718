"""Layers that keep fp32 parameters and compute in the precision of their input."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_core.errors import BadInputError
from rayward_core.specs import TaskSpec

SMALLEST_PIXEL_SPREAD = 32.0
LINEAR_SPREADS = 4.0


class Inputs(nn.Module):
    """Turns observations into network inputs: one-hot indices, standardised vectors, channels-last images.

    Until `calibrate` is called nothing is centred, and pixels are divided by 255.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, spec: TaskSpec, dtype: torch.dtype, centred: bool = True) -> None:
        super().__init__()
        self.spec, self.dtype, self._centred = spec, dtype, centred
        self.shape = (spec.states,) if spec.kind == "index" else spec.observation_shape
        self.register_buffer("centre", torch.zeros(self.shape))
        self.register_buffer("scale", torch.tensor(1 / 255) if spec.kind == "image" else torch.ones(self.shape))

    def calibrate(self, observations: Tensor) -> None:
        values = observations.float()
        self.standardise_by(values.mean(0), values.var(0, correction=0))

    def standardise_by(self, mean: Tensor, variance: Tensor) -> None:
        """For images this subtracts the background, which leaves the things that move."""
        if self.spec.kind == "index":
            return
        self.centre.copy_(mean)
        if self.spec.kind == "image":
            self.scale.copy_(1 / variance.mean().sqrt().clamp(min=SMALLEST_PIXEL_SPREAD))
        else:
            spread = variance.sqrt()
            # A feature that has not moved yet tells nothing of its range.
            self.scale.copy_(1 / torch.where(spread > 1e-6, spread, self.centre.abs().clamp(min=1)))

    def forward(self, observations: Tensor) -> Tensor:
        if self.spec.kind == "index":
            return functional.one_hot(observations[..., 0], self.spec.states).float()
        if self.spec.kind == "vector":
            # A trained agent goes far beyond the states that were calibrated on. Clipping would blind it there.
            standard = (observations - self.centre).mul_(self.scale / LINEAR_SPREADS)
            return standard.asinh_().mul_(LINEAR_SPREADS)
        pixels = _channels_last(observations).to(self.dtype)
        if self._centred:
            pixels.sub_(self.centre.permute(1, 2, 0).to(self.dtype, memory_format=torch.contiguous_format))
        return pixels.mul_(self.scale).permute(0, 3, 1, 2)


def _channels_last(images: Tensor) -> Tensor:
    """Bytes [N, C, H, W] as [N, H, W, C]."""
    if images.shape[1] != 4 or not images.is_cpu or torch.compiler.is_exporting():
        return torch.stack(images.unbind(1), dim=3)
    # Packing a stack's four bytes into one word is vectorised, and twice as quick as any transposition.
    planes = images.numpy()
    words = planes[:, 3].astype("<u4")
    for channel in (2, 1, 0):
        words <<= 8
        words |= planes[:, channel]
    return torch.from_numpy(words[..., None].view("u1"))


class Dense(nn.Module):
    """A linear layer stored as (inputs, outputs): `nn.Linear`'s layout transposes every bf16 gradient, slowly."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias.to(inputs.dtype), inputs, self.weight.to(inputs.dtype))


class MemberDense(nn.Module):
    """One linear layer for each member of an ensemble, as a single batched product."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = self.weight.to(inputs.dtype), self.bias.to(inputs.dtype)
        if weight.shape[2] == 1:
            # torch's batched product has no quick kernel for a single column, and takes three times as long.
            return (inputs * weight.mT).sum(2, keepdim=True) + bias
        return torch.baddbmm(bias, inputs, weight)


class LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight.to(input.dtype), self.bias.to(input.dtype)
        return functional.layer_norm(input, self.normalized_shape, weight, bias)


class Conv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        return functional.conv2d(
            input, self.weight.to(input.dtype), self.bias.to(input.dtype), self.stride, self.padding
        )


class ConvStack(nn.Module):
    """Convolutions given as (filters, kernel, stride), each followed by `after(filters)`, then flattened."""

    def __init__(
        self, shape: Sequence[int], layers: Sequence[tuple[int, int, int]], after: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        channels, height, width = shape
        self.layers = nn.Sequential()
        for filters, kernel, stride in layers:
            if kernel > min(height, width):
                raise BadInputError(f"the convolutions {list(layers)} need a larger image than {shape[1]}x{shape[2]}")
            # Strides that don't come out even would drop the right and bottom edges, where games are won and lost.
            down, across = (math.ceil((kernel - side) % stride / 2) for side in (height, width))
            self.layers.extend([Conv(channels, filters, kernel, stride, (down, across)), after(filters)])
            height, width = ((side - kernel) // stride + 1 for side in (height + 2 * down, width + 2 * across))
            channels = filters
        self.features = channels * height * width
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        # Flattening in channels-last order is a view; torch's usual order would be a copy.
        return self.layers(images).permute(0, 2, 3, 1).flatten(1)
