import gymnasium
import numpy as np
import pytest

from actors.actor import Actor, Assignment
from actors.environments.atari import SCORE_BOXES, Atari
from actors.settings import ActorSettings, EnvSettings
from actors.task import Task
from rayward_core.errors import BadInputError


def game(env_id, **settings):
    return Task(EnvSettings(id=env_id, **settings))


def play(env, actions, seed=0):
    env.reset(seed=seed)
    return np.array([env.step(action)[0] for action in actions])


def test_frames_are_those_of_gymnasiums_own_preprocessing():
    ours = game("PongNoFrameskip-v4", frame_size=(84, 84)).make()
    ours.reset(seed=0)
    reference = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("PongNoFrameskip-v4"), noop_max=0)
    reference.reset(seed=0)
    for _ in range(ours._ale.getEpisodeFrameNumber()):
        reference.env.step(0)
    for action in np.random.default_rng(0).integers(6, size=120):
        (frame, reward, *_), (expected, expected_reward, *_) = ours.step(action), reference.step(action)
        assert np.array_equal(frame, expected)
        assert reward == expected_reward


@pytest.mark.parametrize(("env_id", "sticky"), [("PongNoFrameskip-v4", False), ("ALE/Pong-v5", True)])
def test_each_id_keeps_its_own_sticky_actions(env_id, sticky):
    actions = np.random.default_rng(0).integers(6, size=80)
    firm = play(game(env_id, kwargs={"repeat_action_probability": 0.0}).make(), actions)
    env = game(env_id).make()
    assert np.array_equal(play(env, actions), firm) != sticky
    assert np.array_equal(play(env, actions), play(env, actions))


def test_starts_vary_with_the_seed():
    env = game("PongNoFrameskip-v4").make()
    assert len({play(env, [0] * 20, seed)[-1].tobytes() for seed in range(5)}) > 2


def test_a_lost_life_cuts_the_bootstrap_but_the_report_is_the_whole_unclipped_game():
    task = game("ALE/SpaceInvaders-v5", life_loss_ends=True, clip_rewards=True)
    report, chunk, _ = Actor(task, ActorSettings(envs=1), None, seed=0).collect(Assignment(1100))
    first = report.episodes[0]
    rows = chunk.step_rows[: first.steps]
    assert (chunk.discounts[rows] == 0).sum() >= 3
    assert set(chunk.rewards) == {0, 1}
    assert first.score >= 5 * chunk.rewards[rows].sum() > 0


def test_the_score_is_hidden_from_frames_and_clips():
    env = game("PongNoFrameskip-v4", hidden_boxes=SCORE_BOXES["pong"]).make()
    frames = play(env, [0] * 200)
    assert not frames[:, :4].any()
    assert not env.render()[:22].any()
    assert env.render()[22:].any()
    shown = play(game("PongNoFrameskip-v4").make(), [0] * 200)
    assert not np.array_equal(shown[50, :4], shown[-1, :4])


def test_a_box_outside_the_screen_is_refused():
    with pytest.raises(BadInputError, match="210x160"):
        game("ALE/Pong-v5", hidden_boxes=((0, 10, 0, 210),))


def test_every_game_starts_and_gives_frames_and_pictures():
    ids = [name for name in gymnasium.registry if name.startswith("ALE/")]
    screens = set()
    for env_id in ids:
        env = Atari(EnvSettings(id=env_id), gymnasium.registry[env_id]).make(render=True)
        assert play(env, [0, 1]).shape == (2, 42, 40), env_id
        screens.add(env.render().shape)
    assert len(ids) > 100
    assert screens > {(210, 160, 3), (250, 160, 3)}
