"""Defaults follow from what can be measured of a task."""

import dataclasses

import gymnasium
import pytest

from rayward.launch.compose import compose
from rayward.supervisor.schedule import Extension, labels_due, upfront_labels
from rayward_core.errors import BadInputError

SCRIPTED = {"labeling.teacher": "eye"}


@pytest.mark.parametrize("env", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "Swimmer-v5", "Ant-v5"])
def test_a_task_gets_the_same_defaults_under_any_name(env):
    by_id, by_factory = (compose(named, SCRIPTED)[0] for named in (env, lambda: gymnasium.make(env)))
    assert dataclasses.replace(by_factory, env=by_id.env) == by_id


@pytest.mark.parametrize(("env", "steps"), [("CartPole-v1", 70_000), ("Pendulum-v1", 30_000), ("Reacher-v5", 80_000)])
def test_a_small_task_stays_quick_unless_a_person_takes_longer_anyway(env, steps):
    assert compose(env, SCRIPTED)[0].run.steps == steps
    assert compose(env, {})[0].run.steps == 4 * steps
    assert compose(env, {"labeling.labels": 5})[0].run.steps == steps


@pytest.mark.parametrize(
    ("env", "asked", "kind"),
    [
        ("Pendulum-v1", {}, "bayesian"),
        ("Pendulum-v1", {"reward_model.l2": 0}, "network"),
        ("Pendulum-v1", {"run.preset": "christiano"}, "network"),
        ("FrozenLake-v1", {}, "network"),
        ("ALE/Pong-v5", {}, "network"),
    ],
)
def test_the_reward_is_bayesian_unless_the_task_or_a_setting_needs_a_network(env, asked, kind):
    assert compose(env, SCRIPTED | asked)[0].reward_model.kind == kind


def test_a_bodys_noise_lasts_as_long_whatever_its_time_step():
    hopper, cheetah = (compose(env, SCRIPTED)[0].actors.noise_persistence for env in ("Hopper-v5", "HalfCheetah-v5"))
    assert hopper ** (0.05 / 0.008) == pytest.approx(cheetah, abs=0.01)


@pytest.mark.parametrize(
    ("env", "asked", "cause"),
    [("Pendulum-v1", {"reward_model.l2": 0}, "no effect"), ("ALE/Pong-v5", {}, "no pictures")],
)
def test_what_a_bayesian_reward_cannot_do_is_refused(env, asked, cause):
    with pytest.raises(BadInputError, match=cause):
        compose(env, SCRIPTED | asked | {"reward_model.kind": "bayesian"})


def test_a_body_that_cannot_fall_tries_many_gaits_unless_it_is_given_one():
    asked = (("HalfCheetah-v5", {}), ("Walker2d-v5", {}), ("HalfCheetah-v5", {"run.demos": "some-v0"}))
    assert [compose(env, SCRIPTED | more)[0].learner.first_temperature for env, more in asked] == [0.4, 0.01, 0.01]


def test_long_returns_come_from_recent_play_and_ppo_looks_far_enough_ahead_to_mind_a_fall():
    replay = compose("Swimmer-v5", SCRIPTED)[0].replay
    assert (replay.n_step, replay.capacity) == (12, 40_000)
    assert compose("Hopper-v5", SCRIPTED | {"run.algo": "ppo"})[0].learner.gamma == 0.993


def seen_pendulum():
    return gymnasium.wrappers.AddRenderObservation(gymnasium.make("Pendulum-v1", render_mode="rgb_array"))


def test_sac_gets_a_second_thread_only_where_it_is_wide_and_sees_vectors(monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 8)
    wide = {"run.reward": "env", "learner.hidden": [256, 256]}
    pictures = {"run.reward": "env", "run.algo": "sac", "env.per_process": 0}
    asked = (("Pendulum-v1", SCRIPTED), ("Pendulum-v1", wide), (seen_pendulum, pictures))
    assert [compose(env, more)[0].learner.threads for env, more in asked] == [1, 2, 1]


def test_only_a_body_that_can_fall_has_two_critics_and_only_one_with_many_joints_all_their_caution():
    learners = [compose(env, SCRIPTED)[0].learner for env in ("HalfCheetah-v5", "Walker2d-v5", "Ant-v5")]
    assert [(learner.critics, learner.pessimism) for learner in learners] == [(1, 1), (2, 0.4), (2, 1)]


