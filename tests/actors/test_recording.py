import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.actor import Actor, Assignment
from actors.recording import Recording
from actors.settings import ActorSettings
from rayward_core.preferences import Needs
from tests.support import samples


def recorded(length, segment_steps, wanted, chunks, stack=1):
    task = samples.task("Counting", kwargs={"length": length}, frame_stack=stack)
    recording = Recording(segment_steps, Needs(true_rewards=True, playback=True))
    actor = Actor(task, ActorSettings(envs=2), None, seed=0, recording=recording)
    return [c for _ in range(chunks) for c in actor.collect(Assignment(4 * length, segments=wanted))[2]]


def test_the_end_of_an_episode_is_shown_in_a_segment_of_full_length():
    cut_off = [c for c in recorded(50, 30, wanted=999, chunks=1) if c.segment.frames[0, 0] == 1]
    assert {(c.true_rewards[0], c.true_rewards[-1]) for c in cut_off} == {(1, 30), (21, 50)}


@given(st.integers(1, 12), st.integers(1, 8), st.sampled_from([1, 999]), st.sampled_from([1, 3]))
def test_every_step_is_shown_at_some_time_with_its_own_frames_rewards_and_infos(length, segment_steps, wanted, stack):
    shown = set()
    for candidate in recorded(length, segment_steps, wanted, chunks=2 if wanted > 1 else 150, stack=stack):
        (episodes, ages), steps = candidate.segment.frames[stack:].T, candidate.true_rewards.tolist()
        assert ages.tolist() == steps == [info["step"] for info in candidate.playback.infos]
        assert candidate.playback.observations.tolist() == candidate.segment.frames[stack - 1 : -1].tolist()
        assert candidate.segment.terminated or len(steps) == min(segment_steps, length)
        shown |= {(episodes[0] % 2, step) for step in steps}
    assert shown == {(ending, step + 1) for ending in (0, 1) for step in range(length)}


@pytest.mark.parametrize("needs", [Needs(), Needs(playback=True)])
def test_the_true_reward_is_recorded_only_for_a_teacher_who_needs_it(needs):
    actor = Actor(samples.task("Counting"), ActorSettings(envs=1), None, seed=0, recording=Recording(3, needs))
    (candidate,) = actor.collect(Assignment(3, segments=1))[2]
    assert (np.size(candidate.true_rewards), candidate.playback is not None) == (0, needs.playback)
