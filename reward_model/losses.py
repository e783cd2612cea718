"""The Bradley-Terry model of a teacher (Christiano et al. 2017, section 2.2.3), or a loss of the user's."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from rayward_core.errors import BadInputError
from rayward_core.user_code import blaming, find_plug_in

OUTLIER_STDS = 2
Loss = Callable[[Tensor, Tensor, float], Tensor]


def preference(returns: Tensor, random_answers: float) -> Tensor:
    """The probability that the second segment is preferred, from undiscounted returns [..., 2]."""
    return with_random_answers((returns[..., 1] - returns[..., 0]).sigmoid(), random_answers)


def with_random_answers(odds: Tensor, share: float) -> Tensor:
    return (1 - share) * odds + share / 2


def bradley_terry(returns: Tensor, second_preferred: Tensor, random_answers: float) -> Tensor:
    """Returns each label's cross-entropy. A tie has the target 0.5."""
    return functional.binary_cross_entropy(preference(returns, random_answers), second_preferred, reduction="none")


def discount_outliers(losses: Tensor, weight: float) -> Tensor:
    """A label whose loss [members, labels] is far above its batch's is probably a mistake (Cheng et al. 2024)."""
    if weight == 1:
        return losses
    plain = losses.detach()
    limit = plain.mean(1, keepdim=True) + OUTLIER_STDS * plain.std(1, correction=0, keepdim=True)
    return losses.where(plain <= limit, weight * losses)


def find_loss(name: str) -> Loss:
    loss = find_plug_in("reward loss", name, {"bradley_terry": bradley_terry})

    def checked(returns: Tensor, second_preferred: Tensor, random_answers: float) -> Tensor:
        with blaming("the reward loss"):
            losses = loss(returns, second_preferred, random_answers)
        if not (isinstance(losses, Tensor) and losses.shape == second_preferred.shape and losses.isfinite().all()):
            raise BadInputError("the reward loss must return a tensor with one finite number for each label")
        return losses

    return checked
