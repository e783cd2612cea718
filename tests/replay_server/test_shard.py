import dataclasses
import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import actors.stretches
from actors.actor import Actor, Assignment
from actors.settings import ActorSettings, EnvSettings
from actors.stretches import Stretch
from actors.task import Task
from rayward_core.experience import Errors
from rayward_core.specs import WHOLE, Part, TaskSpec
from replay_server.routing import choose_shard
from replay_server.settings import ReplaySettings
from replay_server.shard import SMALLEST_ERROR, Shard, replay_bytes

GAMMA = 0.5


def pack(runs):
    return actors.stretches.pack(runs, TaskSpec.plain("vector", (1,), actions=2))


def shard(stack=1, **settings):
    return Shard(
        TaskSpec.plain("vector", (1,), 3, stack), ReplaySettings(**settings), stretch_steps=4, gamma=GAMMA, seed=0
    )


def stretch(numbers, discounts, stack=1):
    """Every frame is a number of its own, and each step's action and reward follow from its frame."""
    frames = [np.array([next(numbers)], np.float32) for _ in range(stack + len(discounts))]
    seen = [int(frame[0]) for frame in frames[stack - 1 : -1]]
    return Stretch(frames, [number % 3 for number in seen], [float(number) for number in seen], list(discounts))


def naive_transitions(run, stack, n_step):
    """By observation: the action, return, discount and next observation, worked out one step at a time."""
    numbers = [frame.item() for frame in run.frames]
    for start, action in enumerate(run.actions):
        total, discount, end = 0.0, 1.0, min(start + n_step, len(run.actions))
        for step in range(start, end):
            total += discount * run.rewards[step]
            discount *= GAMMA * run.discounts[step]
        yield tuple(numbers[start : start + stack]), (action, total, discount, tuple(numbers[end : end + stack]))


stretches = st.lists(st.sampled_from([1.0, 1.0, 1.0, 0.0]), min_size=1, max_size=6)


@given(
    chunks=st.lists(st.lists(stretches, min_size=1, max_size=3), min_size=1, max_size=15),
    capacity=st.integers(1, 60),
    stack=st.sampled_from([1, 4]),
    n_step=st.integers(1, 5),
)
def test_it_samples_exactly_the_newest_transitions_of_a_naive_twin(chunks, capacity, stack, n_step):
    replay, numbers, twin = shard(stack, capacity=capacity, n_step=n_step), itertools.count(), []
    for chunk in chunks:
        runs = [stretch(numbers, discounts, stack) for discounts in chunk]
        added = [transition for run in runs for transition in naive_transitions(run, stack, n_step)]
        twin += added
        held = replay.add(pack(runs)).transitions
        assert len(added) <= held <= max(capacity, len(added))

        batch = replay.sample(1500, mean_priority=1.0)
        outcomes = zip(
            batch.actions, batch.returns, batch.discounts, map(tuple, batch.next_observations[WHOLE]), strict=True
        )
        assert dict(zip(map(tuple, batch.observations[WHOLE]), outcomes, strict=True)) == dict(twin[-held:])


def test_it_holds_nearly_its_capacity():
    replay, numbers = shard(stack=4, capacity=400), itertools.count()
    held = [replay.add(pack([stretch(numbers, [1] * 4, 4)])).transitions for _ in range(350)]
    assert set(held[100:]) == {400}


def test_without_replay_only_the_newest_chunk_is_sampled():
    replay, numbers = shard(enabled=False), itertools.count()
    for steps in (9, 1, 1):
        replay.add(pack([stretch(numbers, [1] * steps)]))
    assert set(replay.sample(50, 1.0).observations[WHOLE].flat) == {12}


def test_it_copies_what_arrives():
    replay, chunk = shard(), pack([stretch(itertools.count(7), [1])])
    replay.add(chunk)
    chunk.frames[:] = -1
    assert replay.sample(1, 1.0).observations[WHOLE].item() == 7


def prioritise(replay, priority_of):
    batch = replay.sample(2000, 1.0)
    return replay.reprioritise(Errors(batch.keys, priority_of(batch.observations[WHOLE][:, 0]) - SMALLEST_ERROR))


@pytest.mark.parametrize("exponent", [0.0, 1.0])
def test_unequal_shards_sample_and_weigh_as_one_replay(exponent):
    numbers, rng = itertools.count(1), np.random.default_rng(0)
    shards = [shard(priority_exponent=exponent, importance_exponent=1.0) for _ in range(3)]
    reports = [replay.report() for replay in shards]
    for index, steps in enumerate((2, 8)):
        shards[index].add(pack([stretch(numbers, [1] * steps)]))
        reports[index] = prioritise(shards[index], lambda seen: seen)
    draws = [choose_shard(reports, rng) for _ in range(2000)]
    batches = [shards[index].sample(20, mean_priority) for index, mean_priority in draws]
    seen = np.concatenate([batch.observations[WHOLE][:, 0] for batch in batches])
    weights = np.concatenate([batch.weights for batch in batches])

    stored = np.array([1, 2, *range(4, 12)])
    chances = stored**exponent / (stored**exponent).sum()
    assert [np.mean(seen == number) for number in stored] == pytest.approx(chances, rel=0.25)
    assert [weights[seen == number][0] for number in stored] == pytest.approx(1 / (10 * chances), rel=1e-4)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_priorities_that_are_not_finite_are_ignored(poison):
    replay = shard(priority_exponent=1.0)
    replay.add(pack([stretch(itertools.count(), [1, 1])]))
    assert prioritise(replay, lambda seen: np.where(seen == 0, poison, 3.0)).priority_mass == pytest.approx(1 + 3)


