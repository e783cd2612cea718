"""What a step led to, as one more input of the reward.

Without it a reward can tell a crash from a landing only by paying for each step before the crash, and the agent hovers.
Likewise it can count a fall only by overpaying each step that stays up, and the agent stands still.
"""

import dataclasses

import numpy as np

from rayward_core.specs import Part, TaskSpec

OUTCOME = "outcome of the step"


def _width(spec: TaskSpec, with_sizes: bool) -> int:
    return 1 + 2 * with_sizes * sum(part.shape[0] for part in spec.parts if part.kind == "vector")


def with_outcomes(spec: TaskSpec, with_sizes: bool) -> TaskSpec:
    """This is the spec of the reward's inputs, in which the stacks have been joined."""
    parts = [dataclasses.replace(part, shape=part.stacked_shape(spec.stack)) for part in spec.parts]
    return dataclasses.replace(spec, parts=(*parts, Part(OUTCOME, "vector", (_width(spec, with_sizes),))), stack=1)


def outcomes(
    spec: TaskSpec, frames: np.ndarray, rows: np.ndarray, ended: np.ndarray | None, with_sizes: bool
) -> np.ndarray:
    """Says whether each step terminated, and `with_sizes`, each feature's size if it did, or else how that grew.

    Without `ended` nothing is known of what followed, and the steps are taken to have changed nothing.
    """
    if ended is None:
        return np.zeros((len(rows), _width(spec, with_sizes)), np.float32)
    ends = ended[:, None]
    if not with_sizes:
        return ends.astype(np.float32)
    arrays, vectors = spec.arrays(frames), [part.name for part in spec.parts if part.kind == "vector"]
    before, after = (np.hstack([abs(arrays[name][at]) for name in vectors]) for at in (rows, rows + 1))
    return np.hstack([ends, ends * after, ~ends * (after - before)], dtype=np.float32)
