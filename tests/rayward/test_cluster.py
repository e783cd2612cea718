"""Runs as jobs on a cluster of several nodes."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

import rayward
from rayward.cluster import bundle, user_files
from rayward.launch import control, preflight
from rayward.launch.compose import compose
from rayward.runs import transfer
from tests.support import processes
from tests.support.cluster import ACCESS, command, fixed_cluster, nodes_of
from tests.support.processes import eventually, read_json
from tests.support.scores import check_score

TEACHER = """
import itertools, os, time
calls = itertools.count()
def upright(segment):
    # The run waits for its labels, and so can't finish before the test has scaled it.
    while next(calls) > 120 and os.path.exists("HOLD"):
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


def test_a_run_is_sent_to_a_cluster_scaled_onto_a_new_node_and_comes_home(project, tmp_path):
    run = tmp_path / "run"
    (hold := tmp_path / "hold").touch()
    with fixed_cluster() as cluster:
        first_nodes = {cluster.add_node(), cluster.add_node()}
        flags = [
            "--teacher",
            "teacher.py:upright",
            "--labels",
            100,
            "--shards",
            2,
            "--steps",
            16_000,
            "--out",
            run,
            "--detach",
        ]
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

        hold.unlink()
        eventually(lambda: processes.is_silent(link))
        last_word = eventually(lambda: "rayward fetch" in (said := command("status", run).stdout) and said)
        assert last_word.startswith("finished"), last_word
        assert command("fetch", run).stdout.startswith("finished")
        shutil.move(tmp_path / "away", project)

        summary = read_json(run / "summary.json")
        assert (summary["env_steps"], summary["labels"], len(rayward.load_labels(run))) == (16_000, 100, 100)
        assert not [notice for notice in summary["notices"] if "copy" in notice]
        check_score(summary, 60)
        assert "100 labels" in (run / "supervisor.log").read_text()

        (run / "checkpoints" / "large").write_bytes(os.urandom(bundle.MOST_ZIPPED_BYTES))
        resumed = command("resume", run, "--steps", 17_000, "--address", cluster.address, cwd=project)
        assert resumed.stdout.startswith("finished: 17,000"), resumed.stderr
        assert read_json(run / "summary.json")["replay_transitions"] > 10_000
        assert (run / "checkpoints" / "large").stat().st_size == bundle.MOST_ZIPPED_BYTES

        script = subprocess.run(
            [sys.executable, "-c", SCRIPT, cluster.address],
            cwd=project,
            env=os.environ | ACCESS,
            capture_output=True,
            text=True,
        )
        assert script.stdout.split() == ["stopped", "True"], script.stderr

        # Only this machine has these two.
        for name in ("gears", "oil"):
            (info := tmp_path / "site" / f"py_{name}-1.2.dist-info").mkdir(parents=True)
            (info / "METADATA").write_text(f"Name: py-{name}\nVersion: 1.2\n")
            (info / "top_level.txt").write_text(name)
            (tmp_path / "site" / f"{name}.py").touch()
        (project / "geared.py").write_text("import gears, oil, json\nfrom pole import make")
        flags = ["--reward", "env", "--address", cluster.address, "--out", tmp_path / "geared"]
        lacking = processes.rayward(
            "train",
            "geared.py:make",
            *flags,
            cwd=project,
            env=os.environ | ACCESS | {"PYTHONPATH": str(tmp_path / "site")},
        )
        assert (lacking.returncode, "--pip py-gears==1.2 --pip py-oil==1.2" in lacking.stderr) == (2, True), (
            lacking.stderr
        )


def test_hidden_files_and_other_runs_stay_at_home_and_too_much_is_refused(project, monkeypatch):
    monkeypatch.chdir(project)
    job = preflight.check(*compose("pole.py:make", {"run.reward": "env"}))
    sent = {str(file.relative_to(project)) for file in user_files.user_files(job)}
    assert sent == PROJECT.keys() - {".env", "old-run/run.json"}
    with (project / "huge.bin").open("wb") as file:
        file.truncate(user_files.MOST_BYTES)
    with pytest.raises(rayward.BadInputError, match="at most 200 MB"):
        user_files.user_files(job)
    (project / "huge.bin").write_bytes(os.urandom(2 << 20))
    monkeypatch.setattr(bundle, "MOST_ZIPPED_BYTES", 2 << 20)
    with pytest.raises(rayward.BadInputError, match="2 MB zipped"), bundle.bundle(job):
        pass
    (project / "huge.bin").write_bytes(bytes(20 << 20))
    with bundle.bundle(job) as archive:
        assert archive.stat().st_size < 1 << 20


def test_a_fetched_archive_gives_plain_files_inside_the_folder_and_nothing_else(tmp_path):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        for member in (link, *map(tarfile.TarInfo, ["./deep/kept", "../outside", f"{tmp_path}/absolute"])):
            archive.addfile(member, io.BytesIO())
    transfer.extract(io.BytesIO(stream.getvalue()), tmp_path / "run")
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")} == {"run", "run/deep", "run/deep/kept"}
