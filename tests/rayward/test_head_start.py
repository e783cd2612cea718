"""Runs that begin from a policy or from demonstrations."""

import json
import shutil

import gymnasium
import minari
import numpy as np
import pytest

import rayward
from actors.recorded import record
from rayward.launch import demonstrations
from rayward.launch.compose import compose
from rayward.runs import datasets
from tests.support import sights
from tests.support.inline import UNPROBED, resume_inline, train_inline
from tests.support.simulators import Tempting
from tests.support.spaces import ACTIONS, OBSERVATIONS, Cued

SIDE = f"{sights.__file__}:Side"
MIRRORED = {"env.kwargs.mirrored": True}
TAUGHT = {"labeling.teacher": "oracle", "labeling.labels": 40, "run.steps": 5000, "pacer.warmup_steps": 500}


def name_the_side(observation):
    return int(observation[0])


def gathered(env, source, settings=None):
    settings = UNPROBED | {"run.reward": "env", "run.demos": source} | (settings or {})
    return demonstrations.gather(*compose(env, settings), source)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    run = tmp_path_factory.mktemp("source") / "run"
    assert (
        train_inline(SIDE, run, {"run.reward": "env", "run.steps": 1, "run.demos": name_the_side})["eval_return"] == 20
    )
    return run


@pytest.mark.parametrize(
    ("algo", "observations", "actions"),
    [
        ("dqn", "nested", "multi_discrete"),
        ("tabular", "discrete", "discrete"),
        ("sac", "unscaled", "asymmetric"),
        ("sac", "tuple", "multi_binary"),
        ("ppo", "multi_binary", "asymmetric"),
        ("trpo", "multi_discrete", "discrete"),
    ],
)
def test_a_clone_is_held_to_what_it_knew_against_a_reward_for_the_opposite(tmp_path, algo, observations, actions):
    envs, (_, answers) = [], ACTIONS[actions]

    def contrary():
        envs.append(Cued(observations, actions, length=10))
        return gymnasium.wrappers.TransformReward(envs[-1], lambda reward: -reward)

    def demonstrate(_):
        return np.array(answers[envs[-1].cue], envs[-1].action_space.dtype)

    steps = {"run.steps": 1500, "pacer.warmup_steps": 300, "actors.chunk_steps": 8, "learner.anchor_updates": 10**6}
    summary = train_inline(
        contrary, tmp_path, steps | {"run.algo": algo, "run.reward": "env", "run.demos": demonstrate}
    )
    # An agent that had followed the reward would get 10 or more.
    assert (summary["updates"] > 3, summary["eval_return"] < 2) == (True, True)


def test_a_policy_plays_from_the_first_step_and_is_then_taught_the_opposite_even_once_its_run_is_gone(source, tmp_path):
    shutil.copytree(source, tmp_path / "source")
    settings = TAUGHT | MIRRORED | {"run.policy_from": tmp_path / "source", "run.steps": 300, "pacer.label_margin": 0}
    train_inline(SIDE, run := tmp_path / "run", settings | {"labeling.labels": 4, "learner.anchor_updates": 200})
    shutil.rmtree(tmp_path / "source")
    shown = [segment for label in rayward.load_labels(run) for segment in label.segments]
    assert np.mean([segment.actions == segment.frames[:-1, 0] for segment in shown]) > 0.7
    summary = resume_inline(run, {"run.steps": 6000, "labeling.labels": 60})
    assert (summary["eval_return"], summary["verdict"]["level"]) == (20, "good")
    assert "to the one that it began as" in " ".join(summary["verdict"]["reasons"])


@pytest.mark.parametrize(("labels", "score"), [(0, 0), (40, 20)])
def test_demonstrations_give_scripted_labels_that_the_teacher_outranks(tmp_path, labels, score):
    summary = train_inline(SIDE, tmp_path, TAUGHT | MIRRORED | {"run.demos": name_the_side, "labeling.labels": labels})
    given = [(label.labeller, label.scripted) for label in rayward.load_labels(tmp_path)]
    assert given == [("demonstrations", True)] * 20 + [("oracle", True)] * labels
    assert (summary["eval_return"], summary["fresh_answers"] <= labels) == (score, True)
    assert summary["replay_transitions"] > 1.1 * summary["env_steps"]


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        (f"{sights.__file__}:OtherSide", {}, "not sights:OtherSide; to use it here on purpose"),
        ("CartPole-v1", {"run.across_tasks": True}, "is for another task"),
        (SIDE, {"run.algo": "ppo"}, "has run.algo = 'dqn', and so must this run"),
        (SIDE, {"learner.hidden": [8]}, "has learner.hidden = "),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(source, tmp_path, env, settings, cause):
    with pytest.raises(rayward.BadInputError, match=cause):
        train_inline(env, tmp_path / "run", TAUGHT | settings | {"run.policy_from": source})
    assert not (tmp_path / "run").exists()


