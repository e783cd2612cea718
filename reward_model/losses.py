"""The Bradley-Terry model of a teacher (Christiano et al. 2017, section 2.2.3)."""

from torch import Tensor
from torch.nn import functional


def preference(returns: Tensor, random_answers: float) -> Tensor:
    """The probability that the second segment is preferred, from undiscounted returns [..., 2]."""
    return (1 - random_answers) * (returns[..., 1] - returns[..., 0]).sigmoid() + random_answers / 2


def preference_loss(returns: Tensor, second_preferred: Tensor, random_answers: float) -> Tensor:
    """Each label's cross-entropy. A tie has the target 0.5."""
    return functional.binary_cross_entropy(preference(returns, random_answers), second_preferred, reduction="none")
