"""Roles on the nodes of a cluster, which may grow, shrink and lose nodes."""

import subprocess
import sys
import time
from collections.abc import Collection
from typing import Any

import ray
from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from rayward.supervisor import memory
from rayward.supervisor.job import Job
from rayward.supervisor.placement import Placement
from rayward_core.errors import BadInputError

SHARED_CPUS = 0.25
BYTES_PER_CORE = 1 << 30
"""Any node has this much. Less is not asked for, since an autoscaler that isn't told its nodes' memory adds none."""
FIRST_REPORT_SECONDS = 15
FREE_GPU_SECONDS = 2


class ClusterPlacement(Placement):
    """Each process has a placement group of its own, which Ray puts on the emptiest node and an autoscaler can see."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        config = job.config
        # The learner has the first choice of nodes.
        self.later_roles = set()
        self._can_grow = _has_autoscaler()
        # Only whole CPUs make an autoscaler add as many nodes as the work needs.
        self._cpus = config.actors.cpus or (1 if self._can_grow else SHARED_CPUS)
        self._shard_bytes = memory.of_replay(job) // config.replay.shards
        self._groups: dict[str, PlacementGroup] = {}
        self._learner = ""
        self._needs_gpu = config.learner.device.startswith("cuda")
        likes_gpu = config.learner.device == "auto" and job.task.spec.has_pictures
        # A learner that moves to a GPU when one comes would make the run depend on the clock.
        may_get_gpu = _offered("GPU") or (self._can_grow and not config.run.reproducible)
        # It has no CPU in it, so that other roles can't take the learner's room on a GPU's node.
        self._gpu = placement_group([{"GPU": 1}]) if self._needs_gpu or (likes_gpu and may_get_gpu) else None
        if self._gpu and _offered("GPU"):
            self._gpu.wait(FREE_GPU_SECONDS)

    def check(self, actors: int) -> None:
        """Ray doesn't tell how far an autoscaler may go, so there the run waits, and says for what."""
        if self._can_grow:
            return
        config = self._job.config
        if actors > self.room_for_actors():
            processes = config.processes - config.actors.count + actors
            raise BadInputError(
                f"{processes} processes need {processes * self._cpus:g} CPUs, and the cluster can have "
                f"{sum(_offered('CPU')):g}: add nodes, or lower --actors or actors.cpus"
            )
        if self._needs_gpu and not _offered("GPU"):
            raise BadInputError(f"device {config.learner.device!r} was asked for, but the cluster has no GPU")
        if (room := sum(offer // max(1, self._shard_bytes) for offer in _offered("memory"))) < config.replay.shards:
            raise BadInputError(
                f"each shard needs {self._shard_bytes / 1e9:.1f} GB, and the nodes have room for {room:.0f} of those: "
                "lower replay.capacity, or raise --shards"
            )

    def room_for_actors(self) -> float:
        config = self._job.config
        return sum(int(cpus / self._cpus) for cpus in _offered("CPU")) - (config.processes - config.actors.count)

    def assign(self, role: str, name: str) -> dict[str, Any]:
        if role == "learner":
            self._learner = name
        if self._gpu and role == "learner" and self._learner_takes_gpu():
            self._groups[name], options = self._gpu, {"num_cpus": 0.0, "num_gpus": 1}
        else:
            is_large = role == "shard" and self._shard_bytes > BYTES_PER_CORE
            room = {"memory": self._shard_bytes} if is_large else {}
            self._groups[name], options = placement_group([{"CPU": self._cpus, **room}]), {"num_cpus": self._cpus}
        return options | {"scheduling_strategy": PlacementGroupSchedulingStrategy(self._groups[name])}

    def _learner_takes_gpu(self) -> bool:
        return self._needs_gpu or bool(self._gpu and _is_placed(placement_group_table(self._gpu)))

    def release(self, name: str) -> None:
        if (group := self._groups.pop(name)) is not self._gpu:
            remove_placement_group(group)

    def unplaced(self, names: Collection[str]) -> set[str]:
        table = placement_group_table() if names else {}
        return {name for name in names if not _is_placed(table[self._groups[name].id.hex()])}

    def misplaced(self) -> str | None:
        """The learner moves to a GPU that has come, and back from one that has gone."""
        return self._learner if (self._groups[self._learner] is self._gpu) != self._learner_takes_gpu() else None


def _is_placed(group: dict[str, Any]) -> bool:
    return group["state"] == "CREATED"


def _offered(resource: str) -> list[float]:
    """How much of it each node has, of those that have any."""
    return [node["Resources"][resource] for node in ray.nodes() if node["Alive"] and resource in node["Resources"]]


def _has_autoscaler() -> bool:
    """`ray status` gives each node's type. Only where nothing can add nodes is that made up from the node's id."""
    context, deadline = ray.get_runtime_context(), time.monotonic() + FIRST_REPORT_SECONDS
    while time.monotonic() < deadline:
        command = [sys.executable, "-m", "ray.scripts.scripts", "status", "--address", context.gcs_address]
        if "Node status" in (report := subprocess.run(command, capture_output=True, text=True).stdout):
            return f"node_{context.get_node_id()}" not in report
    return False
