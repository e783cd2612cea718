"""Runs as jobs on a cluster of several nodes."""

import os
import shutil
import subprocess
import sys

import pytest

import rayward
from rayward.cluster import bundle
from rayward.launch import control, preflight
from rayward.launch.compose import compose
from tests.support import processes
from tests.support.cluster import ACCESS, running_cluster
from tests.support.processes import eventually, read_json
from tests.support.scores import check_score

TEACHER = """
import itertools, os, time
calls = itertools.count()
def upright(segment):
    # The run waits for its labels, and so can't finish before the test has scaled it.
    while next(calls) > 160 and os.path.exists("HOLD"):
        time.sleep(0.1)
    return len(segment.actions)
"""
PROJECT = {
    "pole.py": "import gymnasium, helper\ndef make(): return gymnasium.make(open(helper.ASSET).read())",
    "helper.py": "ASSET = 'assets/name.txt'",
    "assets/name.txt": "CartPole-v1",
    "teacher.py": TEACHER,
    ".env": "SECRET=1",
    "old-run/run.json": "{}",
}
SCRIPT = """
import sys, rayward, pole, teacher
seen = []
def enough(metrics):
    seen.append(metrics)
    return not metrics["updates"]
flags = {"teacher": lambda segment: teacher.upright(segment), "callback": enough, "address": sys.argv[1]}
summary = rayward.train(lambda: pole.make(), labels=40, steps=10**6, out="../objects", **flags)
print(summary["state"], "q_loss" in seen[-1])
"""


@pytest.fixture
def project(tmp_path):
    for name, text in PROJECT.items():
        (file := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace("HOLD", str(tmp_path / "hold")))
    return tmp_path / "project"


def command(*arguments, **options):
    return processes.rayward(*arguments, env=os.environ | ACCESS, **options)


def nodes_of(status, role):
    return {process["node"] for process in status["processes"] if process["role"] == role}


def test_a_run_is_sent_to_a_cluster_scaled_onto_a_new_node_outlives_a_dead_one_and_comes_home(project, tmp_path):
    run = tmp_path / "run"
    (hold := tmp_path / "hold").touch()
    with running_cluster() as cluster:
        first_nodes = {cluster.add_node(), cluster.add_node()}
        flags = ["--teacher", "teacher.py:upright", "--shards", 2, "--steps", 70_000, "--out", run, "--detach"]
        started = command("train", "pole.py:make", *flags, "--address", cluster.address, cwd=project)
        assert started.returncode == 0, started.stderr
        # From here on the cluster has only what it was sent.
        shutil.move(project, tmp_path / "away")
        link = processes.link_of(run)
        status = eventually(lambda: (status := control.status(link))["updates"] and status)
        assert nodes_of(status, "shard") == first_nodes
        assert "the cluster can have 4" in command("scale", run, "--actors", 50).stderr
        assert link in command("serve", run).stdout

        new_node = cluster.add_node()
        assert command("scale", run, "--actors", 2).returncode == 0
        eventually(lambda: new_node in nodes_of(control.status(link), "actor"))
        assert command("fetch", run).stdout.startswith(("running", "waiting"))
        assert rayward.load_labels(run)

        (victim,) = nodes_of(status := control.status(link), "learner")
        assert status["env_steps"] < 55_000
        cluster.kill_node(victim)
        hold.unlink()
        eventually(lambda: processes.is_silent(link), seconds=180)
        last_word = eventually(lambda: "rayward fetch" in (said := command("status", run).stdout) and said)
        assert last_word.startswith("finished"), last_word
        assert command("fetch", run).stdout.startswith("finished")
        shutil.move(tmp_path / "away", project)

        summary = read_json(run / "summary.json")
        assert (summary["env_steps"], summary["labels"], len(rayward.load_labels(run))) == (70_000, 200, 200)
        assert (summary["restarts"] >= 1, [notice for notice in summary["notices"] if "copy" in notice]) == (True, [])
        check_score(summary, 300)
        assert "200 labels" in (run / "supervisor.log").read_text()

        resumed = command("resume", run, "--steps", 72_000, "--address", cluster.address, cwd=project)
        assert resumed.stdout.startswith("finished: 72,000"), resumed.stderr
        assert read_json(run / "summary.json")["replay_transitions"] > 10_000
        check_score(read_json(run / "summary.json"), 300)

        script = subprocess.run(
            [sys.executable, "-c", SCRIPT, cluster.address],
            cwd=project,
            env=os.environ | ACCESS,
            capture_output=True,
            text=True,
        )
        assert script.stdout.split() == ["stopped", "True"], script.stderr


def test_hidden_files_and_other_runs_stay_at_home_and_too_much_is_refused(project, monkeypatch):
    monkeypatch.chdir(project)
    job = preflight.check(*compose("pole.py:make", {"run.reward": "env"}))
    sent = {str(file.relative_to(project)) for file in bundle.user_files(job)}
    assert sent == PROJECT.keys() - {".env", "old-run/run.json"}
    with (project / "huge.bin").open("wb") as file:
        file.truncate(bundle.MOST_BYTES)
    with pytest.raises(rayward.BadInputError, match="at most 200 MB"):
        bundle.user_files(job)
