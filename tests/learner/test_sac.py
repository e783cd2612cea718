import numpy as np
import pytest
import torch

from actors.stretches import Stretch, pack
from learner.algorithms.sac import SAC
from learner.imitation import Anchor
from learner.normalisation import USUAL_VALUE, Moments, RunningInputs, ValueScale
from learner.settings import LearnerSettings
from rayward_core.specs import WHOLE, TaskSpec
from rayward_nets.inputs import Inputs
from replay_server.settings import ReplaySettings
from replay_server.shard import Shard

SPEC = TaskSpec.plain("vector", (1,), actions=1, continuous=True)
GAMMA, TEMPERATURE = 0.8, 0.5
REWARDS = np.array([1.0, 0.0, 3.0, -1.0, 2.0])


def chain(n_step, unit):
    """Five steps to the end, whose rewards don't depend on the action."""
    rng, frames = np.random.default_rng(0), list(np.float32(np.arange(6)[:, None]))
    episodes = [
        Stretch(frames, list(rng.uniform(-1, 1, (5, 1))), list(unit * REWARDS), [1] * 4 + [0]) for _ in range(200)
    ]
    replay = Shard(SPEC, ReplaySettings(n_step=n_step), 5, GAMMA, seed=0)
    replay.add(pack(episodes, SPEC))
    return replay


def soft_values(n_step, bonus):
    """An n-step return counts the entropy `bonus` only of the state that it bootstraps from."""
    values = np.zeros(5)
    for state in reversed(range(5)):
        ahead = REWARDS[state : state + n_step]
        values[state] = ahead @ GAMMA ** np.arange(len(ahead))
        if state + n_step < 5:
            values[state] += GAMMA**n_step * (values[state + n_step] + bonus)
    return values


@pytest.mark.parametrize(("n_step", "unit", "critics", "threads"), [(1, 1.0, 2, 2), (3, 1e4, 1, 1), (2, 1e-4, 2, 1)])
def test_sac_reaches_the_known_soft_values_whatever_the_rewards_unit(n_step, unit, critics, threads):
    walking = {"follow_inputs": True, "unit_weights": True, "scale_rewards": True, "target_period": 1}
    settings = LearnerSettings(
        **walking, hidden=(32, 32), batch_size=64, target_mix=0.1, critics=critics, threads=threads
    )
    learner, replay = SAC(SPEC, settings, seed=0), chain(n_step, unit)
    for part in range(100):
        learner.log_temperature.data.fill_(np.log(TEMPERATURE))
        rate = 3e-3 * np.clip((99 - part) / 50, 0.02, 1)
        learner.learn(replay.sample(64 * 8, 1.0), rate)
    with torch.no_grad():
        values = learner.critics(learner.policy.inputs({WHOLE: torch.arange(5.0)[:, None]}), torch.zeros(5, 1))
    # The best policy is uniform, with the entropy log 2, which a squashed Gaussian comes within 0.01 of.
    divisor = learner._value_scale.divisor.item() / unit
    assert divisor * values.mean(0).numpy() == pytest.approx(
        soft_values(n_step, divisor * TEMPERATURE * 0.684), abs=0.1
    )
    assert learner.critics.layers[1].weight.square().sum(1).mean().item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("unit", [1, 1000])
def test_the_policy_stops_pushing_where_effort_costs_what_it_pays_and_the_critics_leave_the_cost_out(unit):
    pushes, frames = np.linspace(-1, 1, 500)[:, None], list(np.zeros((2, 1), np.float32))
    replay = Shard(SPEC, ReplaySettings(n_step=1), 1, 0.0, seed=0)
    replay.add(pack([Stretch(frames, [push], list(unit * push), [0]) for push in pushes], SPEC))
    settings = LearnerSettings(gamma=0.0, batch_size=64, scale_rewards=True, first_temperature=1e-3, effort_cost=1.25)
    learner = SAC(SPEC, settings, seed=0)
    for rate in (3e-3, 1e-3, 1e-4):
        learner.learn(replay.sample(64 * 200, 1.0), rate)
    inputs = learner.policy.inputs({WHOLE: torch.zeros(1, 1)})
    best = learner.policy.distribution.mode(learner.policy.outputs(inputs))
    # The best of a - 1.25 a² is at 0.4.
    assert best.item() == pytest.approx(0.4, abs=0.06)
    assert learner.critics(inputs, best).mean().item() == pytest.approx(USUAL_VALUE * best.item(), abs=0.1)


def test_with_a_second_thread_sac_repeats_itself_and_its_critics_take_the_same_first_step():
    def state_after(updates, threads):
        learner = SAC(SPEC, LearnerSettings(batch_size=64, policy_period=1, threads=threads), seed=0)
        learner.learn(chain(1, 1.0).sample(64 * updates, 1.0), 1e-3)
        return learner.get_state()

    np.testing.assert_equal(state_after(30, threads=2), state_after(30, threads=2))
    alone, helped = state_after(1, threads=1), state_after(1, threads=2)
    np.testing.assert_equal(*({k: v for k, v in one.items() if k.startswith("critics")} for one in (alone, helped)))
    assert helped["policy_optimiser.mean.0"] == pytest.approx(alone["policy_optimiser.mean.0"], abs=0.01)


def test_moments_are_exact_within_their_memory_and_then_follow_the_newest_rows():
    moments, rows = Moments((), memory=100), torch.arange(100.0)
    for part in rows.split(30):
        moments.add(part)
    assert (moments.mean.item(), moments.variance.item()) == pytest.approx((49.5, rows.var(correction=0).item()))
    for _ in range(20):
        moments.add(torch.full((100,), 7.0))
    assert moments.mean.item() == pytest.approx(7, abs=1e-3)


@pytest.mark.parametrize(
    ("returns", "value"), [([2.0] * 100, 200), ([0.0] * 99 + [-5.0], 5), ([0.0] * 100, USUAL_VALUE)]
)
def test_the_value_scale_suits_dense_sparse_and_absent_rewards(returns, value):
    scale = ValueScale()
    scale.follow(torch.tensor(returns), torch.full((100,), 0.99))
    assert scale.divisor.item() * USUAL_VALUE == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize(("power", "size"), [(0, 1), (1, 0.5), (3, 0.125)])
def test_a_feature_that_is_mostly_0_is_shrunk_and_a_dense_one_is_not(power, size):
    inputs = Inputs(TaskSpec.plain("vector", (2,), actions=1), torch.float32)
    rows = torch.tensor([[1.0, 0], [2, 0], [3, 0], [4, 7]])
    RunningInputs(inputs, sparse_power=power).follow({WHOLE: rows}, is_first_look=True)
    assert (rows.std(0, correction=0) * inputs.parts[0].scale).tolist() == pytest.approx([1, size])


def test_an_anchor_brings_back_the_noise_too():
    policy = SAC(SPEC, LearnerSettings(), seed=0).policy
    anchor, seen = Anchor(policy, updates=1000), {WHOLE: torch.linspace(-1, 1, 32).unsqueeze(1)}
    bias = next(parameter for parameter in reversed([*policy.parameters()]) if parameter.numel() == 2)
    bias.detach().view(2)[1] += 1
    for _ in range(200):
        anchor.pull(seen, 0, 3e-3)
    assert (policy(seen) - anchor.guide(seen)).abs().max() < 0.05
