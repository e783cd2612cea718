"""A network's parameters on their way between processes."""

from dataclasses import dataclass

import numpy as np

State = dict[str, np.ndarray]
"""All that a role needs to carry on in another process."""


@dataclass(frozen=True)
class Weights:
    """`version` rises with every publication, from 1; version 0 stands for no weights yet."""

    version: int
    arrays: dict[str, np.ndarray]
