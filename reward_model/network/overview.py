"""A coarse view of whole pictures. What stands still has no patch, and yet a teacher may care where it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_nets.encoders import Shapes
from rayward_nets.inputs import Tensors
from reward_model.settings import OVERVIEW_CELL, overview_size


class Overview(nn.Module):
    """Each member's linear map, from the cells of the newest frames to what is added to its features."""

    def __init__(self, pictures: Shapes, frames: int, members: int, features: int) -> None:
        super().__init__()
        self._names, self._frames = list(pictures), frames
        cells = sum(overview_size(shape, frames) for shape in pictures.values())
        # Random weights would pay for the scenery until the labels had unlearned that.
        self.weight = nn.Parameter(torch.zeros(members, cells, features))

    def forward(self, inputs: Tensors, sets: int) -> Tensor:
        """Gives [members, steps, features], for as many `sets` of steps as members, or for one that they share."""
        newest = (inputs[name].unflatten(1, (self._frames, -1))[:, -1].float().contiguous() for name in self._names)
        cells = [functional.avg_pool2d(frame, OVERVIEW_CELL, ceil_mode=True).flatten(1) for frame in newest]
        return torch.cat(cells, dim=1).unflatten(0, (sets, -1)) @ self.weight
