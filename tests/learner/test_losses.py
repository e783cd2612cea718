import pytest
import torch
from torch import tensor

from learner.losses import advantages, cautious_value, q_target, soft_target, td_loss


def test_the_worked_target():
    assert q_target(tensor([1.0]), tensor([0.9]), tensor([[3.0, 4.0]])).item() == pytest.approx(4.6)


def test_nothing_is_bootstrapped_after_termination():
    assert q_target(tensor([1.0]), tensor([0.0]), tensor([[300.0, 400.0]])).item() == 1


def test_double_dqn_picks_with_one_network_and_values_with_the_other():
    target = q_target(tensor([1.0]), tensor([0.9]), tensor([[3.0, 4.0]]), choosing_values=tensor([[70.0, 60.0]]))
    assert target.item() == pytest.approx(3.7)


def test_the_max_overestimates_noise_and_the_double_estimate_does_not():
    first, second = torch.rand(2, 100_000, 4, generator=torch.Generator().manual_seed(0)) * 2 - 1
    returns, discounts = torch.zeros(100_000), torch.ones(100_000)
    assert q_target(returns, discounts, first).mean().item() == pytest.approx(0.6, abs=0.01)
    assert q_target(returns, discounts, first, second).mean().item() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(("kind", "gradients"), [("huber", [-1, 0.5 * 3]), ("squared", [-2.6, 0.5 * 3])])
def test_huber_clips_the_error_and_weights_scale_it(kind, gradients):
    predictions = tensor([2.0, 1.0], requires_grad=True)
    td_loss(predictions, tensor([4.6, 0.5]), tensor([1.0, 3.0]), kind).backward()
    assert (2 * predictions.grad).tolist() == pytest.approx(gradients)


@pytest.mark.parametrize(("pessimism", "value"), [(1, 3), (0.4, 3.3), (0, 3.5)])
def test_sacs_target_leans_to_the_lower_critic_and_adds_entropy(pessimism, value):
    critics, log_probs = tensor([[3.0, 50.0], [4.0, 40.0]]), tensor([[-1.0, -2.0], [7.0, 0.0]])
    values = cautious_value(critics, pessimism)
    targets = soft_target(tensor([1.0, 5.0]), tensor([0.9, 0.0]), values, log_probs, tensor([0.5, 0.25]))
    assert targets.tolist() == pytest.approx([1 + 0.9 * (value + 0.5 * 1 + 0.25 * 2), 5])


def test_an_advantage_gathers_later_errors_up_to_the_end_of_its_stretch():
    estimates = advantages(tensor([1.0, 2.0, 4.0, 100.0]), tensor([0.5, 0.5, 0.0, 0.0]))
    assert estimates.tolist() == [1 + 0.5 * (2 + 0.5 * 4), 2 + 0.5 * 4, 4, 100]
