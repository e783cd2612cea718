"""Optimisers without `torch.optim.Optimizer`, whose bookkeeping costs more than a small network's whole step."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim.adam import adam


class Adam:
    """torch's fused Adam kernel. A gradient longer than `most_norm` is shortened to that."""

    def __init__(self, parameters: Iterable[Tensor], epsilon: float = 1e-8, most_norm: float | None = None) -> None:
        self.parameters = list(parameters)
        self._epsilon, self._most_norm = epsilon, most_norm
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    def state_dict(self) -> dict[str, Tensor]:
        return _numbered(mean=self._means, square=self._squares, step=self._steps)

    @torch.no_grad()
    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        gradients = _gradients(loss, self.parameters)
        excess = (get_total_norm(gradients) / self._most_norm).clamp(min=1) if self._most_norm else None
        adam(
            self.parameters,
            gradients,
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            grad_scale=excess,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=0.0,
            eps=self._epsilon,
            maximize=False,
        )


class CentredRMSProp:
    """Graves 2013, as in Mnih et al. 2015. Unlike torch's RMSprop, it has epsilon under the square root."""

    DECAY = 0.95

    def __init__(self, parameters: Iterable[Tensor], epsilon: float) -> None:
        self.parameters = list(parameters)
        self._drift = self.parameters[0].new_tensor(epsilon * (1 - self.DECAY))
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        # The mean square with epsilon already added, which saves a pass over the parameters.
        self._squares = [torch.full_like(parameter, epsilon) for parameter in self.parameters]

    def state_dict(self) -> dict[str, Tensor]:
        return _numbered(mean=self._means, square=self._squares)

    @torch.no_grad()
    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        gradients = _gradients(loss, self.parameters)
        for parameter, gradient, mean, square in zip(
            self.parameters, gradients, self._means, self._squares, strict=True
        ):
            mean.lerp_(gradient, 1 - self.DECAY)
            torch.add(self._drift, square, alpha=self.DECAY, out=square)
            square.addcmul_(gradient, gradient, value=1 - self.DECAY)
            inverse_spread = torch.addcmul(square, mean, mean, value=-1).rsqrt_()
            parameter.addcmul_(gradient, inverse_spread, value=-learning_rate)


def _numbered(**lists: list[Tensor]) -> dict[str, Tensor]:
    return {f"{name}.{index}": tensor for name, tensors in lists.items() for index, tensor in enumerate(tensors)}


def _gradients(loss: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """Laid out like their parameters, because the fused kernel walks memory and ignores strides."""
    return [
        gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
        for gradient, parameter in zip(torch.autograd.grad(loss, parameters), parameters, strict=True)
    ]
