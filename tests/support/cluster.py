"""A Ray cluster of several nodes on loopback, in a process of its own, with the guards against calling out."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

from rayward.supervisor import local_ray
from tests.support.processes import alive, free_port

ACCESS = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "0123456789abcdef" * 4}
SERVANT = """
import os, sys
from ray.cluster_utils import Cluster
replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
# The agent's usual port may be taken by another test's Ray.
small = {"object_store_memory": 100 << 20, "dashboard_agent_listen_port": 0}
head = {"num_cpus": 0, "dashboard_port": int(sys.argv[1]), "include_dashboard": True}
cluster = Cluster(True, head_node_args=head | small)
for line in sys.stdin:
    if line.strip() == "add":
        print(cluster.add_node(num_cpus=2, **small).node_id, file=replies)
    else:
        cluster.remove_node(next(node for node in cluster.worker_nodes if node.node_id == line.strip()), False)
        print("killed", file=replies)
"""


class Cluster:
    def __init__(self, process, port):
        self._process, self.address = process, f"http://127.0.0.1:{port}"

    def _ask(self, line):
        print(line, file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()

    def add_node(self):
        return self._ask("add")

    def kill_node(self, node):
        assert self._ask(node) == "killed"


@contextlib.contextmanager
def running_cluster():
    port = free_port()
    with local_ray.private_home() as home:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | local_ray.KEEP_LOCAL | ACCESS | {"HOME": home, "PATH": path}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", SERVANT, str(port)]
        with subprocess.Popen(command, env=environment, cwd=home, start_new_session=True, **pipes) as process:
            try:
                yield Cluster(process, port)
            finally:
                family = psutil.Process(process.pid).children(recursive=True)
                local_ray.end_session(process.pid)
                for member in alive(family):
                    member.kill()