def test_the_reward_of_a_body_that_can_stand_still_sees_its_falls():
    bodies = ("Ant-v5", "Humanoid-v5", "HalfCheetah-v5")
    assert [compose(env, SCRIPTED)[0].reward_model.sees_endings for env in bodies] == [True, True, False]


def test_effort_costs_a_body_that_can_stand_still_the_same_in_a_control_and_nothing_beside_its_own_reward():
    asked = (SCRIPTED, {"run.reward": "visible"}, {"run.reward": "env"})
    assert [compose("Ant-v5", one)[0].learner.effort_cost for one in asked] == [0.8, 0.8, 0]
    assert compose("Walker2d-v5", SCRIPTED)[0].learner.effort_cost == 0


@pytest.mark.parametrize(
    ("asked", "bins"),
    [({}, 41), ({"env.clip_rewards": False}, 0), ({"learner.gamma": 0.999}, 0), ({"learner.loss": "squared"}, 0)],
)
def test_a_games_values_are_binned_only_where_they_must_fit_and_no_other_loss_is_asked_for(asked, bins):
    assert compose("ALE/Pong-v5", {"run.reward": "env", "env.per_process": 0} | asked)[0].learner.value_bins == bins


@pytest.mark.parametrize(
    ("asked", "gamma", "capacity", "layers"),
    [
        ({"run.steps": 100_000}, 0.97, 100_000, 2),
        ({"run.steps": 1_000_000}, 0.975, 200_000, 2),
        ({"run.steps": 2_500_000}, 0.99, 500_000, 3),
        ({"run.steps": 50_000_000}, 0.99, 500_000, 3),
        ({"run.steps": 2_500_000, "env.frame_size": (21, 20)}, 0.99, 500_000, 2),
    ],
)
def test_a_games_horizon_replay_and_network_follow_the_runs_length(asked, gamma, capacity, layers):
    config = compose("ALE/Pong-v5", {"run.reward": "env"} | asked)[0]
    learner = config.learner
    assert (learner.gamma, config.replay.capacity, len(learner.convolutions)) == (gamma, capacity, layers)
    assert learner.value_bins == 41


def test_a_game_gets_advantage_learning_with_its_own_reward_or_at_length():
    asked = ({"run.reward": "env"}, {"run.reward": "visible"}, SCRIPTED, SCRIPTED | {"run.steps": 2_500_000})
    assert [compose("ALE/Pong-v5", one)[0].learner.advantage_learning for one in asked] == [0.9, 0, 0, 0.9]


@pytest.mark.parametrize(("asked", "upfront"), [({}, 500), ({"labeling.upfront": 0.5}, 1650)])
def test_a_game_asks_about_random_play_only_so_often_unless_the_user_sets_the_share(asked, upfront):
    config = compose("ALE/Pong-v5", SCRIPTED | {"labeling.labels": 3300} | asked)[0]
    assert upfront_labels(config, Extension()) == upfront


@pytest.mark.parametrize(
    ("asked", "patches"),
    [
        ({}, 24),
        ({"run.algo": "ppo"}, 24),
        ({"run.preset": "christiano"}, 0),
        ({"env.frame_stack": 1}, 0),
        ({"env.frame_size": (84, 84)}, 0),
        ({"reward_model.spots_events": False}, 0),
        ({"reward_model.convolutions": ((8, 4, 4),)}, 0),
        ({"reward_model.dropout": 0.1}, 0),
    ],
)
def test_a_games_reward_looks_at_patches_unless_the_pictures_or_the_users_settings_rule_them_out(asked, patches):
    settings = compose("ALE/Pong-v5", SCRIPTED | asked)[0].reward_model
    assert (settings.patches, settings.overview) == (patches, True)


def test_bins_are_refused_for_a_loss_that_the_user_sets_and_not_for_the_presets():
    bins = {"run.reward": "env", "learner.value_bins": 41}
    assert compose("CartPole-v1", bins)[0].learner.value_bins == 41
    with pytest.raises(BadInputError, match=r"no effect with learner\.value_bins"):
        compose("ALE/Pong-v5", bins | {"learner.loss": "squared"})


def test_a_body_that_cannot_fall_gets_half_its_labels_in_the_first_tenth_of_its_run():
    cheetah, walker = (compose(env, SCRIPTED)[0] for env in ("HalfCheetah-v5", "Walker2d-v5"))
    early, even = (labels_due(one, one.run.steps // 10, Extension()) / one.labeling.labels for one in (cheetah, walker))
    assert early > 0.5
    assert even < 0.25
