"""What a released version stored opens in this one. The stored files never change; a new version adds a folder."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rayward
from rayward.launch import control, inheritance
from rayward.launch.compose import compose
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder
from tests.support.inline import UNPROBED, resume_inline, train_inline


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
    summary = resume_inline(v2 / "run", {"run.steps": 700, "labeling.labels": 5})
    assert (summary["env_steps"], summary["labels"]) == (700, 5)
    assert summary["replay_transitions"] == 336 + 300, "the run had saved 336"
    assert summary["updates"] > 4


EXPECTED = {
    f"{file.parent.name}/{name}": expected
    for file in sorted(Path(__file__).parent.glob("v*/expected.json"))
    for name, expected in json.loads(file.read_text()).items()
}
"""What the release that made each run did in its first steps, on the seed 1."""

LEVERS = "tests/formats/environments.py:Levers"
JOINTS = "tests/formats/environments.py:PictureAndJoints"


@pytest.fixture
def stored(monkeypatch, tmp_path):
    # The runs name their environments by a path from the repository's root.
    monkeypatch.chdir(Path(__file__).parents[2])
    return lambda name: shutil.copytree(Path(__file__).parent / name, tmp_path / name)


@pytest.mark.filterwarnings("ignore:This policy learned with action masks")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_of_each_kind_acts_and_pays_as_it_did_and_goes_on(stored, name):
    run, expected = stored(name), EXPECTED[name]
    policy, reward = rayward.load_policy(run), expected["rewards"] and rayward.load_reward(run)
    env, actions, rewards = policy.make_env(), [], []
    observation, _ = env.reset(seed=1)
    for _ in range(8):
        outputs = policy.network.outputs(policy.task.spec.joined(copy.copy(policy._reader).push(observation)))
        actions.append(action := policy(observation))
        rewards += [reward(observation, action)] if reward else []
        observation, _, terminated, truncated, _ = env.step(action)
        observation = env.reset()[0] if terminated or truncated else observation
    assert np.array(actions) == pytest.approx(np.array(expected["actions"]), abs=1e-4)
    assert outputs[0].tolist() == pytest.approx(expected["outputs"], abs=1e-4)
    # A reward model for pictures computes in bf16 where the processor has it.
    assert rewards == pytest.approx(expected["rewards"], abs=0.02 if policy.task.spec.has_pictures else 1e-4)

    before = checkpoints.load(RunFolder(run), "policy")[0].arrays
    summary = resume_inline(run, {"run.steps": 464, "learner.learning_rate": 1e-6, "learner.max_kl": 1e-8})
    after = checkpoints.load(RunFolder(run), "policy")[0].arrays
    assert summary["env_steps"] == 464
    assert summary["updates"] > expected["updates"] or name == "v2/dict", "that one kept no replay, and refills it"
    assert all(after[key] == pytest.approx(before[key], abs=0.01) for key in before if "inputs" not in key)
    assert len(rayward.load_labels(run)) > 8 if reward else summary["labels"] == 0


@pytest.mark.parametrize(
    ("name", "env"), [("v2/dict", JOINTS), ("v3/named", JOINTS), ("v2/atari", "ALE/Breakout-v5"), ("v4/levers", LEVERS)]
)
def test_stored_labels_open_whole_and_start_a_new_run(stored, name, env):
    run, exported = stored(name), Path(__file__).parent / f"{name}.zip"
    for ours, theirs in zip(rayward.load_labels(run), rayward.load_labels(exported), strict=True):
        assert ours.choice == theirs.choice
        assert np.array_equal(ours.segments[1].frames, theirs.segments[1].frames)
    for source, doubts in ((run, 0), (exported, name.startswith("v2"))):
        config, task = compose(env, UNPROBED | {"run.labels_from": source, "env.frame_size": [8, 8]})
        assert len(inheritance.check_sources(config, task)) == doubts


def test_a_version_2_reward_for_pictures_trains_a_new_run(stored, tmp_path):
    settings = {"run.reward_from": stored("v2/a2c-image"), "env.frame_size": [8, 8], "run.steps": 2500}
    settings["learner.convolutions"] = [[4, 4, 2]]
    summary = train_inline("tests/formats/environments.py:Picture", tmp_path / "new", settings)
    assert (summary["updates"] > 0, summary["predicted_return"] is not None) == (True, True)


def test_a_version_1_fitted_reward_pays_as_it_did():
    reward = rayward.load_reward(Path(__file__).with_name("v4") / "fitted-reward.safetensors")
    assert [reward([1.0, 0.0]), reward([-0.5, 2.0])] == pytest.approx([0.0499, -1.5216], abs=1e-4)
