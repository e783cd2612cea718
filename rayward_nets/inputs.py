"""From observations to a network's inputs: one-hot indices, standardised vectors and channels-last images."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_core.specs import MASK, Part, TaskSpec

SMALLEST_PIXEL_STD = 32.0
LINEAR_STDS = 4.0
Tensors = dict[str, Tensor]
"""A tensor for each part of an observation, by its name."""


class PartInput(nn.Module):
    """Until it is standardised nothing is centred, and pixels are divided by 255."""

    centre: Tensor
    scale: Tensor

    def __init__(self, part: Part, stack: int, dtype: torch.dtype, centred: bool) -> None:
        super().__init__()
        self.part, self.shape, self._dtype, self._centred = part, part.input_shape(stack), dtype, centred
        self.register_buffer("centre", torch.zeros(self.shape))
        self.register_buffer("scale", torch.tensor(1 / 255) if part.kind == "image" else torch.ones(self.shape))

    def standardise_by(self, mean: Tensor, variance: Tensor) -> None:
        """For images this subtracts the background, which leaves the things that move."""
        if self.part.kind == "index":
            return
        self.centre.copy_(mean)
        if self.part.kind == "image":
            self.scale.copy_(1 / variance.mean().sqrt().clamp(min=SMALLEST_PIXEL_STD))
        else:
            std = variance.sqrt()
            # A feature that has not moved yet tells nothing of its range.
            self.scale.copy_(1 / torch.where(std > 1e-6, std, self.centre.abs().clamp(min=1)))

    def forward(self, values: Tensor) -> Tensor:
        if self.part.kind == "index":
            return functional.one_hot(values, self.part.states).flatten(1).float()
        if self.part.kind == "vector":
            # A trained agent goes far beyond the states that were calibrated on. Clipping would blind it there.
            standard = (values - self.centre).mul_(self.scale / LINEAR_STDS)
            return _asinh(standard).mul_(LINEAR_STDS)
        pixels = _channels_last(values).to(self._dtype)
        if self._centred:
            pixels.sub_(self.centre.permute(1, 2, 0).contiguous().to(self._dtype))
        return pixels.mul_(self.scale).permute(0, 3, 1, 2)


class Inputs(nn.Module):
    def __init__(self, spec: TaskSpec, dtype: torch.dtype, centred: bool = True) -> None:
        super().__init__()
        self.spec, self.dtype = spec, dtype
        self.by_name = {part.name: PartInput(part, spec.stack, dtype, centred) for part in spec.parts}
        self.parts = nn.ModuleList(self.by_name.values())
        self.shapes = {name: part.shape for name, part in self.by_name.items()}

    def calibrate(self, observations: Tensors) -> None:
        for name, part in self.by_name.items():
            values = observations[name].float()
            part.standardise_by(values.mean(0), values.var(0, correction=0))

    def forward(self, observations: Tensors) -> Tensors:
        return {name: part.forward(observations[name]) for name, part in self.by_name.items()}


class MaskedInputs(Inputs):
    """It passes on the newest frame's action mask too, where there is one."""

    def forward(self, observations: Tensors) -> Tensors:
        inputs = super().forward(observations)
        return inputs | {MASK: observations[MASK][:, -self.spec.choices :]} if MASK in observations else inputs


def split(tensors: Tensors, rows: int) -> list[Tensors]:
    """Minibatches of so many rows."""
    pieces = zip(*(tensor.split(rows) for tensor in tensors.values()), strict=True)
    return [dict(zip(tensors, piece, strict=True)) for piece in pieces]


def _asinh(values: Tensor) -> Tensor:
    """torch's own isn't vectorised, and takes up to five times as long. The bound keeps the squares finite."""
    sizes = values.abs().clamp_(max=1e18)
    return sizes.square().add_(1).sqrt_().add_(sizes).log_().mul_(values.sign())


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
