"""Convolutions for a reward that comes of brief events, such as a hit or a catch, anywhere in a picture."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_nets.layers import ConvStack

CHANGE_GAIN = 3.0
"""What changes between two frames is faint beside what they show."""


class EventStack(ConvStack):
    """It sees the newest of its `frames` and the changes that led to it, and adds up each filter's responses.

    With a weight for every place, a hit would have to be labelled in every place. Sums over the whole picture need one
    label for all of them, and sums over each row and each column still tell one goal from the other.
    """

    changes: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        layers: Sequence[tuple[int, int, int]],
        after: Callable[[int], nn.Module],
        frames: int,
    ) -> None:
        super().__init__(shape, layers, after)
        filters, rows, columns = self.shape
        self.features = filters * (1 + rows + columns)
        each = torch.eye(frames)
        changes = torch.cat([CHANGE_GAIN * each.diff(dim=0), each[-1:]])
        self.register_buffer("changes", torch.kron(changes, torch.eye(shape[0] // frames)), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        first, *others = self.layers
        assert isinstance(first, nn.Conv2d)
        assert first.bias is not None
        # Taking differences of the kernels gives what taking those of the frames would, and costs next to nothing.
        kernels = (first.weight.permute(0, 2, 3, 1) @ self.changes).permute(0, 3, 1, 2).to(images.dtype)
        maps = functional.conv2d(images, kernels, first.bias.to(images.dtype), first.stride, first.padding)
        for layer in others:
            maps = layer(maps)
        places = maps.permute(0, 2, 3, 1)
        rows, columns = _pool(places, 2), _pool(places, 1)
        return torch.cat([_pool(rows, 1), rows.flatten(1), columns.flatten(1)], dim=1)


def _pool(places: Tensor, along: int) -> Tensor:
    """The sum, scaled so that noise keeps its size."""
    return places.sum(along) * places.shape[along] ** -0.5
