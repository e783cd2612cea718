"""Real runs, while the things around them fail."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading

import cloudpickle
import gymnasium
import psutil
import pytest

import rayward
from rayward.launch import control, preflight
from rayward.launch.compose import compose
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from rayward.supervisor import local_ray, roles
from rayward_core import threads
from tests.support import processes
from tests.support.processes import COMMAND, PATIENCE, QUICK, eventually, family_of, read_json, started

POLE = ("train", "CartPole-v1", "--teacher", "oracle", *QUICK)


def training(run):
    return eventually(lambda: (status := read_json(run / "summary.json")).get("updates") and status)


def test_a_run_by_any_name_outlives_a_stop_of_its_copy_and_saves_on_ctrl_c_into_a_closed_pipe(tmp_path):
    run, copy = tmp_path / "mön run é", tmp_path / "copy"
    command = [*COMMAND, *POLE[: -len(QUICK)], "--steps", "10M", "--out", run, "--set", "run.checkpoint_seconds=999"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        tempfile.TemporaryDirectory(prefix="", dir="/tmp") as scratch,
        subprocess.Popen(command, env=os.environ | {"TMPDIR": scratch}, **pipes) as process,
    ):
        try:
            status = training(run)
            assert {psutil.Process(role["pid"]).nice() for role in status["processes"]} == {os.nice(0)}
            shutil.copytree(run, copy, ignore=shutil.ignore_patterns(".*.*", "*-journal"))
            assert "This is a copy" in processes.rayward("stop", copy).stdout
            assert "is not training" in processes.rayward("scale", copy, "--actors", 2).stderr
            eventually(lambda: read_json(run / "summary.json")["heartbeat"] > status["heartbeat"] + 3)
            assert (now := control.status(str(run)))["state"] == "running"
            process.stdout.close()
        finally:
            # A wrapper passes on the terminal's signal, so it comes twice.
            process.send_signal(signal.SIGINT)
            threading.Timer(0.1, process.send_signal, [signal.SIGINT]).start()
        assert (process.wait(PATIENCE), os.listdir(scratch)) == (0, [])
    assert read_json(run / "summary.json")["state"] == "stopped"
    assert checkpoints.load_training(RunFolder(run)).position.steps >= now["env_steps"]
    RunFolder(copy).take_over()
    assert read_json(copy / "run.json")["id"] != read_json(run / "run.json")["id"]


def test_a_thread_that_dies_stops_the_work_and_is_named(monkeypatch):
    monkeypatch.setattr(threading, "excepthook", lambda failure: None)
    stop = threading.Event()
    with (
        pytest.raises(rayward.RaywardError, match="heartbeat failed with ZeroDivisionError"),
        threads.watched(stop.set),
    ):
        threads.start("heartbeat", lambda: 1 / 0).join()
    assert stop.is_set()


def test_a_dead_raylet_ends_the_run_with_the_cause(tmp_path):
    with started(*POLE, "--steps", "10M", "--out", tmp_path) as process:
        training(tmp_path)
        next(member for member in family_of(process) if member.name() == "raylet").kill()
        assert process.wait(PATIENCE) == 1
    assert "raylet has died" in read_json(tmp_path / "summary.json")["error"]


def test_on_a_full_disk_the_run_says_so_goes_on_and_waits_for_room_to_save(tmp_path):
    flags = ["--reward", "env", "--steps", 30_000, "--set", "run.checkpoint_seconds=0.5", *QUICK]
    with started("train", "CartPole-v1", *flags, "--out", tmp_path) as process:
        training(tmp_path)
        supervisor = psutil.Process(process.pid).children()[0]
        supervisor.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        try:
            status = eventually(lambda: (now := control.status(str(tmp_path)))["waiting_for"] and now)
        finally:
            supervisor.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert (status["state"], status["env_steps"], status["waiting_for"]) == ("running", 30_000, "room on the disk")
        assert any("Checkpoints can't be saved" in notice for notice in status["notices"])
        assert process.wait(PATIENCE) == 0
    assert checkpoints.load_training(RunFolder(tmp_path)).position.steps == 30_000
    assert read_json(tmp_path / "summary.json")["notices"] == []


def test_an_exception_in_a_shard_is_the_shards(tmp_path):
    class Saboteur:
        """Unpacked in every role, it breaks the first shard that is asked for a sample."""

        def __call__(self):
            return gymnasium.make("CartPole-v1")

        def __setstate__(self, state):
            from replay_server.shard import Shard

            def sample(*arguments, usual=Shard.sample):
                if not os.path.exists(state["mark"]):
                    os.mkdir(state["mark"])
                    raise IndexError("a fault in the shard")
                return usual(*arguments)

            vars(self).update(state)
            # The launcher unpacks a trial copy, and later tests need this process's shards whole.
            if os.getpid() != state["launcher"]:
                Shard.sample = sample

    vars(saboteur := Saboteur()).update(mark=str(tmp_path / "broken"), launcher=os.getpid())
    settings = {"run.dashboard": False, "run.eval_episodes": 0}
    summary = rayward.train(saboteur, reward="env", steps=5000, out=tmp_path / "run", settings=settings, quiet=True)
    log = (tmp_path / "run" / "supervisor.log").read_text()
    assert (summary["restarts"], "shard-0 died" in log, "learner-0 died" in log) == (1, True, False)


@pytest.mark.parametrize(
    ("role", "unused"),
    [("actor", "torch"), ("sampler", "torch"), ("shard", "torch gymnasium"), ("learner", "gymnasium")],
)
def test_before_a_persons_first_question_a_role_loads_only_what_it_needs(role, unused):
    build = getattr(roles, role)
    packed = cloudpickle.dumps((build, roles.part_of(preflight.check(*compose("CartPole-v1", {})), build)))
    script = f"""if True:
        import sys, cloudpickle, rayward.supervisor.host
        build, job = cloudpickle.load(sys.stdin.buffer)
        made = build(job, 0)
        if {role == "actor"}:
            from actors.actor import Assignment
            made.collect(Assignment(100, segments=2))
        print(*sys.modules)"""
    loaded = subprocess.run([sys.executable, "-c", script], input=packed, capture_output=True, check=True).stdout
    assert not set(unused.split()) & set(loaded.decode().split())


def test_a_first_token_is_kept_where_ray_finds_nothing_to_warn_of(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    local_ray._keep_usual_token()
    token = tmp_path / ".ray" / "auth_token"
    assert (token.parent.stat().st_mode & 0o777, token.stat().st_mode & 0o777) == (0o700, 0o600)
    assert os.environ["RAY_AUTH_TOKEN"] == token.read_text()
