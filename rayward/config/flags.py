"""The short names that the command line and `rayward.train` have for common settings."""

from collections.abc import Mapping
from typing import Any

from rayward_core.errors import unknown

FLAGS = {
    "algo": "run.algo",
    "preset": "run.preset",
    "reward": "run.reward",
    "teacher": "labeling.teacher",
    "selector": "labeling.selector",
    "loss": "reward_model.loss",
    "encoder": "learner.encoder",
    "reproducible": "run.reproducible",
    "labels": "labeling.labels",
    "reward_from": "run.reward_from",
    "labels_from": "run.labels_from",
    "policy_from": "run.policy_from",
    "demos": "run.demos",
    "across_tasks": "run.across_tasks",
    "steps": "run.steps",
    "actors": "actors.count",
    "shards": "replay.shards",
    "seed": "run.seed",
    "store": "labeling.store",
    "device": "learner.device",
    "host": "labeling.host",
    "port": "labeling.port",
}


def layer_from_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """A flag that is None was not given."""
    for flag in flags.keys() - FLAGS.keys():
        raise unknown("argument", flag, [*FLAGS, "settings", "out", "invite", "address", "detach", "quiet", "callback"])
    return {FLAGS[flag]: value for flag, value in flags.items() if value is not None}
