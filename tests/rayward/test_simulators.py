"""Whole runs on simulators that are few, frail or particular about their actions."""

import numpy as np
import onnxruntime
import pytest

import rayward
from rayward.launch import control, preflight
from rayward.launch.compose import compose
from rayward.runs import labels
from rayward.runs.checkpoints import HeadStart
from rayward.supervisor.agent_flow import TeachingOrders
from rayward.supervisor.pacer import Counters, Grants
from rayward.supervisor.replay_flow import ReplayFlow
from tests.support import sights, simulators
from tests.support.inline import InlineWorkers, train_inline
from tests.support.simulators import Crane, Logged, Tempting

FILE = simulators.__file__
OWN = {"run.reward": "env", "run.steps": 6000, "pacer.warmup_steps": 500}


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_a_mask_holds_in_training_evaluation_and_export(tmp_path, algo):
    rounds = (
        {"actors.chunk_steps": 16, "run.steps": 10_000} if algo == "ppo" else {"learner.gamma": 0.5, "replay.n_step": 1}
    )
    summary = train_inline(f"{FILE}:Tempting", tmp_path / "run", OWN | {"run.algo": algo} | rounds)
    assert summary["eval_return"] > 24
    assert "env_failures" not in summary["metrics"]
    policy, seen = rayward.load_policy(tmp_path / "run"), np.float32([1])
    assert (policy(seen, {"action_mask": [1, 1, 1]}), policy(seen, action_mask=[1, 1, 0])) == (2, 1)
    with pytest.warns(UserWarning, match="may act illegally"):
        policy(seen)
    if algo == "dqn":
        # The next step pays 2 one time in three, and otherwise 1. Unmasked targets would make it 2 always.
        assert policy.q_values(seen, action_mask=[1, 1, 0]) == pytest.approx([4 / 3, 1 + 4 / 3, -np.inf], abs=0.25)
        policy.export(tmp_path / "policy.onnx")
        inputs = {"observation": np.float32([[1], [1]]), "action_mask": np.bool_([[1, 1, 1], [1, 1, 0]])}
        assert onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, inputs)[0].tolist() == [2, 1]


def test_a_table_that_is_given_no_mask_keeps_to_the_actions_that_it_has_seen_allowed(tmp_path):
    train_inline("Taxi-v4", tmp_path / "run", {"run.reward": "env", "run.steps": 20_000, "run.eval_episodes": 0})
    policy = rayward.load_policy(tmp_path / "run")
    starts = [policy.make_env().reset(seed=seed) for seed in range(5)]
    assert all(info["action_mask"][policy(state)] for state, info in starts)


@pytest.mark.parametrize("algo", ["sac", "ppo", "trpo"])
def test_actions_of_mixed_kinds_are_learned_part_by_part(tmp_path, algo):
    rounds = (
        {"actors.chunk_steps": 16, "actors.envs": 16, "run.steps": 12_000} if algo != "sac" else {"run.steps": 4000}
    )
    summary = train_inline(f"{FILE}:Crane", tmp_path / "run", OWN | {"run.algo": algo} | rounds)
    assert summary["eval_return"] > 18
    assert "env_failures" not in summary["metrics"]
    if algo == "sac":
        (policy := rayward.load_policy(tmp_path / "run")).export(tmp_path / "policy.onnx")
        inputs = {"observation": np.float32([[1]]), "action_mask": np.ones((1, 27), bool)}
        names = ["action.slide", "action.tools.0", "action.tools.1"]
        slide, hook, lamps = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(names, inputs)
        action = policy(np.float32([1]), action_mask=inputs["action_mask"])
        assert action in Crane.action_space
        assert (slide[0], hook[0]) == (pytest.approx(action["slide"], abs=1e-3), action["tools"][0])
        assert lamps[0].tolist() == action["tools"][1].tolist()


