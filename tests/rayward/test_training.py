"""Whole runs, most of them on a real Ray."""

import csv
import http.server
import ipaddress
import json
import os
import signal
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rayward
from rayward.config.flags import layer_from_flags
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from tests.support import processes
from tests.support.inline import resume_inline, train_inline
from tests.support.processes import PATIENCE, QUICK, alive, eventually, family_of, read_json, started
from tests.support.samples import TASKS
from tests.support.scores import check_score
from tests.support.tasks import Corridor

FIXED_AGENT_PORT = 52365


def train(env, run, settings=None, **flags):
    """Where only the learning is in question, Ray's start would be most of a test's time."""
    return train_inline(env, run, layer_from_flags(flags) | (settings or {}))


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    run = tmp_path_factory.mktemp("cartpole") / "run"
    flags = ["--teacher", "oracle", "--labels", 200, "--reproducible", *QUICK]
    return run, processes.rayward("train", "CartPole-v1", *flags, "--out", run)


def test_cartpole_is_learned_from_preferences_and_the_run_folder_tells_of_it(cartpole):
    run, result = cartpole
    summary = read_json(run / "summary.json")
    assert (result.returncode, summary["state"], summary["labels"]) == (0, "finished", 200)
    assert summary["eval_return"] >= 400
    assert result.stdout.startswith("finished")
    assert ("reward foresaw" in result.stderr, "verdict: good" in result.stdout) == (True, True)
    assert int(list(csv.DictReader((run / "metrics.csv").open()))[-1]["env_steps"]) == summary["env_steps"]
    assert EventAccumulator(str(run / "tensorboard")).Reload().Scalars("labels")[-1].value == 200
    assert "already holds a run" in processes.rayward("train", "CartPole-v1", "--out", run).stderr


def test_the_saved_policy_is_the_one_that_eval_scores_and_the_saved_reward_pays_for_staying_up(cartpole):
    run, _ = cartpole
    policy, env = rayward.load_policy(run), rayward.load_reward(run).wrap(gymnasium.make("CartPole-v1"))
    (observation, _), paid, over = env.reset(seed=5), [], False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        paid.append(reward)
        over = terminated or truncated
    scored = json.loads(processes.rayward("eval", run, "--episodes", 1, "--seed", 5, "--json").stdout)
    assert scored["eval_return"] == len(paid)
    assert np.mean(paid) == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("reuse", ["reward_from", "labels_from"])
def test_a_later_run_can_reuse_the_reward_or_the_labels_with_no_teacher(cartpole, tmp_path, reuse):
    settings = {"run.steps": 50_000, "labeling.labels": 0, f"run.{reuse}": cartpole[0]}
    summary = train_inline("CartPole-v1", tmp_path / "run", settings)
    assert summary["labels"] == (200 if reuse == "labels_from" else 0)
    check_score(summary, 400)


def test_a_teacher_who_prefers_falling_gets_a_pole_that_falls(tmp_path):
    assert (
        train("CartPole-v1", tmp_path / "run", teacher=f"{TASKS}:falling", labels=60, steps=10_000)["eval_return"] <= 12
    )


def test_training_works_with_the_true_reward_poisoned(tmp_path):
    settings = {"learner.gamma": 0.5}
    summary = train(f"{TASKS}:Matching", tmp_path / "run", settings, teacher=f"{TASKS}:matches", steps=8000, labels=150)
    policy = rayward.load_policy(tmp_path / "run")
    assert (summary["state"], summary["eval_return"]) == ("finished", None)
    assert [policy({"cue": cue, "noise": np.zeros(2, np.float32)}) for cue in range(3)] == [0, 1, 2]


