import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from actors.actor import Actor, Assignment
from actors.exploration import LADDER, Explorer, scheduled_epsilon
from actors.recording import Recording
from actors.settings import ActorSettings
from actors.spaces.actions import actions_of
from rayward_core.errors import BadInputError
from rayward_core.preferences import Needs
from reward_model.predictor import RewardPredictor
from reward_model.settings import RewardModelSettings
from tests.support import samples


def collect(task, steps, envs=1, **collaborators):
    return Actor(task, ActorSettings(envs=envs), None, seed=0, **collaborators).collect(Assignment(steps, segments=99))


def test_each_step_leads_to_its_own_episodes_next_frame_and_only_termination_cuts_the_bootstrap():
    report, chunk, _ = collect(samples.task("Counting"), 16)
    rows = chunk.step_rows
    assert chunk.frames[rows].tolist() == [[step // 7, step % 7] for step in range(16)]
    assert (chunk.frames[rows + 1] - chunk.frames[rows]).tolist() == [[0, 1]] * 16
    assert chunk.discounts[rows].tolist() == [1] * 6 + [0] + [1] * 9
    assert [(episode.score, episode.steps) for episode in report.episodes] == [(28, 7)] * 2


def test_no_step_is_lost_or_repeated_between_chunks():
    actor = Actor(samples.task("Counting", kwargs={"length": 99}), ActorSettings(envs=2), None, seed=0)
    chunks = [actor.collect(Assignment(steps))[1] for steps in (5, 1, 4)]
    assert [len(chunk.step_rows) for chunk in chunks] == [5, 1, 4]
    steps = np.concatenate([chunk.frames[chunk.step_rows, 1] for chunk in chunks])
    assert sorted(steps) == sorted([*range(6), *range(4)])


def test_hidden_endings_reach_the_teacher_as_a_penalty_and_the_agent_not_at_all():
    task = samples.task("Counting", ending="hidden", end_penalty=100.0, clip_rewards=True)
    report, chunk, (candidate,) = collect(task, 10, recording=Recording(10, Needs(true_rewards=True)))
    assert chunk.ahead.tolist() == list(range(10, -1, -1))
    assert chunk.discounts[:10].all()
    assert chunk.frames[6:8].tolist() == [[0, 6], [1, 0]]
    assert candidate.true_rewards.tolist() == [1] * 6 + [-99] + [1] * 3
    assert not candidate.segment.terminated
    assert report.episodes[0].score == 28


@pytest.mark.parametrize(
    ("segment_steps", "expected"),
    [(3, [(3, False), (3, False), (2, True), (3, False), (3, False), (3, False)]), (10, [(7, True), (7, False)])],
)
def test_segments_end_with_their_episode_and_a_time_limit_leaves_no_stub(segment_steps, expected):
    _, _, candidates = collect(samples.task("Counting"), 14, recording=Recording(segment_steps))
    assert [(len(c.segment), c.segment.terminated) for c in candidates] == expected
    assert all(c.segment.frames.base is None for c in candidates), "a view would pin the whole episode"


def test_a_teacher_function_sees_the_steps_as_the_environment_gave_them():
    _, _, (_, second) = collect(
        samples.task("Counting"), 6, recording=Recording(3, Needs(true_rewards=True, playback=True))
    )
    assert second.playback.observations.tolist() == [[0, 3], [0, 4], [0, 5]]
    assert second.playback.infos == [{"step": 4}, {"step": 5}, {"step": 6}]
    assert second.playback.actions.tolist() == (second.segment.actions + 5).tolist()


@pytest.mark.parametrize("name", ["Counting", "Matching"])
def test_the_true_reward_stays_out_of_a_preference_runs_chunks(name):
    task = samples.task(name)
    _, chunk, _ = collect(task, 20, scorer=RewardPredictor(task.spec, RewardModelSettings()))
    assert not chunk.rewards.any()


@pytest.mark.parametrize(
    ("name", "cause"), [("Matching", "reward of NaN"), ("nan_observations", "observation with NaN")]
)
def test_a_nan_that_would_be_trained_on_is_refused(name, cause):
    with pytest.raises(BadInputError, match=cause):
        collect(samples.task(name), 5)


def explored(settings, global_step):
    explorer = Explorer(settings, actions_of(Discrete(4)), np.random.default_rng(0))
    explorer.plan(2000, global_step, has_policy=True)
    return np.array([explorer.act(settings.envs, lambda envs, _: np.full(len(envs), -1)) for _ in range(2000)])


def test_epsilon_follows_the_global_step_even_in_a_new_actor():
    settings = ActorSettings(final_epsilon=0.1, epsilon_steps=1000)
    assert [scheduled_epsilon(settings, step) for step in (0, 500, 9999)] == pytest.approx([1, 0.55, 0.1])
    assert (explored(settings, 500) >= 0).mean() == pytest.approx(0.55, abs=0.02)


def test_the_ladder_is_ape_xs():
    assert LADDER[[0, 1, -1]] == pytest.approx([0.4, 0.4**2, 0.4**8])
    shares = (explored(ActorSettings(exploration="ladder", envs=40), 0) >= 0).mean(0)
    assert abs(shares[:, None] - LADDER).min(1).max() < 0.03
    assert shares.max() > 0.3 > 0.01 > shares.min()


def test_random_actions_can_be_held():
    held, fresh = (explored(ActorSettings(longest_repeat=longest), 0) for longest in (100, 1))
    assert (np.diff(fresh, axis=0) == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert (np.diff(held, axis=0) == 0).mean() > 0.6


def test_persistent_noise_keeps_its_size():
    settings = ActorSettings(envs=50, exploration="policy", noise_persistence=0.8)
    explorer = Explorer(settings, actions_of(Box(-1, 1, (2,))), np.random.default_rng(0))
    explorer.plan(300, 0, has_policy=True)
    noise = np.array([explorer.act(50, lambda _, noise: noise) for _ in range(300)])[20:]
    assert (noise.std(), (noise[1:] * noise[:-1]).mean()) == pytest.approx((1, 0.8), abs=0.05)
