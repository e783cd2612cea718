"""What a released version stored opens in this one. The stored files never change; a new version adds a folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rayward
from rayward.launch import control


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1")


def test_a_version_1_run_gives_the_same_values(v1):
    observation = np.array([0.5, -0.2, 0.05, 0.3])
    assert rayward.load_policy(v1 / "run").q_values(observation) == pytest.approx([88.640, 98.245], abs=0.01)
    assert rayward.load_reward(v1 / "run")(observation, 1) == pytest.approx(0.9645, abs=0.001)
    assert control.status(str(v1 / "run"))["state"] == "finished"


@pytest.mark.parametrize("source", ["run", "labels.zip"])
def test_version_1_labels_open_whole(v1, source):
    labels = rayward.load_labels(v1 / source)
    assert [(label.choice, *map(len, label.segments)) for label in labels] == [("second", 14, 21), ("second", 11, 22)]
    assert [(clip.frames, clip.sheet[8:12]) for clip in labels[0].clips] == [(15, b"WEBP"), (22, b"WEBP")]
    assert (rayward.load_reward(v1 / "run").preference(labels) > 0.5).all()


def test_a_run_from_a_newer_release_is_refused(v1):
    (v1 / "run" / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(rayward.BadInputError, match="needs a newer Rayward"):
        rayward.load_policy(v1 / "run")


def test_a_version_1_run_says_why_it_cannot_be_resumed(v1):
    with pytest.raises(rayward.BadInputError, match="--labels-from"):
        rayward.resume(v1 / "run", steps=10**6)


def test_a_version_2_run_opens_whole_and_goes_on(tmp_path):
    v2 = shutil.copytree(Path(__file__).with_name("v2"), tmp_path / "v2")
    observation = np.array([0.6, 0.8, -1.0])
    assert rayward.load_policy(v2 / "run")(observation) == pytest.approx([0.0082], abs=0.001)
    assert rayward.load_reward(v2 / "run")(observation, [0.5]) == pytest.approx(0.7989, abs=0.001)
    for source in ("run", "labels.zip"):
        assert [label.segments[0].actions.shape for label in rayward.load_labels(v2 / source)] == [(5, 1)] * 4
    summary = rayward.resume(v2 / "run", steps=700, labels=5, quiet=True)
    assert (summary["env_steps"], summary["labels"]) == (700, 5)
    assert summary["replay_transitions"] > 600, "only 300 of them are new"
    assert summary["updates"] > 4
