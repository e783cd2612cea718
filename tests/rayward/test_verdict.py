"""A run says whether it worked."""

import dataclasses
import random

import pytest

import rayward
from labeling.progress import UNTRAINED, Match
from learner.algorithms.dqn import DQN
from rayward.launch import preflight
from rayward.launch.compose import compose
from rayward.runs import verdict
from rayward.runs.status import describe, describe_outcome
from rayward.supervisor.progress_flow import contest_steps
from tests.support import sights
from tests.support.inline import UNPROBED, resume_inline, train_inline


def matches(earlier, later, wins, losses):
    return [Match(earlier, later, 1)] * wins + [Match(earlier, later, -1)] * losses


SOUND = verdict.Evidence(60, 55, 38, 45, matches(0, 500, 4, 0) + matches(0, 900, 3, 1), 900, 900)


@pytest.mark.parametrize(
    ("changes", "level", "reason"),
    [
        ({}, "good", "foresaw 38 of 45 answers"),
        ({"matches": matches(0, 500, 0, 4) + matches(0, 900, 4, 0)}, "good", "foresaw 38"),
        ({"decisive": 0}, "failed", "nothing was learned"),
        ({"foreseen": 8, "fresh": 8}, "doubtful", "Too few labels"),
        ({"foreseen": 27}, "doubtful", "may be guessing"),
        ({"foreseen": 23, "matches": matches(0, 900, 4, 3)}, "failed", "may be guessing"),
        ({"foreseen": 27, "matches": matches(0, 900, 9, 0)}, "good", "foresaw 27"),
        ({"matches": matches(0, 900, 3, 0)}, "doubtful", "Too few labels"),
        ({"matches": matches(0, 500, 8, 0)}, "doubtful", "not judged the last agent"),
        ({"matches": matches(0, 500, 9, 0) + matches(0, 900, 0, 3)}, "failed", "worse than the untrained"),
        ({"matches": SOUND.matches + matches(500, 900, 0, 4)}, "doubtful", "worse than that of step 500"),
        ({"matches": matches(0, 500, 9, 0) + matches(0, 900, 0, 5), "kept_step": 0}, "failed", "keeps the earlier"),
        ({"matches": matches(0, 900, 3, 3), "began_trained": True}, "failed", "no better than the one that it began"),
        ({"agreement": 0.05, "shared_pairs": 20}, "doubtful", "hardly agree"),
    ],
)
def test_the_worst_finding_decides_and_comes_first(changes, level, reason):
    found = verdict.from_teaching(dataclasses.replace(SOUND, **changes))
    assert (found["level"], reason in found["reasons"][0]) == (level, True)


@pytest.mark.parametrize(("last", "level"), [([9, 8, 9], "good"), ([1, 2, 9], "doubtful"), ([2, 2, 1], "failed")])
def test_a_run_on_its_own_reward_is_judged_by_its_returns(last, level):
    assert verdict.from_returns([1, 2, 3], last)["level"] == level


@pytest.mark.parametrize(("last", "level"), [([9, 9, 9], "doubtful"), ([2, 2, 1], "failed")])
def test_an_agent_that_began_at_the_top_has_failed_only_if_it_fell(last, level):
    assert verdict.from_returns([9, 9, 9], last, has_head_start=True)["level"] == level


@pytest.mark.parametrize(
    ("last", "level"), [([1300, 1400, 1350], "doubtful"), ([2300, 2400, 2350], "good"), ([900, 900, 2900], "good")]
)
def test_an_agent_that_clearly_lost_much_of_its_gain_is_doubtful(last, level):
    assert verdict.from_returns([10, 20, 30], last, best=2700)["level"] == level


SIDE = f"{sights.__file__}:Side"
SHORT = {"run.steps": 6000, "pacer.warmup_steps": 600, "actors.epsilon_steps": 1000, "labeling.labels": 70}
SHORT |= {"learner.gamma": 0.5}


def coin(_, rng=random.Random(0)):  # noqa: B008
    return rng.random()


def test_a_run_that_works_is_called_good_and_more_labels_alone_make_it_go_on(tmp_path):
    summary = train_inline(SIDE, tmp_path / "run", SHORT | {"labeling.teacher": "oracle"})
    assert (summary["verdict"]["level"], summary["policy_step"], summary["labels"]) == ("good", 6000, 70)
    assert [label.selector for label in rayward.load_labels(tmp_path / "run")].count("progress") == 10
    assert describe_outcome(summary)[1] == "verdict: good"
    assert "71/71 labels" in describe(summary | {"labels": 71})
    assert "no score" in describe_outcome(summary | {"eval_return": 0.0, "episode_return": 0.0})[0]
    summary = resume_inline(tmp_path / "run", {"labeling.labels": 105})
    assert (summary["env_steps"], summary["labels"], summary["verdict"]["level"]) == (9000, 105, "good")
    inherited = SHORT | {"labeling.teacher": "oracle", "labeling.labels": 0, "run.labels_from": tmp_path / "run"}
    summary = train_inline(SIDE, tmp_path / "frozen", inherited | {"run.steps": 1200})
    assert (summary["verdict"]["level"], summary["progress_wins"]) == ("doubtful", 0)


def test_a_coin_for_a_teacher_is_not_called_good(tmp_path):
    assert train_inline(SIDE, tmp_path / "run", SHORT | {"labeling.teacher": coin})["verdict"]["level"] != "good"


def test_an_agent_that_collapses_at_the_end_gives_way_to_an_earlier_one(monkeypatch, tmp_path):
    update = DQN.update

    def perverse(learner, minibatch, rate):
        is_late = learner.updates > 390
        return update(
            learner, minibatch._replace(returns=minibatch.returns * (1 - 2 * is_late)), 0.01 if is_late else rate
        )

    monkeypatch.setattr(DQN, "update", perverse)
    summary = train_inline(SIDE, tmp_path / "run", SHORT | {"labeling.teacher": "oracle"})
    assert summary["episode_return"] < 5
    assert (summary["eval_return"], summary["policy_step"] < 6000) == (20, True)
    assert rayward.load_policy(tmp_path / "run").evaluate(2) == [20, 20]
    assert "keeps the earlier one" in " ".join(summary["verdict"]["reasons"])


def test_an_earlier_agent_is_met_for_longer_than_a_games_opening():
    """Qbert's first level takes about 500 steps to finish, and an agent that never does can lead for the first 200."""
    job = preflight.check(*compose("ALE/Qbert-v5", UNPROBED | {"labeling.teacher": "oracle"}))
    assert [contest_steps(job, opponent) for opponent in (UNTRAINED, 250_000)] == [200, 500]


def test_a_control_is_judged_by_the_part_of_the_reward_that_it_is_trained_on(tmp_path):
    class Taxed(sights.Side):
        def step(self, action):
            observation, reward, *ends, _ = super().step(action)
            return observation, -reward, *ends, {"tax": -2 * reward}

    settings = {"run.reward": "visible", "env.unseen_rewards": ["tax"], "run.steps": 3000, "pacer.warmup_steps": 500}
    summary = train_inline(Taxed, tmp_path, settings)
    assert (summary["eval_return"], summary["eval_visible_return"], summary["verdict"]["level"]) == (-20, 20, "good")
