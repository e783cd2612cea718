"""What a released version stored opens in this one. The stored files never change; a new version adds a folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rayward
from rayward import control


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
