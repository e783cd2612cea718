"""An actor's copies of the environment, through their failures."""

import dataclasses

import numpy as np
import pytest

from actors.actor import Actor, Assignment
from actors.evaluation import evaluate
from actors.recording import Recording
from actors.settings import ActorSettings, EnvSettings
from actors.task import Task
from rayward_core.errors import BadInputError
from rayward_core.preferences import Needs
from tests.support import samples, simulators
from tests.support.simulators import Logged


def task_of(name, **settings):
    return Task(EnvSettings(f"{simulators.__name__}:{name}", **settings))


def naming_the_side(observations):
    return observations["observation"][:, 0].astype(int)


def test_a_dropped_connection_costs_no_step_and_no_step_spans_it():
    actor = Actor(task_of("Flaky"), ActorSettings(envs=3), None, 0, recording=Recording(5, Needs(true_rewards=True)))
    report, chunk, candidates = actor.collect(Assignment(1000, segments=999))
    rows = chunk.step_rows
    assert len(rows) == 1000
    assert 10 < len(report.failures) < 35
    assert "ConnectionResetError: the link is down (" in report.failures[0]
    assert (chunk.rewards[rows] == (chunk.actions[rows] == chunk.frames[rows, 0])).all()
    assert all((c.true_rewards == (c.segment.actions == c.segment.frames[:-1, 0])).all() for c in candidates)
    assert {episode.steps for episode in report.episodes} == {20}


def test_an_evaluation_plays_a_dropped_episode_again():
    assert [episode.score for episode in evaluate(task_of("Flaky"), naming_the_side, range(30))] == [20] * 30


def test_an_environment_that_keeps_raising_is_given_up_with_its_line(tmp_path):
    actor = Actor(task_of("Troubled", kwargs={"folder": tmp_path}), ActorSettings(envs=2), None, 0)
    (tmp_path / "broken").touch()
    with pytest.raises(BadInputError, match=r"the link is down \(.*simulators.py, line \d+\)"):
        actor.collect(Assignment(10))
    actor.close()
    assert Logged.open_in(tmp_path) == []


def test_a_fault_at_one_step_of_every_episode_is_no_mishap():
    with pytest.raises(BadInputError, match="AssertionError"):
        Actor(task_of("Faulty", kwargs={"length": 99}), ActorSettings(envs=1), None, 0).collect(Assignment(1000))


def test_a_step_that_never_returns_closes_all_copies_and_asks_for_a_new_actor(tmp_path):
    actor = Actor(task_of("Troubled", kwargs={"folder": tmp_path}, step_timeout=0.3), ActorSettings(envs=3), None, 0)
    actor.collect(Assignment(9, instances=range(3, 6)))
    assert Logged.open_in(tmp_path) == [3, 4, 5]
    (tmp_path / "sleep").touch()
    with pytest.raises(TimeoutError, match=r"no answer for 0.3 s \(.*simulators.py, line \d+\).*env.step_timeout"):
        actor.collect(Assignment(9, instances=range(3, 6)))
    assert Logged.open_in(tmp_path) == []


def test_the_timeout_is_for_each_step_and_not_for_all(tmp_path):
    task = task_of("Logged", kwargs={"folder": tmp_path, "pause": 0.02}, step_timeout=0.5)
    assert Actor(task, ActorSettings(envs=1), None, 0).collect(Assignment(40))[0].steps == 40


def test_a_hang_in_the_first_look_refuses_nothing(tmp_path):
    (tmp_path / "sleep").touch()
    assert task_of("Troubled", kwargs={"folder": tmp_path}, step_timeout=0.2).measures.steps == 2
    assert Logged.open_in(tmp_path) == []


def test_a_repeated_action_is_one_step_with_the_sum_of_its_rewards():
    task = samples.task("Counting", action_repeat=3)
    report, chunk, _ = Actor(task, ActorSettings(envs=1), None, 0).collect(Assignment(3))
    assert chunk.frames[:4, 1].tolist() == [0, 3, 6, 7]
    assert chunk.rewards[:3].tolist() == [1 + 2 + 3, 4 + 5 + 6, 7]
    assert (report.episodes[0].score, task.step_seconds) == (28, pytest.approx(0.3))
    assert task.camera().frames_per_second == pytest.approx(10 / 3)


@pytest.mark.parametrize("way", ["info", "method", "observation"])
@pytest.mark.parametrize("repeat", [1, 2])
def test_random_play_keeps_to_the_mask_and_is_even_within_it(way, repeat):
    task = task_of("Tempting", kwargs={"way": way}, action_masks=True, action_repeat=repeat)
    report, chunk, _ = Actor(task, ActorSettings(longest_repeat=3), None, 0).collect(Assignment(3000))
    actions, free = chunk.actions[chunk.step_rows], chunk.frames["legal actions"][chunk.step_rows, 2]
    assert not report.failures
    assert np.bincount(actions[free]) / free.sum() == pytest.approx([1 / 3] * 3, abs=0.07)
    assert np.bincount(actions[~free]) / (~free).sum() == pytest.approx([0.5, 0.5], abs=0.07)


def test_a_limit_on_copies_leaves_the_camera_none_of_its_own():
    plain = EnvSettings("Pendulum-v1")
    assert not Task(plain).camera().costly_poses
    assert Task(dataclasses.replace(plain, instances=1)).camera().costly_poses
