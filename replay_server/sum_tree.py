"""Drawing indices in proportion to their weights, a whole array at a time."""

import numpy as np


class SumTree:
    """A binary tree in an array: node `i` holds the sum of nodes `2i` and `2i + 1`, and the leaves are the weights."""

    def __init__(self, size: int) -> None:
        self._depth = (size - 1).bit_length()
        self._first_leaf = 1 << self._depth
        self._nodes = np.zeros(2 * self._first_leaf)

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self._nodes[indices + self._first_leaf]

    def __setitem__(self, indices: np.ndarray, weights: np.ndarray | float) -> None:
        nodes = indices + self._first_leaf
        self._nodes[nodes] = weights
        # Sums are recomputed, not adjusted, so rounding errors never pile up.
        for _ in range(self._depth):
            nodes >>= 1
            self._nodes[nodes] = self._nodes[2 * nodes] + self._nodes[2 * nodes + 1]

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The indices at these fractions of the cumulative weight. None of them has weight zero."""
        remaining = fractions * self.total
        nodes = np.ones(len(fractions), np.int64)
        for _ in range(self._depth):
            nodes <<= 1
            left = self._nodes[nodes]
            # Rounding can carry `remaining` past the last weight, so never step into an empty branch.
            rightwards = (remaining >= left) & (self._nodes[nodes + 1] > 0)
            remaining -= left * rightwards
            nodes += rightwards
        return nodes - self._first_leaf
