"""What a step led to, as one more input of the reward.

Without it a reward can tell a crash from a landing only by paying for each step before the crash, and the agent hovers.
"""

import dataclasses

import numpy as np

from rayward_core.specs import Part, TaskSpec

OUTCOME = "outcome of the step"


def _width(spec: TaskSpec) -> int:
    return 1 + 2 * sum(part.shape[0] for part in spec.parts if part.kind == "vector")


def with_outcomes(spec: TaskSpec) -> TaskSpec:
    """This is the spec of the reward's inputs, in which the stacks have been joined."""
    parts = [dataclasses.replace(part, shape=part.stacked_shape(spec.stack)) for part in spec.parts]
    return dataclasses.replace(spec, parts=(*parts, Part(OUTCOME, "vector", (_width(spec),))), stack=1)


def outcomes(spec: TaskSpec, frames: np.ndarray, rows: np.ndarray, ended: np.ndarray | None) -> np.ndarray:
    """Says whether each step terminated, and the size of each feature if it did, or else by how much that grew.

    Without `ended` nothing is known of what followed, and the steps are taken to have changed nothing.
    """
    if ended is None:
        return np.zeros((len(rows), _width(spec)), np.float32)
    arrays, vectors = spec.arrays(frames), [part.name for part in spec.parts if part.kind == "vector"]
    before, after = (np.hstack([abs(arrays[name][at]) for name in vectors]) for at in (rows, rows + 1))
    ends = ended[:, None]
    return np.hstack([ends, ends * after, ~ends * (after - before)], dtype=np.float32)
