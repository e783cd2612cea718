"""A pair selector and a reward loss, on the signatures that the built-in ones have."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from rayward_core.preferences import Judge, Segment


def closest(judge: Judge, segments: Sequence[Segment], pairs: np.ndarray) -> np.ndarray:
    """A merit for each row of `pairs`, which index `segments`. The highest are asked."""
    returns = judge.returns(segments).mean(0)
    return -abs(returns[pairs[:, 0]] - returns[pairs[:, 1]])


def brier(returns: Tensor, second_preferred: Tensor, random_answers: float) -> Tensor:
    """Each label's loss, from the predicted returns [members, labels, 2] and the answers [members, labels]."""
    return ((returns[..., 1] - returns[..., 0]).sigmoid() - second_preferred).square()