def test_labels_with_masks_and_repeats_start_a_run_that_reads_steps_the_same_way(tmp_path):
    taught = {"labeling.teacher": "oracle", "labeling.labels": 10, "run.steps": 1500, "run.eval_episodes": 0}
    train_inline(Tempting, tmp_path / "first", taught | {"env.action_repeat": 2})
    labels.export_labels(tmp_path / "first", tmp_path / "labels.zip")
    taught |= {"run.labels_from": tmp_path / "labels.zip"}
    assert train_inline(Tempting, tmp_path / "second", taught)["labels"] == 20
    policy = rayward.load_policy(tmp_path / "second", env=Tempting)
    masks = ([0, 1, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1])
    assert [policy(np.float32([0]), action_mask=mask) for mask in masks] == [1, 1, 0, 2]
    assert policy.task.settings.action_repeat == 2
    with pytest.raises(rayward.BadInputError, match=r"another env\.action_repeat"):
        rayward.train(Tempting, settings=taught | {"env.action_repeat": 3, "env.per_process": 0}, out=tmp_path / "no")


def test_a_policy_holds_each_action_as_it_did_in_training(tmp_path):
    summary = train_inline(
        f"{sights.__file__}:Side", tmp_path / "run", OWN | {"env.action_repeat": 2, "run.steps": 3000}
    )
    policy = rayward.load_policy(tmp_path / "run")
    assert summary["episode_steps"] == 10
    assert [policy(np.float32([side])) for side in (0, 1, 1, 0, 0)] == [0, 0, 1, 1, 0]
    policy.reset()
    assert policy(np.float32([1])) == 1


def test_a_board_with_many_channels_is_read_by_its_cells_and_learned(tmp_path):
    summary = train_inline(
        f"{FILE}:Board", tmp_path / "run", OWN | {"actors.epsilon_steps": 2000, "learner.gamma": 0.5}
    )
    assert [str(part) for part in rayward.load_policy(tmp_path / "run").task.spec.parts] == [
        "observation: image of 20x6x6"
    ]
    assert summary["eval_return"] > 18


def test_numbered_copies_are_closed_on_scaling_down_and_at_the_end_through_every_trouble(tmp_path):
    """The orders are given in turn, each once the run has got over the one before."""
    run, seen = tmp_path / "run", []

    def direct(_):
        status = control.status(str(run))
        stages = [
            (lambda: Logged.open_in(tmp_path) == [0, 1, 2, 3], lambda: control.scale(str(run), 1)),
            (lambda: Logged.open_in(tmp_path) == [0, 1], (tmp_path / "drop").touch),
            (lambda: status["metrics"].get("env_failures") == 1, (tmp_path / "sleep").touch),
            (lambda: status["restarts"] == 1 and Logged.open_in(tmp_path) == [0, 1], (tmp_path / "broken").touch),
            (lambda: False, None),
        ]
        is_ready, order = stages[len(seen)]
        if is_ready():
            seen.append(order())

    settings = {"env.kwargs.folder": str(tmp_path), "env.step_timeout": 2, "env.per_process": 2, "run.dashboard": False}
    with pytest.raises(rayward.BadInputError, match="the link is down"):
        rayward.train(
            f"{FILE}:Troubled",
            reward="env",
            actors=2,
            steps=10**7,
            settings=settings,
            callback=direct,
            out=run,
            quiet=True,
        )
    assert (len(seen), Logged.open_in(tmp_path)) == (4, [])


def test_a_persons_first_question_waits_for_only_two_copies_to_open(tmp_path):
    asked = {"env.kwargs.folder": str(tmp_path), "env.per_process": 0, "actors.envs": 6}
    job = preflight.check(*compose(f"{FILE}:Logged", asked))
    flow = ReplayFlow(job, group := InlineWorkers(job), Counters(), HeadStart())
    for copies in (2, 6):
        assert flow.collect(Grants(steps=job.config.chunk), TeachingOrders())
        assert len(Logged.open_in(tmp_path)) == copies
        while group.replies:
            group.settle(0)
    flow.close(flow.actors)
