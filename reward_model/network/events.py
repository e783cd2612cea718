"""Convolutions for a reward that comes of brief events, such as a hit or a catch, anywhere in a picture."""

from typing import Any

import torch
from torch import Tensor

from rayward_nets.layers import ConvStack

LARGEST_EVENT = 1.0
"""This is about the most that one step of an ordinary event adds to a segment's log odds."""


class EventStack(ConvStack):
    """It adds up each filter's responses.

    With a weight for every place, a hit would have to be labelled in every place. Sums over the whole picture need one
    label for all of them, and sums over each row and each column still tell one goal from the other.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        filters, rows, columns = self.shape
        self.features = filters * (1 + rows + columns)

    def forward(self, images: Tensor) -> Tensor:
        places = self.layers(images).permute(0, 2, 3, 1)
        rows, columns = _pool(places, 2), _pool(places, 1)
        return torch.cat([_pool(rows, 1), rows.flatten(1), columns.flatten(1)], dim=1)


def _pool(places: Tensor, along: int) -> Tensor:
    """The sum, scaled so that noise keeps its size."""
    return places.sum(along) * places.shape[along] ** -0.5


def without_bursts(raw: Tensor) -> Tensor:
    """Gives the rewards [members, steps] to normalise on.

    A level's bonus can be worth dozens of events. Counted in full, it would shrink and shift every other reward
    whenever it came up in the latest labels.
    """
    usual = raw.median(1, keepdim=True).values
    return raw.clamp(usual - LARGEST_EVENT, usual + LARGEST_EVENT)
