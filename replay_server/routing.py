"""Sampling several shards as if they were one."""

from collections.abc import Sequence

import numpy as np

from replay_server.shard import ShardReport


def choose_shard(reports: Sequence[ShardReport], rng: np.random.Generator) -> tuple[int, float]:
    """A shard drawn by its priority mass, and the mean priority to pass to its `sample`.

    A transition is then drawn with probability priority / total mass, however unequal the shards are.
    """
    masses = np.array([report.priority_mass for report in reports])
    transitions = sum(report.transitions for report in reports)
    return int(rng.choice(len(reports), p=masses / masses.sum())), float(masses.sum() / transitions)