def test_saved_episodes_are_a_minari_dataset_that_reads_back_by_id_or_path(source, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    policy = rayward.load_policy(source)
    assert [episode.score for episode in policy.save("mine/side-v0", 5)] == policy.evaluate(5)
    policy.save("mine/side-v0", 3)
    dataset = minari.load_dataset("mine/side-v0")
    assert (dataset.total_episodes, dataset.total_steps, dataset[0].truncations[-1]) == (3, 60, True)
    for given in ("mine/side-v0", tmp_path / "mine/side-v0", dataset):
        steps = gathered(SIDE, given).steps
        rows = steps.step_rows
        assert (steps.actions[rows].tolist(), steps.rewards.sum()) == (steps.frames[rows, 0].tolist(), 60)
    assert np.isnan(gathered(SIDE, "mine/side-v0", MIRRORED).steps.rewards[rows]).all()
    assert not gathered(SIDE, "mine/side-v0", TAUGHT | {"run.reward": "preferences"}).steps.rewards.any()
    with pytest.raises(rayward.BadInputError, match="didn't make it"):
        policy.save(source, 1)


@pytest.mark.parametrize(
    "make",
    [*(lambda kind=kind: Cued(kind, "multi_discrete", length=4) for kind in OBSERVATIONS), Tempting],
    ids=[*OBSERVATIONS, "masked"],
)
def test_any_space_gives_the_same_steps_from_a_dataset_as_from_the_environment(tmp_path, make):
    _, task = compose(make, UNPROBED | {"run.reward": "env"})
    episode = record(env := make(), lambda _: getattr(env, "answers", [1])[0], seed=0)
    datasets.write(tmp_path / "saved", task, env, [episode])
    stored, played = (gathered(make, given).steps.arrays() for given in (tmp_path / "saved", [episode]))
    np.testing.assert_equal(stored, played)


def test_a_model_in_the_manner_of_stable_baselines_is_played_at_its_best():
    class Model:
        def predict(self, observation, state=None, deterministic=False):
            return np.array(name_the_side(observation) ^ (not deterministic)), None

    for given in (Model(), Model().predict):
        assert gathered(SIDE, given, {"run.demo_episodes": 2}).steps.rewards.sum() == 40


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([(np.zeros((4, 3)), [0, 1, 0])], r"demonstration 1: observation has the shape \(3,\)"),
        ([(np.zeros((4, 1)), [0, 1, 0]), (np.zeros((4, 1)), [0, 5, 0])], "demonstration 2: 5 is not one of the task's"),
        ([(np.zeros((9, 1)), [0, 1])], "9 observations and 2 actions"),
        ([(np.full((2, 1), np.nan), [0])], "NaN"),
        ([], "holds no episode"),
        (lambda observation: 1 / 0, "policy raised ZeroDivisionError"),
        ("nobody/has-this-v0", "minari download nobody/has-this-v0"),
    ],
)
def test_bad_demonstrations_are_refused_with_the_cause(given, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    with pytest.raises(rayward.BadInputError, match=cause):
        gathered(SIDE, given)


def test_a_dataset_of_another_task_is_refused_and_none_makes_an_environment(tmp_path):
    _, task = compose("HalfCheetah-v5", {"run.reward": "env"})
    env = gymnasium.make("HalfCheetah-v5", max_episode_steps=3)
    datasets.write(tmp_path / "saved", task, env, [record(env, lambda _: np.zeros(6, "f4"), 0)])
    metadata = json.loads((file := tmp_path / "saved/data/metadata.json").read_text())
    for left_out, cause in [
        ("", "is for HalfCheetah, not Walker2d"),
        ("rayward_task", "is for HalfCheetah, not Walker2d"),
        ("action_space", "doesn't say its spaces"),
    ]:
        file.write_text(json.dumps({key: value for key, value in metadata.items() if key != left_out}))
        with pytest.raises(rayward.BadInputError, match=cause):
            gathered("Walker2d-v5", tmp_path / "saved")
