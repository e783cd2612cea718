"""The Python API with the user's own objects."""

import csv
import random
import threading
import time
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rayward
from rayward.launch.compose import compose
from rayward.runs import checkpoints, labels
from rayward.runs.folder import RunFolder
from tests.support import sights
from tests.support.inline import train_inline
from tests.support.processes import PATIENCE
from tests.support.scores import check_score

QUICK = {"run.dashboard": False}


def test_the_notebook_trains_its_own_objects_and_loads_the_result(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples" / "own_objects.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(summary['success_rate'], distance, len(history))"))
    nbclient.NotebookClient(notebook, timeout=PATIENCE, resources={"metadata": {"path": tmp_path}}).execute()
    success, distance, callbacks = map(float, notebook.cells[-1].outputs[0].text.split())
    assert (success >= 0.8, distance < 0.3, callbacks >= 3) == (True, True, True)
    (run,) = (tmp_path / "runs").iterdir()
    with pytest.raises(rayward.BadInputError, match=r"rayward.load_policy\(run, env=Chase, encoder=Features\)"):
        rayward.load_policy(run)
    with pytest.raises(
        rayward.BadInputError, match=r"rayward.resume\(run, env=Chase, teacher=score, encoder=Features\)"
    ):
        rayward.resume(run, steps=10**6)

    last, tags = (
        [*csv.DictReader((run / "metrics.csv").open())][-1],
        EventAccumulator(str(run / "tensorboard")).Reload(),
    )
    for name in ("critic_loss", "policy_loss", "entropy", "temperature", "critic_gradient_norm", "info_distance"):
        assert float(last[name]) == pytest.approx(tags.Scalars(name)[-1].value, rel=1e-5)


def test_a_slow_and_flaky_teacher_sees_pictures_holds_up_no_stop_and_is_given_again_to_resume(tmp_path):
    calls = iter(range(10**6))

    def right_answers(segment):
        sides = segment.pictures[:-1, 16, 24, 0] > 100
        return (sides == segment.actions).sum()

    @rayward.compares
    def ask(first, second):
        if (tmp_path / "away").exists():
            time.sleep(600)
        if next(calls) % 4 == 1:
            raise TimeoutError("the model is busy")
        lead = right_answers(first) - right_answers(second)
        return "tie" if lead == 0 else "first" if lead > 0 else "second"

    def leave_midway(metrics):
        if metrics["labels"] >= 10:
            (tmp_path / "away").touch()
            return False
        return None

    run, started = tmp_path / "run", time.monotonic()
    flags = {"teacher": ask, "labels": 60, "steps": 6000, "settings": QUICK | {"labeling.segment_steps": 5}}
    stopped = rayward.train(sights.Side, callback=leave_midway, out=run, quiet=True, **flags)
    assert (stopped["state"], time.monotonic() - started < 200) == ("stopped", True)
    (tmp_path / "away").unlink()
    summary = rayward.resume(run, teacher=ask, quiet=True)
    check_score(summary, 20)
    assert (summary["labels"], summary["success_rate"]) == (60, 1)
    assert (summary["metrics"]["teacher_failures"] > 0, "the model is busy" in summary["notices"][0]) == (True, True)
    assert {(label.labeller, label.scripted) for label in rayward.load_labels(run)} == {("<ask>", True)}


@pytest.mark.parametrize(
    ("flags", "settings", "least_updates"),
    [
        ({"teacher": "mistaken", "steps": 5000, "shards": 2}, {"replay.priority_exponent": 0.6}, 200),
        ({"teacher": lambda segment: len(segment.actions) + random.random(), "steps": 5000, "algo": "a2c"}, {}, 8),
    ],
    ids=["replay", "rounds"],
)
def test_the_same_seed_gives_the_same_policy_bit_for_bit_on_several_actors(tmp_path, flags, settings, least_updates):
    flags, policies = flags | {"labels": 30, "actors": 2, "reproducible": True, "quiet": True}, []
    for name, seconds in (("often", 0.05), ("never", 999)):
        own = QUICK | settings | {"run.checkpoint_seconds": seconds, "run.eval_episodes": 0}
        assert rayward.train("CartPole-v1", out=tmp_path / name, settings=own, **flags)["updates"] > least_updates
        policies.append(checkpoints.load(RunFolder(tmp_path / name), "policy")[0].arrays)
    np.testing.assert_equal(*policies)


@pytest.mark.parametrize(
    ("env", "flags", "cause"),
    [
        (sights.Side(), {}, "give the class or a function"),
        (sights.Side, {"teacher": lambda segment, lock=threading.Lock(): 0}, "packing.*cannot pickle"),  # noqa: B008
        (sights.Side, {"encoder": lambda shapes: torch.nn.Identity()}, r"one tensor, of the shape \[rows, features\]"),
        (sights.Side, {"reproducible": True}, "needs a scripted"),
        (sights.Side, {"teacher": "tests.support.tasks:matchs"}, "the nearest is 'matches'"),
        (sights.Side, {"callback": "print"}, "callback is a function"),
    ],
)
def test_an_object_that_cannot_work_is_refused_before_anything_is_made(tmp_path, env, flags, cause):
    with pytest.raises(rayward.BadInputError, match=cause):
        rayward.train(env, out=tmp_path / "run", **flags)
    assert not (tmp_path / "run").exists()


def test_what_can_be_imported_is_stored_by_its_name():
    assert compose(sights.Side, {})[0].env.id == "tests.support.sights:Side"


class Sparing(torch.nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.used, self.spare = torch.nn.Linear(shapes["observation"][0], 8), torch.nn.Linear(1, 1)
        self.used.bias.requires_grad_(False)

    def forward(self, inputs):
        return self.used(inputs["observation"])


@pytest.mark.parametrize(
    ("algo", "metrics"),
    [
        ("dqn", {"q_loss", "gradient_norm"}),
        ("a2c", {"policy_loss", "value_loss", "entropy", "gradient_norm"}),
        ("trpo", {"policy_loss", "value_loss", "entropy", "kl", "policy_gradient_norm", "value_gradient_norm"}),
    ],
)
def test_each_algorithm_trains_an_encoder_and_reports_its_own_metrics_and_the_episodes(tmp_path, algo, metrics):
    settings = {"run.algo": algo, "run.reward": "env", "run.steps": 8000, "actors.chunk_steps": 16}
    summary = train_inline(sights.Side, tmp_path, settings | {"learner.encoder": Sparing, "learner.gamma": 0.5})
    assert summary["metrics"].keys() == metrics | {"learning_rate", "info_is_success", "info_right_answers"}
    assert (summary["eval_return"], summary["success_rate"]) == (20, 1)


@pytest.mark.parametrize(("env", "reward"), [(sights.Drifting, "env"), (sights.TwoSenses, "preferences")])
def test_motion_and_a_picture_beside_a_vector_are_learned_stored_and_exported(tmp_path, env, reward):
    settings = {"run.reward": reward, "labeling.teacher": "oracle", "labeling.labels": 200, "run.steps": 9000}
    settings |= {"env.frame_size": [12, 16], "env.kwargs.length": 5, "actors.epsilon_steps": 4000}
    summary = train_inline(env, run := tmp_path / "run", settings | {"run.keep_replay": True, "run.eval_episodes": 200})
    check_score(summary, 4.3)
    said = rayward.load_policy(run).export(tmp_path / "policy.onnx")
    assert ("[batch, 2, 40, 48, 3]" if reward == "env" else "observation.camera: float32 [batch, 2, 36, 32, 6]") in said
    if reward == "preferences":
        labels.export_labels(run, tmp_path / "labels.zip")
        assert rayward.load_labels(tmp_path / "labels.zip")[0].segments[0].frames["camera"].shape == (7, 6, 12, 16)
        assert checkpoints.load_replay_part(RunFolder(run), 0).keys() > {"frames.camera", "frames.arm.switch"}
