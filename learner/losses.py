"""Targets and losses, as pure functions of tensors."""

import torch
from torch import Tensor
from torch.nn import functional

ILLEGAL = -1e30
"""It is finite, so that a probability or a discount of 0 cancels it."""
LARGEST_SHORTFALL = 1.0


def masked(outputs: Tensor, legal: Tensor | None) -> Tensor:
    """Makes sure that no illegal action is chosen. The mask is for the last of the values or logits."""
    if legal is None:
        return outputs
    return outputs.where(functional.pad(legal, (outputs.shape[1] - legal.shape[1], 0), value=True), ILLEGAL)


def select(values: Tensor, actions: Tensor) -> Tensor:
    """Picks each row's value for its action."""
    return values.gather(1, actions.long().unsqueeze(1)).squeeze(1)


def q_target(returns: Tensor, discounts: Tensor, next_values: Tensor, choosing_values: Tensor | None = None) -> Tensor:
    """Watkins' target; with `choosing_values` to pick the next action, that of van Hasselt et al. 2016."""
    best = next_values.amax(1) if choosing_values is None else select(next_values, choosing_values.argmax(1))
    return torch.addcmul(returns, discounts, best)


def shortfall(values: Tensor, taken: Tensor) -> Tensor:
    """How far the value of each action that was `taken` is below the best one's.

    Advantage learning (Bellemare et al. 2016) takes a share of this off the target. That leaves the best action as it
    is and widens its lead, which the network's errors then less often overturn. The cap is Vieillard et al. 2020's.
    """
    return (values.amax(1) - taken).clamp(max=LARGEST_SHORTFALL)


def cautious_value(values: Tensor, pessimism: float) -> Tensor:
    """Goes that share of the way from the mean of the critics' values [critics, rows] to their lowest."""
    lowest = values.amin(0)
    return lowest if pessimism == 1 else values.mean(0).lerp(lowest, pessimism)


def soft_target(
    returns: Tensor, discounts: Tensor, next_values: Tensor, next_log_probs: Tensor, temperatures: Tensor
) -> Tensor:
    """SAC's target (Haarnoja et al. 2018), from the value of the next action.

    The log-probabilities [rows, kinds] have a temperature for each kind of action.
    """
    return torch.addcmul(returns, discounts, next_values - next_log_probs @ temperatures)


def advantages(errors: Tensor, carries: Tensor) -> Tensor:
    """GAE (Schulman et al. 2016): each step's TD error, plus its `carries` times the advantage of the step after.

    A carry is discount times lambda, and 0 at the last step of a stretch.
    """
    estimates, following = [], 0.0
    for error, carry in zip(reversed(errors.tolist()), reversed(carries.tolist()), strict=True):
        estimates.append(following := error + carry * following)
    return errors.new_tensor(estimates[::-1])


def clipped_surrogate(ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """PPO's objective, which gains nothing once an action's probability has moved by more than `clip_range`."""
    # This is the lesser of the clipped and the unclipped product, with fewer steps to differentiate.
    bounds = 1 + clip_range * advantages.sign()
    return (ratios * advantages).clamp(max=bounds * advantages)


def td_loss(predictions: Tensor, targets: Tensor, weights: Tensor, kind: str) -> Tensor:
    """Half the squared error; `huber` clips its gradient to ±1 (Mnih et al. 2015)."""
    if kind == "huber":
        losses = functional.huber_loss(predictions, targets, reduction="none")
    else:
        losses = 0.5 * (targets - predictions).square()
    return (weights * losses).mean()
