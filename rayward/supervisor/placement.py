"""Where roles run, and whether they can."""

import time
from collections import Counter
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayward.supervisor import local_ray, memory
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError, RaywardError

SHARED_CPUS = 0.25
SUSPECT_SECONDS = 30
"""Ray takes up to this long to notice that a node is dead, and what is sent there meanwhile dies too."""


class Placement:
    """On one machine roles ask for nothing: the pacer shares out the cores, and whole ones would hang a laptop."""

    def __init__(self, job: Job) -> None:
        self._job, self._vital = job, local_ray.vital_processes()

    def check(self, actors: int) -> None:
        """Refuses what can never be placed."""
        memory.check(self._job, actors)

    def check_alive(self) -> None:
        """Raises if no process can ever be placed again."""
        for name, process in self._vital.items():
            if not local_ray.is_alive(process):
                raise RaywardError(f"Ray's {name} has died; `rayward resume` goes on from the last checkpoint")

    def assign(self, role: str, name: str) -> dict[str, Any]:
        """Ray's options for a new process."""
        return {"num_cpus": 0}

    def release(self, name: str, died: bool) -> None:
        pass


class ClusterPlacement(Placement):
    """Each role is spread over the nodes by their CPUs. Ray itself would fill one node before the next."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        config = job.config
        self._growth: dict[str, int] = ray._private.state.state.get_max_resources_from_cluster_config() or {}
        # Only whole CPUs make an autoscaler add as many nodes as the work needs.
        self._cpus = config.actors.cpus or (1 if self._growth else SHARED_CPUS)
        self._shard_bytes = memory.of_replay(job) // config.replay.shards
        device = config.learner.device
        self._gpu = device.startswith("cuda") or (device == "auto" and job.task.spec.has_pictures and self._most("GPU"))
        self._places: dict[str, tuple[str, str]] = {}
        self._suspect_until: dict[str, float] = {}

    def _most(self, resource: str) -> float:
        return max(ray.cluster_resources().get(resource, 0), self._growth.get(resource, 0))

    def check(self, actors: int) -> None:
        config = self._job.config
        processes = config.processes - config.actors.count + actors
        if processes * self._cpus > self._most("CPU"):
            raise BadInputError(
                f"{processes} processes need {processes * self._cpus:g} CPUs, and the cluster can have "
                f"{self._most('CPU'):g}: add nodes, or lower --actors or actors.cpus"
            )
        if self._gpu and not self._most("GPU"):
            raise BadInputError(f"device {config.learner.device!r} was asked for, but the cluster has no GPU")
        room = sum(node.get("memory", 0) // max(1, self._shard_bytes) for node in _nodes().values())
        if not self._growth and room < config.replay.shards:
            raise BadInputError(
                f"each shard needs {self._shard_bytes / 1e9:.1f} GB, and the nodes have room for {room:.0f} of those: "
                "lower replay.capacity, or raise --shards"
            )

    def assign(self, role: str, name: str) -> dict[str, Any]:
        options: dict[str, Any] = {"num_cpus": self._cpus}
        if role == "learner" and self._gpu:
            return options | {"num_gpus": 1}
        if role == "shard":
            options["memory"] = self._shard_bytes
        nodes = {node: offer["CPU"] for node, offer in _nodes().items() if offer.get("CPU", 0) >= self._cpus}
        if nodes:
            alike, placed = Counter(self._places.values()), Counter(node for node, _ in self._places.values())
            trusted = [node for node in nodes if self._suspect_until.get(node, 0) < time.monotonic()] or nodes
            node = min(trusted, key=lambda node: (alike[node, role] / nodes[node], placed[node] / nodes[node]))
            self._places[name] = node, role
            options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(node, soft=True, _spill_on_unavailable=True)
        return options

    def release(self, name: str, died: bool) -> None:
        if (place := self._places.pop(name, None)) and died:
            self._suspect_until[place[0]] = time.monotonic() + SUSPECT_SECONDS


def _nodes() -> dict[str, dict[str, float]]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