def test_tabular_q_learning_reaches_value_iteration_from_a_script_that_registers_its_own_environment(tmp_path):
    # It also has more roles than a small machine has cores, and files named like Rayward's packages.
    for name in ("learner.py", "actors.py"):
        (tmp_path / name).write_text("raise SystemExit('the user has one of these too')")
    (tmp_path / "own.py").write_text(TASKS.read_text())
    script = """
import gymnasium, rayward, own
class Local(own.Corridor): pass
gymnasium.register("Local-v0", Local)
rayward.train("Local-v0", reward="env", steps=8000, actors=2, shards=3, out="run",
              settings={"learner": {"gamma": 0.8}, "run.dashboard": False})
policy = rayward.load_policy("run")
print([policy.q_values(cell).tolist() for cell in range(10, 15)])
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert np.array(json.loads(result.stdout)) == pytest.approx(Corridor.optimal_values(0.8), abs=1e-3)


def test_a_run_of_ties_says_so_and_keeps_its_budget(tmp_path):
    summary = train(f"{TASKS}:rewardless", tmp_path / "run", teacher="oracle", labels=200, steps=6000)
    assert (summary["state"], summary["labels"], summary["updates"]) == ("finished", 50, 0)
    assert "is a tie" in summary["notices"][0]


def test_after_only_ties_held_actions_find_what_the_teacher_wants_and_a_resume_knows_when_that_was(tmp_path):
    settings = {"actors.longest_repeat": 1, "actors.epsilon_steps": 100_000, "actors.final_epsilon": 0.0}
    settings |= {"pacer.warmup_steps": 2000, "pacer.samples_per_insert": 8}
    summary = train(f"{TASKS}:Runway", tmp_path, settings, teacher="oracle", labels=100, steps=12_000, seed=0)
    began = checkpoints.load_training(RunFolder(tmp_path)).position.began
    assert (2000 <= began < 6000, summary["updates"] > 0, summary["eval_return"]) == (True, True, 89)
    assert summary["epsilon"] == pytest.approx(1 - (12_000 - began) / 100_000)
    assert resume_inline(tmp_path, {"run.steps": 12_500})["epsilon"] == pytest.approx(1 - (12_500 - began) / 100_000)


def test_a_teachers_exception_ends_the_run_with_the_users_line(tmp_path):
    result = processes.rayward(
        "train", "CartPole-v1", "--teacher", f"{TASKS}:broken_teacher", "--out", tmp_path, *QUICK
    )
    assert (result.returncode, read_json(tmp_path / "summary.json")["state"]) == (2, "failed")
    assert "KeyError: 'missing'" in result.stderr.splitlines()[-1]
    assert "tasks.py, line" in result.stderr


def test_pong_runs_with_all_three_processes_at_work_until_it_is_stopped(tmp_path):
    flags = ["--teacher", "oracle", "--labels", 600, "--actors", 2, "--shards", 2, "--set", "pacer.warmup_steps=8000"]
    with started("train", "PongNoFrameskip-v4", *flags, "--out", tmp_path, *QUICK) as process:
        eventually(lambda: read_json(tmp_path / "summary.json").get("updates"))
        status = json.loads(processes.rayward("status", processes.link_of(tmp_path), "--json").stdout)
        roles = sorted(role["role"] for role in status["processes"])
        assert roles == ["actor", "actor", "fitter", "learner", "sampler", "shard", "shard"]
        assert len({role["pid"] for role in status["processes"]}) == 7
        assert min(status["busy_seconds"].values()) > 0
        assert processes.rayward("stop", tmp_path).stdout.startswith("stopped")
        assert process.wait(PATIENCE) == 0
    policy = rayward.load_policy(tmp_path)
    env = rayward.load_reward(tmp_path).wrap(policy.make_env())
    observation, _ = env.reset(seed=0)
    assert (observation.shape, policy(observation) in range(6)) == ((4, 42, 40), True)
    steps = [env.step(action) for action in np.random.default_rng(0).integers(6, size=700)]
    paid, true = np.array([(reward, info["env_reward"]) for _, reward, *_, info in steps]).T
    near_a_lost_point = np.convolve(true < 0, np.ones(9), "same") > 0
    assert paid[near_a_lost_point].mean() < paid[~near_a_lost_point].mean() - 0.5 * paid.std()


@pytest.fixture
def proxy():
    """A mock proxy on loopback: whatever would call out over HTTP shows up here instead."""
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever).start()
        names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
        local = dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost")
        yield dict.fromkeys(names, f"http://127.0.0.1:{server.server_port}") | local, requests
        server.shutdown()


def is_loopback(address):
    return ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback


def test_by_default_nothing_listens_beyond_loopback_calls_out_or_outlives_ctrl_c(tmp_path, proxy):
    environment, requests = proxy
    control = [sys.executable, "-c", "import requests; requests.get('http://127.0.0.2:9/control')"]
    subprocess.run(control, env=os.environ | environment, capture_output=True, check=False)
    assert b"/control" in requests.pop(), "the proxy would see a call"
    flags = ["--teacher", "oracle", "--steps", 10**6, "--out", tmp_path]
    with started("train", "CartPole-v1", *flags, environment=environment) as process:
        eventually(lambda: all(map(read_json(tmp_path / "summary.json").get, ("updates", "dashboard"))))
        family = family_of(process)
        sockets = [socket for socket in psutil.net_connections() if socket.pid in {member.pid for member in family}]
        titles = " ".join(member.name() for member in alive(family))
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=PATIENCE)
    assert (process.returncode, stdout.partition(":")[0]) == (0, "stopped")
    assert "Ray dashboard: http://127.0.0.1:" in stderr
    assert FIXED_AGENT_PORT not in [socket.laddr.port for socket in sockets], "a second run could not have it"
    assert all(f"ray::{role}" in titles for role in ("Actor", "Shard", "Learner", "Sampler", "Fitter"))
    assert len(sockets) > 10
    assert [socket for socket in sockets if not is_loopback(socket.laddr)] == []
    assert requests == []
    assert alive(family) == []
    assert rayward.load_policy(tmp_path)(np.zeros(4)) in (0, 1)


def test_kill_9_of_the_command_leaves_no_process_and_every_label(tmp_path):
    with started("train", "CartPole-v1", "--teacher", "oracle", "--out", tmp_path, *QUICK) as process:
        status = eventually(lambda: (status := read_json(tmp_path / "summary.json")).get("updates") and status)
        family = family_of(process)
        process.kill()
        eventually(lambda: not alive(family))
    summary = read_json(tmp_path / "summary.json")
    assert summary["state"] == "stopped"
    assert len(rayward.load_labels(tmp_path)) == summary["labels"] >= status["labels"]
