"""Optimisers without `torch.optim.Optimizer`, whose bookkeeping costs more than a small network's whole step."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim.adam import adam


class Optimiser:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = trainable(parameters)
        self._latest: list[Tensor] = []
        self._clipped_by: Tensor | float = 1.0

    def gradient_norm(self) -> Tensor:
        """The length of the latest gradient, before any clipping."""
        return get_total_norm(self._latest) * self._clipped_by

    def _gradients(self, loss: Tensor) -> list[Tensor]:
        """They are laid out like their parameters, because the fused kernel walks memory and ignores strides."""
        self._latest = [
            gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
            for gradient, parameter in zip(gradients_of(loss, self.parameters), self.parameters, strict=True)
        ]
        return self._latest


class Adam(Optimiser):
    """torch's fused Adam kernel. A gradient longer than `max_gradient_norm` is shortened to that."""

    def __init__(
        self, parameters: Iterable[Tensor], epsilon: float = 1e-8, max_gradient_norm: float | None = None
    ) -> None:
        super().__init__(parameters)
        self._epsilon, self._max_gradient_norm = epsilon, max_gradient_norm
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    def state_dict(self) -> dict[str, Tensor]:
        return _numbered(mean=self._means, square=self._squares, step=self._steps)

    @torch.no_grad()
    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        gradients = self._gradients(loss)
        excess = None
        if self._max_gradient_norm:
            # The kernel divides the gradients by this in place.
            excess = self._clipped_by = (get_total_norm(gradients) / self._max_gradient_norm).clamp(min=1)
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


class CentredRMSProp(Optimiser):
    """Graves 2013, as in Mnih et al. 2015. Unlike torch's RMSprop, it has epsilon under the square root."""

    DECAY = 0.95

    def __init__(self, parameters: Iterable[Tensor], epsilon: float) -> None:
        super().__init__(parameters)
        self._drift = self.parameters[0].new_tensor(epsilon * (1 - self.DECAY))
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        # The mean square with epsilon already added, which saves a pass over the parameters.
        self._squares = [torch.full_like(parameter, epsilon) for parameter in self.parameters]

    def state_dict(self) -> dict[str, Tensor]:
        return _numbered(mean=self._means, square=self._squares)

    @torch.no_grad()
    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        gradients = self._gradients(loss)
        for parameter, gradient, mean, square in zip(
            self.parameters, gradients, self._means, self._squares, strict=True
        ):
            mean.lerp_(gradient, 1 - self.DECAY)
            torch.add(self._drift, square, alpha=self.DECAY, out=square)
            square.addcmul_(gradient, gradient, value=1 - self.DECAY)
            inverse_std = torch.addcmul(square, mean, mean, value=-1).rsqrt_()
            parameter.addcmul_(gradient, inverse_std, value=-learning_rate)


def _numbered(**lists: list[Tensor]) -> dict[str, Tensor]:
    return {f"{name}.{index}": tensor for name, tensors in lists.items() for index, tensor in enumerate(tensors)}


def trainable(parameters: Iterable[Tensor]) -> list[Tensor]:
    return [parameter for parameter in parameters if parameter.requires_grad]


def gradients_of(
    outputs: Tensor, parameters: Sequence[Tensor], weights: Tensor | None = None, **options: Any
) -> Sequence[Tensor]:
    """A user's encoder may hold parameters that it never uses."""
    return torch.autograd.grad(outputs, parameters, weights, materialize_grads=True, **options)
