"""A value as a histogram, learned by cross-entropy (Farebrother et al. 2024), which is sooner than a number is."""

import math

import torch
from torch import Tensor, nn

from learner.algorithms.table import LARGEST_BINNED_VALUE

EVEN_UP_TO = 2.0
"""Bins are about even up to this value, and widen in proportion beyond it."""
SPREAD = 0.75
"""A target is smeared over its neighbours, with a standard deviation of so many bins."""
SPARE_BINS = 2
"""These lie past the largest value at each end, to hold its smear."""


class ValueBins(nn.Module):
    """The bins are even in the inverse hyperbolic sine of the value, and means are taken there too."""

    edges: Tensor
    centres: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self._reach = math.asinh(LARGEST_BINNED_VALUE / EVEN_UP_TO)
        self._width = 2 * self._reach / (count - 2 * SPARE_BINS)
        edges = (torch.arange(count + 1) - count / 2) * self._width
        self.register_buffer("edges", edges, persistent=False)
        self.register_buffer("centres", edges[1:] - self._width / 2, persistent=False)

    def values(self, logits: Tensor) -> Tensor:
        """The bins are the last axis."""
        return EVEN_UP_TO * (logits.softmax(-1) @ self.centres).sinh()

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        places = (targets / EVEN_UP_TO).asinh().clamp(-self._reach, self._reach)
        below = torch.special.ndtr((self.edges - places.unsqueeze(1)) / (SPREAD * self._width))
        smear = below.diff() / (below[:, -1:] - below[:, :1])
        return -(smear * logits.log_softmax(1)).sum(1)
