"""A run under Ray's own autoscaler, whose nodes are processes on this machine."""

import os

import rayward
from rayward.launch import control
from tests.support import processes, sights
from tests.support.cluster import autoscaling_cluster, command, nodes_of
from tests.support.processes import eventually, read_json

UNHURRIED = f"{sights.__file__}:Unhurried"
FLAGS = """--teacher oracle --labels 4000 --steps 400000 --set labeling.upfront=0.002 --set pacer.warmup_steps=200
    --set pacer.samples_per_insert=0.5 --set run.checkpoint_seconds=2 --set env.per_process=0 --set actors.envs=2"""
VERSION = int(os.environ.get("AUTOSCALER_VERSION", "2"))
"""KubeRay and the cluster launcher have 2, and a plain `ray start` has 1."""


def test_a_run_gets_nodes_and_a_gpu_from_none_frees_them_and_outlives_their_loss(tmp_path):
    run = tmp_path / "run"

    def once(condition):
        def met():
            status = control.status(link)
            assert status["state"] in ("running", "waiting"), status
            return condition(status) and status

        return eventually(met)

    def playing(status):
        return sum(process["role"] == "actor" for process in status["processes"])

    def has_gpu(node):
        return "GPU,1" in " ".join(cluster.workers()[node].cmdline())

    with autoscaling_cluster(VERSION, plain=({"CPU": 5}, 2), card=({"CPU": 0, "GPU": 1}, 1)) as cluster:
        started = command("train", UNHURRIED, *FLAGS.split(), "--address", cluster.address, "--out", run, "--detach")
        assert started.returncode == 0, started.stderr
        link = processes.link_of(run)
        assert "1 fitter" in str(once(lambda status: status["waiting_for"] == "nodes")["notices"])
        once(lambda status: status["updates"] and any(map(has_gpu, nodes_of(status, "learner"))))
        first_nodes = cluster.workers().keys()

        control.scale(link, 3)
        once(lambda status: playing(status) == 3 and nodes_of(status, "actor") - first_nodes)
        control.scale(link, 1)
        before = once(lambda status: playing(status) == 1 and cluster.workers().keys() == first_nodes)

        assert command("fetch", run).returncode == 0
        labels = len(rayward.load_labels(run))
        cluster.kill_node(*nodes_of(before, "fitter"))
        after = once(lambda status: nodes_of(status, "fitter") - first_nodes)
        once(lambda status: status["labels"] > after["labels"] and status["updates"] > after["updates"])
        assert command("stop", run).stdout.startswith("stopped")
    assert len(rayward.load_labels(run)) == read_json(run / "summary.json")["labels"] > labels > 0
