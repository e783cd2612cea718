"""No command overwrites what it did not make, and a run that has lost a file loses no more."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import rayward
from rayward.launch import control, resumption
from rayward.results.report import TITLE
from rayward.results.report.page import write_report
from rayward.runs import labels
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from tests.support import processes
from tests.support.inline import resume_inline


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "formats/v2/dqn", tmp_path / "run")


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


@pytest.mark.parametrize("name", ["config.toml", "metrics.csv", "summary.json", "labels.sqlite", "tensorboard/mine"])
def test_a_folder_with_a_file_that_a_run_would_write_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(rayward.BadInputError, match=f"already holds {name.partition('/')[0]}"):
        rayward.train("CartPole-v1", reward="env", out=tmp_path)
    assert (len(os.listdir(tmp_path)), (tmp_path / name).read_text()) == (1, "mine")


def test_a_run_that_has_lost_its_checkpoints_is_not_taken_over(run):
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(rayward.BadInputError, match="already holds a run"):
        rayward.train("CartPole-v1", reward="env", out=run)


WRITERS = {
    "labels.zip": labels.export_labels,
    "labels.csv": labels.export_labels,
    "policy.onnx": lambda run, file: rayward.load_policy(run).export(file),
    "report.html": lambda run, file: write_report([RunFolder(run)], Output.at(file, "report", TITLE)),
    **{
        f"clip.{kind}": lambda run, file: rayward.load_policy(run).film(file) for kind in ("mp4", "webm", "gif", "webp")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_its_own_output_and_nothing_else(run, tmp_path, name):
    file, write = tmp_path / name, WRITERS[name]
    write(run, file)
    write(run, file)
    file.write_text("my thesis")
    with pytest.raises(rayward.BadInputError, match="didn't make it"):
        write(run, file)
    assert file.read_text() == "my thesis"


@pytest.mark.parametrize("name", ["labels.sqlite", "labels.sqlite-journal", "checkpoints/new.zip", "../link"])
def test_no_runs_own_files_are_written_to(run, tmp_path, name):
    other = shutil.copytree(run, tmp_path / "other")
    (tmp_path / "link").symlink_to(other / "labels.sqlite")
    before = files_in(other)
    with pytest.raises(rayward.BadInputError, match="a run's own files"):
        labels.export_labels(run, other / name)
    assert files_in(other) == before


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("checkpoints/training.safetensors", os.remove, "no checkpoints/training.safetensors to go on from"),
        ("checkpoints/training.safetensors", lambda file: os.truncate(file, 0), "is damaged"),
        ("checkpoints", shutil.rmtree, "to go on from"),
        ("labels.sqlite", os.remove, "labels.sqlite is missing or empty"),
        ("labels.sqlite", lambda file: os.truncate(file, 0), "labels.sqlite is missing or empty"),
        ("config.toml", lambda file: os.truncate(file, 0), "names no environment"),
        ("run.json", lambda file: file.write_text("{}"), "is not Rayward's"),
    ],
)
def test_a_resume_that_lacks_something_is_refused_and_changes_nothing(run, name, spoil, cause):
    spoil(run / name)
    before = files_in(run)
    with pytest.raises(rayward.BadInputError, match=cause):
        rayward.resume(run, steps=1000)
    assert files_in(run) == before


@pytest.mark.parametrize("name", ["summary.json", "metrics.csv", "checkpoints/policy.safetensors"])
def test_a_resume_that_has_all_it_needs_goes_on(run, name):
    (run / name).unlink() if "policy" in name else (run / name).write_bytes(bytes(50))
    assert control.status(str(run))["env_steps"] == 400
    summary = resume_inline(run, {"run.steps": 800})
    assert (summary["env_steps"], summary["labels"], summary["label_budget"]) == (800, 12, 12)
    assert summary["updates"] > 504


def test_added_steps_bring_labels_unless_the_user_says_otherwise(run):
    plans = [resumption.plan(RunFolder(run), {"run.steps": 2000} | more) for more in ({}, {"labeling.labels": 8})]
    assert [job.config.labeling.labels for job in plans] == [24, 8]
    assert ("16 more labels" in plans[0].notices[0], "No labels are left" in plans[1].notices[0]) == (True, True)


def test_export_leaves_no_trace_of_telemetry(run, tmp_path):
    (home := tmp_path / "home").mkdir()
    environment = {"PATH": os.path.dirname(sys.executable), "HOME": str(home)}
    assert processes.rayward("export", run, tmp_path / "policy.onnx", env=environment).returncode == 0
    assert list(home.iterdir()) == []