def test_a_late_priority_does_not_land_on_the_transition_that_took_its_row():
    replay, numbers = shard(capacity=4, priority_exponent=1.0), itertools.count()
    replay.add(pack([stretch(numbers, [1] * 4)]))
    keys = replay.sample(100, 1.0).keys
    replay.add(pack([stretch(numbers, [1] * 4)]))
    assert replay.reprioritise(Errors(keys, np.full(100, 50.0))).priority_mass == 4


def test_stale_rewards_are_replaced_longest_ago_first():
    replay, numbers = shard(n_step=1), itertools.count()
    for version in (2, 1, 3):
        replay.add(dataclasses.replace(pack([stretch(numbers, [1])]), reward_version=version))
    (key, chunk), *others = replay.stale(3, most_bytes=1).items()
    assert (chunk.reward_version, others) == (1, [])
    assert replay.rescore(3, {key: np.full(2, -9.0)}).oldest_reward_version == 2
    batch = replay.sample(100, 1.0)
    assert dict(zip(batch.observations[WHOLE].flat, batch.returns, strict=True)) == {0: 0, 2: -9, 4: 4}


@pytest.mark.parametrize("game", ["Enduro", "YarsRevenge"])
def test_a_nature_transition_takes_at_most_1500_bytes_and_memory_is_flat_once_full(game):
    task, settings = Task(EnvSettings(id=f"ALE/{game}-v5", frame_size=(84, 84))), ReplaySettings(capacity=4096)
    chunk = Actor(task, ActorSettings(envs=1), None, seed=0).collect(Assignment(128))[1]
    tracemalloc.start()
    replay, used = Shard(task.spec, settings, 128, 0.99, 0), []
    for _ in range(4):
        held = [replay.add(chunk).transitions for _ in range(50)][-1]
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held == 4096
    assert used[-1] / held <= 1500
    assert used[-1] == pytest.approx(used[0], rel=0.01)
    assert used[-1] <= replay_bytes(task.spec, settings, 128, task.family.compressed_share)


@given(
    chunks=st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=3), min_size=1, max_size=15),
    capacity=st.integers(1, 60),
    stack=st.sampled_from([1, 4]),
)
def test_compressed_pictures_come_back_as_plain_frames_do(chunks, capacity, stack):
    joints, rng = Part("joints", "vector", (2,)), np.random.default_rng(0)
    specs = [TaskSpec((Part("camera", kind, (1, 3, 2)), joints), 2, stack) for kind in ("image", "mask")]
    compressed, plain = shards = [Shard(spec, ReplaySettings(capacity=capacity), 4, GAMMA, seed=0) for spec in specs]
    for lengths in chunks:
        frames = specs[0].blank_frames(sum(lengths) + stack * len(lengths))
        frames["camera"], frames["joints"] = rng.integers(2, size=frames["camera"].shape), rng.random((len(frames), 2))
        chunk = pack([stretch(itertools.count(), [1] * steps, stack) for steps in lengths])
        for replay in shards:
            replay.add(dataclasses.replace(chunk, frames=frames))
        np.testing.assert_equal(vars(compressed.sample(30, 1.0)), vars(plain.sample(30, 1.0)))
    np.testing.assert_equal(compressed.get_state(0, 10**6), plain.get_state(0, 10**6))


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(1, 400))
def test_a_shard_restored_in_parts_holds_the_same_transitions_and_priorities(lengths, most_bytes):
    numbers, (original, restored) = itertools.count(), (shard(capacity=20, priority_exponent=1) for _ in range(2))
    for steps in lengths:
        original.add(pack([stretch(numbers, [1] * steps)]))
    keys = np.unique(original.sample(5, 1.0).keys)
    original.reprioritise(Errors(keys, keys + 2.0))
    part, key = original.get_state(0, most_bytes)
    while part:
        restored.add_state(part)
        part, key = original.get_state(key, most_bytes)
    assert restored.report().priority_mass == pytest.approx(original.report().priority_mass)
    np.testing.assert_equal(restored.get_state(0, 10**6)[0], original.get_state(0, 10**6)[0])


@pytest.mark.parametrize("stack", [1, 4])
def test_it_holds_its_capacity_when_episodes_become_short(stack):
    replay, numbers, held = shard(stack, capacity=400), itertools.count(), []
    for steps in [4] * 130 + [1] * 300:
        held.append(replay.add(pack([stretch(numbers, [1] * steps, stack) for _ in range(8 // steps)])).transitions)
    assert min(held[-150:]) >= 380
    assert replay.report().priority_mass == held[-1]
