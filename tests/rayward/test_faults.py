"""Killing, stopping, resuming and scaling real runs."""

import csv
import math
import os
import random
import signal
import time

import numpy as np
import psutil
import pytest

import rayward
from rayward.launch import control
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from rayward.server import client
from rayward_core.experience import Episode
from reward_model.reports import FitReport
from tests.support import processes
from tests.support.processes import PATIENCE, QUICK, eventually, read_json, started
from tests.support.samples import TASKS
from tests.support.scores import check_score

POLE = ("train", "CartPole-v1", "--teacher", "oracle", *QUICK)
SUPERVISOR_KILLS = int(os.environ.get("SUPERVISOR_KILLS", 1))


def status_once(run, condition):
    return eventually(lambda: (status := read_json(run / "summary.json")) and condition(status) and status)


def pids(status, role):
    return [process["pid"] for process in status["processes"] if process["role"] == role]


def test_each_role_is_killed_in_turn_and_the_run_ends_well_with_every_label(tmp_path):
    with started(*POLE, "--steps", 100_000, "--out", tmp_path) as process:
        status = status_once(tmp_path, lambda status: status["updates"])
        for role in ("actor", "shard", "sampler", "fitter", "learner"):
            (victim,) = pids(status, role)
            early = [label.id for label in rayward.load_labels(tmp_path)]
            os.kill(victim, signal.SIGKILL)
            back = status_once(tmp_path, lambda now, r=role, v=victim: pids(now, r) not in ([], [v]))
            status = status_once(tmp_path, lambda now, then=back: now["samples"] > then["samples"])
        assert process.wait(PATIENCE) == 0
    summary, labels = read_json(tmp_path / "summary.json"), rayward.load_labels(tmp_path)
    assert (summary["restarts"], summary["env_steps"], len(labels)) == (5, 100_000, 200)
    assert [label.id for label in labels[: len(early)]] == early
    check_score(summary, 400)


def test_a_failure_that_repeats_ends_the_run_with_its_cause(tmp_path):
    result = processes.rayward("train", f"{TASKS}:crashing", "--reward", "env", "--out", tmp_path, *QUICK)
    assert (result.returncode, read_json(tmp_path / "summary.json")["state"]) == (1, "failed")
    assert "the actor died 5 times" in result.stderr.splitlines()[-1]


def test_a_killed_supervisor_resumes_with_its_schedules_where_they_were(tmp_path):
    # Checkpoints follow one another so closely that kills land inside them.
    steps, rng = 30_000 + 25_000 * SUPERVISOR_KILLS, random.Random(0)
    arguments = [*POLE, "--steps", steps, "--out", tmp_path]
    arguments += ["--set", "run.checkpoint_seconds=0.02", "--set", f"actors.epsilon_steps={steps}"]
    saved, labels = 0, []
    for _ in range(SUPERVISOR_KILLS):
        with started(*arguments) as process:
            status = status_once(
                tmp_path, lambda status: status["state"] == "running" and status["env_steps_per_second"]
            )
            assert status["env_steps"] >= saved
            assert status["epsilon"] == pytest.approx(1 - 0.98 * status["env_steps"] / steps)
            assert len(labels) <= status["labels"] <= 50 + 150 * status["env_steps"] / (0.8 * steps) + 20
            time.sleep(rng.uniform(0.1, 1))
            psutil.Process(process.pid).children()[0].kill()
            assert process.wait(PATIENCE) == 1
        position = checkpoints.load_training(RunFolder(tmp_path)).position
        assert position.steps >= max(saved, status["env_steps"] - 5000)
        saved, earlier, labels = position.steps, labels, [label.id for label in rayward.load_labels(tmp_path)]
        assert labels[: len(earlier)] == earlier
        arguments = ["resume", tmp_path]
    summary = rayward.resume(tmp_path, steps=steps - 1000, quiet=True)
    assert (summary["state"], summary["labels"], summary["replay_transitions"]) == (
        "finished",
        200,
        steps - 1000 - saved,
    )
    check_score(summary, 400)
    history = [int(row["env_steps"]) for row in csv.DictReader((tmp_path / "metrics.csv").open())]
    assert history == sorted(history)


def test_a_waiting_run_scales_holds_its_folder_and_after_sigterm_resumes_with_its_replay_and_questions(tmp_path):
    with started("train", "CartPole-v1", "--labels", 8, "--out", tmp_path, *QUICK) as process:
        waiting = status_once(tmp_path, lambda status: status["state"] == "waiting")
        assert waiting["bottleneck"] == "labels"
        for actors in (3, 2):
            control.scale(str(tmp_path), actors)
            status_once(
                tmp_path, lambda status, actors=actors: len(pids(status, "actor")) == status["actors"] == actors
            )
        with pytest.raises(rayward.BadInputError, match="greater than or equal to 1"):
            control.scale(str(tmp_path), 0)
        with pytest.raises(rayward.BadInputError, match="in use"):
            rayward.resume(tmp_path)
        questions = client.request(processes.link_of(tmp_path), "state")["questions"]
        process.terminate()
        assert process.wait(PATIENCE) == 0
    with started("resume", tmp_path, "--labels", 9):
        resumed = status_once(tmp_path, lambda status: status["state"] == "waiting")
        assert client.request(processes.link_of(tmp_path), "state")["questions"] == questions
    assert resumed["replay_transitions"] == resumed["env_steps"] >= waiting["env_steps"]
    assert (resumed["label_budget"], resumed["wall_seconds"] > waiting["wall_seconds"]) == (9, True)


def test_rounds_go_on_through_scaling_and_a_dead_actor(tmp_path):
    with started(*POLE, "--algo", "trpo", "--actors", 1, "--steps", 300_000, "--out", tmp_path) as process:
        status_once(tmp_path, lambda status: status["updates"])
        control.scale(str(tmp_path), 2)
        os.kill(pids(status_once(tmp_path, lambda status: len(pids(status, "actor")) == 2), "actor")[0], signal.SIGKILL)
        assert process.wait(PATIENCE) == 0
    summary = read_json(tmp_path / "summary.json")
    assert (summary["restarts"], summary["env_steps"], summary["labels"]) == (1, 300_000, 200)
    check_score(summary, 400)


def test_a_checkpoint_keeps_a_score_of_nan(tmp_path):
    folder = RunFolder.create(tmp_path, "")
    position = checkpoints.Position(9, 0, 0, 0, FitReport(), [Episode(math.nan, 3)], 0)
    checkpoints.save_training(folder, checkpoints.Training(position, {"updates": np.array(4)}, {}))
    loaded = checkpoints.load_training(folder)
    assert (math.isnan(loaded.position.episodes[0].score), loaded.learner) == (True, {"updates": 4})
