"""Ray clusters of several nodes on loopback, in processes of their own, with the guards against calling out."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
from ray.autoscaler._private.fake_multi_node import node_provider
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FAKE_HEAD_NODE_TYPE

from rayward.supervisor import local_ray
from tests.support import processes
from tests.support.processes import alive, eventually, free_port

ACCESS = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "0123456789abcdef" * 4}
STORE_BYTES = 100 << 20
SERVANT = f"""
import os, sys
from ray.cluster_utils import Cluster
replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
# The agent's usual port may be taken by another test's Ray.
small = dict(object_store_memory={STORE_BYTES}, dashboard_agent_listen_port=0)
head = dict(num_cpus=0, dashboard_port=int(sys.argv[1]), include_dashboard=True)
cluster = Cluster(True, head_node_args=head | small)
for line in sys.stdin:
    print(cluster.add_node(num_cpus=2, **small).node_id, file=replies)
"""
BRISK = {"AUTOSCALER_UPDATE_INTERVAL_S": "1", "RAY_health_check_period_ms": "500", "RAY_worker_niceness": "0"}
"""An autoscaler looks, and a dead node is noticed, sooner than by default."""


def command(*arguments, **options):
    return processes.rayward(*arguments, env=os.environ | ACCESS, **options)


def nodes_of(status, role):
    return {process["node"] for process in status["processes"] if process["role"] == role}


class Cluster:
    def __init__(self, process, port):
        self._process, self.address = process, f"http://127.0.0.1:{port}"

    def add_node(self):
        print(file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()

    def workers(self):
        """The raylet of each node but the head, by the node's id."""
        raylets = {}
        for process in alive(psutil.Process(self._process.pid).children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() == "raylet" and (node := re.search(r" --node_id=(\w+)", " ".join(process.cmdline()))):
                    raylets[node[1]] = process
        return {node: raylet for node, raylet in raylets.items() if node != FAKE_HEAD_NODE_ID}

    def kill_node(self, node):
        raylet = self.workers()[node]
        for process in [raylet, *raylet.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


@contextlib.contextmanager
def _started(words, home, port, variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | local_ray.KEEP_LOCAL | ACCESS | variables | {"HOME": home, "PATH": path}
    environment["RAY_USAGE_STATS_REPORT_URL"] = "http://127.0.0.1:9"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, env=environment, cwd=home, start_new_session=True, **pipes) as process:
        try:
            yield Cluster(process, port), process.stdout
        finally:
            family = psutil.Process(process.pid).children(recursive=True)
            local_ray.end_session(process.pid)
            for member in alive(family):
                member.kill()


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextlib.contextmanager
def fixed_cluster():
    port = free_port()
    with (
        local_ray.private_home() as home,
        _started([sys.executable, "-c", SERVANT, str(port)], home, port, {}) as started,
    ):
        yield started[0]


@contextlib.contextmanager
def autoscaling_cluster(version=1, **node_types):
    """Each node type is its resources, and the most nodes of it. Ray's own autoscaler starts them on this machine."""
    port, gcs_port = free_port(), free_port()
    # By its own name the provider needs a file of defaults, which Ray's wheel lacks.
    provider = {"type": "external", "module": f"{node_provider.__name__}.FakeMultiNodeProvider"}
    provider |= {"gcs_address": f"127.0.0.1:{gcs_port}", "launch_multiple": version == 2}
    provider |= dict.fromkeys(["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True)
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    config = {f"{name}_commands": [] for name in commands} | {
        "cluster_name": "test",
        "provider": provider,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "max_workers": 10,
        "idle_timeout_minutes": 0.1,
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "available_node_types": {
            name: {
                "resources": resources | {"object_store_memory": STORE_BYTES},
                "max_workers": most,
                "node_config": {},
            }
            for name, (resources, most) in (node_types | {FAKE_HEAD_NODE_TYPE: ({"CPU": 0}, 0)}).items()
        },
    }
    variables = BRISK | {"RAY_FAKE_CLUSTER": "1", "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID}
    variables |= {"RAY_enable_autoscaler_v2": str(version - 1), "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID}
    variables |= {"RAY_NODE_TYPE_NAME": FAKE_HEAD_NODE_TYPE, "PYTHONUNBUFFERED": "1"}
    with local_ray.private_home() as home:
        Path(home, "cluster.json").write_text(json.dumps(config))
        words = f"""ray start --head --block --num-cpus 0 --autoscaling-config {home}/cluster.json --temp-dir {home}
            --port {gcs_port} --dashboard-port {port} --ray-client-server-port {free_port()} --min-worker-port 0
            --max-worker-port 0 --dashboard-agent-listen-port 0 --object-store-memory {STORE_BYTES}"""
        with _started(words.split(), home, port, variables) as (cluster, output):
            assert any("--block" in line for line in output)
            eventually(lambda: _listens(port))
            yield cluster
