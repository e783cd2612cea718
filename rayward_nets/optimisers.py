"""Optimisers without `torch.optim.Optimizer`, whose bookkeeping costs more than a small network's whole step."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

Rate = float | Tensor
"""A step that is captured in a CUDA graph reads its learning rate from the device."""


class Optimiser(ABC):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = trainable(parameters)
        self._latest: list[Tensor] = []
        self._clipped_by: Tensor | float = 1.0

    @property
    @abstractmethod
    def state(self) -> dict[str, list[Tensor]]:
        """Each list has a tensor for each parameter."""

    def state_dict(self) -> dict[str, Tensor]:
        return Joint([self]).state_dict()

    def minimise(self, loss: Tensor, learning_rate: Rate) -> None:
        self.differentiate(loss)
        self.step(learning_rate)

    def differentiate(self, loss: Tensor) -> None:
        """Gradients are laid out like their parameters, because the fused kernel walks memory and ignores strides."""
        self._latest = [
            gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
            for gradient, parameter in zip(gradients_of(loss, self.parameters), self.parameters, strict=True)
        ]

    @abstractmethod
    def step(self, learning_rate: Rate) -> None:
        """Moves the parameters against the latest gradient."""

    def gradient_norm(self) -> Tensor:
        """The length of the latest gradient, before any clipping."""
        return _length(self._latest) * self._clipped_by


class Adam(Optimiser):
    """torch's fused Adam kernel. A gradient longer than `max_gradient_norm` is shortened to that."""

    def __init__(
        self, parameters: Iterable[Tensor], epsilon: float = 1e-8, max_gradient_norm: float | None = None
    ) -> None:
        super().__init__(parameters)
        self._epsilon, self._max_gradient_norm = epsilon, max_gradient_norm
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        # The kernel reads a count of steps for each parameter, and one serves for all.
        self._steps = [torch.zeros((), device=self.parameters[0].device)] * len(self.parameters)

    @property
    def state(self) -> dict[str, list[Tensor]]:
        return {"mean": self._means, "square": self._squares, "step": self._steps}

    def step(self, learning_rate: Rate) -> None:
        excess = None
        if self._max_gradient_norm:
            # The kernel divides the gradients by this in place.
            excess = self._clipped_by = _length(self._latest).div_(self._max_gradient_norm).clamp_(min=1)
        self._steps[0].add_(1)
        with torch.no_grad():
            torch._fused_adam_(
                self.parameters,
                self._latest,
                self._means,
                self._squares,
                [],
                self._steps,
                lr=learning_rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                eps=self._epsilon,
                amsgrad=False,
                maximize=False,
                grad_scale=excess,
            )


class CentredRMSProp(Optimiser):
    """Graves 2013, as in Mnih et al. 2015. Unlike torch's RMSprop, it has epsilon under the square root."""

    DECAY = 0.95

    def __init__(self, parameters: Iterable[Tensor], epsilon: float) -> None:
        super().__init__(parameters)
        self._epsilon = self.parameters[0].new_tensor(epsilon)
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        # The mean square with epsilon already added, which saves a pass over the parameters.
        self._squares = [torch.full_like(parameter, epsilon) for parameter in self.parameters]

    @property
    def state(self) -> dict[str, list[Tensor]]:
        return {"mean": self._means, "square": self._squares}

    @torch.no_grad()
    def step(self, learning_rate: Rate) -> None:
        for parameter, gradient, mean, square in zip(self.parameters, self._latest, *self.state.values(), strict=True):
            mean.lerp_(gradient, 1 - self.DECAY)
            square.lerp_(scratch := torch.addcmul(self._epsilon, gradient, gradient), 1 - self.DECAY)
            inverse_std = torch.addcmul(square, mean, mean, value=-1, out=scratch).rsqrt_()
            if isinstance(learning_rate, Tensor):
                parameter.addcmul_(gradient, inverse_std.mul_(learning_rate), value=-1)
            else:
                parameter.addcmul_(gradient, inverse_std, value=-learning_rate)


class Joint(NamedTuple):
    """It names the state of optimisers of one kind as if one of them had all their parameters."""

    optimisers: Sequence[Optimiser]

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}": tensor
            for name in self.optimisers[0].state
            for index, tensor in enumerate(tensor for one in self.optimisers for tensor in one.state[name])
        }


def _length(tensors: list[Tensor]) -> Tensor:
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(tensors)))


def trainable(parameters: Iterable[Tensor]) -> list[Tensor]:
    return [parameter for parameter in parameters if parameter.requires_grad]


def gradients_of(
    outputs: Tensor, parameters: Sequence[Tensor], weights: Tensor | None = None, **options: Any
) -> Sequence[Tensor]:
    """A user's encoder may hold parameters that it never uses."""
    return torch.autograd.grad(outputs, parameters, weights, materialize_grads=True, **options)
