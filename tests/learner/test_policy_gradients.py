import numpy as np
import pytest
import torch
from torch import tensor
from torch.func import functional_call
from torch.nn.utils import parameters_to_vector

from actors.stretches import Stretch, pack
from learner.acting import NetworkPolicy
from learner.algorithms.a2c import A2C
from learner.algorithms.dqn import DQN
from learner.algorithms.ppo import PPO
from learner.algorithms.sac import SAC
from learner.algorithms.table import ALGORITHMS
from learner.algorithms.trpo import SHRINKAGE, TRPO
from learner.distributions import SquashedGaussian
from learner.losses import clipped_surrogate
from learner.settings import LearnerSettings
from rayward_core.experience import Batch
from rayward_core.specs import WHOLE, TaskSpec


def reference_distribution(outputs, continuous):
    if not continuous:
        return torch.distributions.Categorical(logits=outputs)
    means, logs = outputs.chunk(2, 1)
    return torch.distributions.Independent(torch.distributions.Normal(means, logs.exp()), 1)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("max_kl", [0.01, 0.5])
def test_trpo_steps_along_the_exact_natural_gradient_and_keeps_its_kl_bound(continuous, max_kl):
    settings = LearnerSettings(
        hidden=(4,), activation="tanh", layer_norm=False, conjugate_steps=100, entropy_bonus=0.1, max_kl=max_kl
    )
    learner = TRPO(TaskSpec.plain("vector", (2,), actions=3, continuous=continuous), settings, seed=0)
    policy, observations, advantages = learner.policy, {WHOLE: torch.randn(200, 2)}, torch.randn(200)
    start, shapes = parameters_to_vector(policy.parameters()).detach(), dict(policy.named_parameters())

    def at(point):
        parts = point.split([parameter.numel() for parameter in shapes.values()])
        parameters = {name: part.view(shapes[name].shape) for name, part in zip(shapes, parts, strict=True)}
        return reference_distribution(functional_call(policy, parameters, observations), continuous)

    old = at(start)
    actions = old.sample()

    def surrogate(point):
        new = at(point)
        return ((new.log_prob(actions) - old.log_prob(actions)).exp() * advantages + 0.1 * new.entropy()).mean()

    def kl(point):
        return torch.distributions.kl_divergence(old, at(point)).mean()

    gradient = torch.autograd.functional.jacobian(surrogate, start)
    fisher = torch.autograd.functional.hessian(kl, start) + settings.damping * torch.eye(len(start))
    natural = torch.linalg.solve(fisher, gradient)
    full_step = natural * (2 * max_kl / (natural @ gradient)).sqrt()
    steps = (SHRINKAGE**backtracks * full_step for backtracks in range(10))
    expected = next(step for step in steps if kl(start + step) <= max_kl and surrogate(start + step) > surrogate(start))

    learner.step(policy.inputs(observations), actions, advantages)
    end = parameters_to_vector(policy.parameters()).detach()
    torch.testing.assert_close(end - start, expected, atol=1e-4, rtol=1e-2)
    assert 0 < kl(end) <= max_kl


def test_gae_bootstraps_after_a_time_limit_and_not_after_termination():
    spec = TaskSpec.plain("vector", (1,), actions=2)
    learner = TRPO(spec, LearnerSettings(gamma=0.9, gae_lambda=0.5, standardise=False), seed=0)
    learner.policy.inputs.forward = lambda observations: observations
    learner._values = lambda inputs: inputs[WHOLE][:, 0]
    found = []
    learner.step = lambda inputs, actions, advantages: found.extend(advantages.tolist())

    def stretch(values, rewards, discounts):
        return Stretch([np.float32([value]) for value in values], [0] * len(rewards), rewards, discounts)

    learner.learn(2e-3, pack([stretch([1, 2, 10], [1, 3], [1, 1])], spec), pack([stretch([4, 777], [5], [0])], spec))
    assert found == pytest.approx([(1 + 0.9 * 2 - 1) + 0.45 * 10, 3 + 0.9 * 10 - 2, 5 - 4])


def test_the_squashed_log_probability_is_the_change_of_variables_and_stays_finite_at_the_bounds():
    outputs, noise = tensor([[0.3, -1.0, -0.5, 0.2], [40.0, 0.0, 0.0, 0.0]]), tensor([[0.7, -0.1], [0.0, 0.0]])
    actions, log_probs = SquashedGaussian().draw(outputs, noise)
    plain = reference_distribution(outputs[:1], continuous=True).log_prob(actions[:1].atanh())
    assert log_probs[0].item() == pytest.approx((plain - (1 - actions[0] ** 2).log().sum()).item(), abs=1e-5)
    assert log_probs.isfinite().all()


def test_ppo_gains_nothing_past_its_clip_and_is_charged_in_full_for_a_move_the_wrong_way():
    ratios, advantages = tensor([1.1, 1.5, 0.5, 1.5, 0.5]), tensor([2.0, 2, 2, -2, -2])
    assert clipped_surrogate(ratios, advantages, 0.2).tolist() == pytest.approx([2.2, 2.4, 1, -3, -1.6])


def lesson(learner, spec, rng):
    frames = (100 + rng.normal(size=(65, 3))).astype(np.float32)
    actions = rng.uniform(-1, 1, (64, 2)) if spec.continuous else rng.integers(2, size=64)
    if isinstance(learner, A2C | PPO | TRPO):
        learner.learn(2e-3, pack([Stretch(list(frames), list(actions), list(frames[1:, 0]), [1] * 64)], spec))
        learner.catch_up()
    else:
        ones = np.ones(64, np.float32)
        learner.learn(
            Batch(
                {WHOLE: frames[:-1]}, actions.astype(spec.action_dtype), ones, ones / 2, {WHOLE: frames[1:]}, ones, ones
            ),
            2e-3,
        )


@pytest.mark.parametrize("algorithm", [DQN, SAC, A2C, PPO, TRPO])
def test_a_learner_restored_from_its_state_goes_on_exactly_and_its_policy_carries_the_normalisation(algorithm):
    spec = TaskSpec.plain("vector", (3,), actions=2, continuous=algorithm is not DQN)
    settings = LearnerSettings(
        batch_size=16, target_period=3, follow_inputs=True, unit_weights=True, scale_rewards=True
    )
    original, restored = algorithm(spec, settings, seed=0), algorithm(spec, settings, seed=1)
    lesson(original, spec, np.random.default_rng(0))
    restored.set_state(original.get_state())
    for learner in (original, restored):
        torch.manual_seed(0)
        lesson(learner, spec, np.random.default_rng(1))
    np.testing.assert_equal(restored.get_state(), original.get_state())
    policy = NetworkPolicy(spec, settings, ALGORITHMS[algorithm.__name__.lower()])
    policy.load(restored.weights())
    assert policy.network.inputs.parts[0].centre.tolist() == pytest.approx([100] * 3, abs=0.5)
