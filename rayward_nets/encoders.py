"""From an observation's named inputs to one row of features, for policies, critics and rewards alike."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from rayward_core.errors import BadInputError
from rayward_core.user_code import blaming, load_function
from rayward_nets.inputs import Tensors
from rayward_nets.layers import PictureStack

Shapes = Mapping[str, tuple[int, ...]]
Convolutions = Sequence[tuple[int, int, int]]


class Encoder(nn.Module):
    """Each picture goes through convolutions of its own, and the vectors are joined after them."""

    def __init__(self, shapes: Shapes, stack_for: Callable[[tuple[int, ...]], PictureStack]) -> None:
        super().__init__()
        self._stacks = {name: stack_for(shape) for name, shape in shapes.items() if len(shape) > 1}
        self._vectors = [name for name in shapes if name not in self._stacks]
        self.pictures = nn.ModuleList(self._stacks.values())
        self.features = sum(stack.features for stack in self._stacks.values())
        self.features += sum(shapes[name][0] for name in self._vectors)

    def forward(self, inputs: Tensors) -> Tensor:
        features = [stack(inputs[name]) for name, stack in self._stacks.items()]
        features += [inputs[name] for name in self._vectors]
        return features[0] if len(features) == 1 else torch.cat(features, dim=1)


class OwnEncoder(nn.Module):
    """The user's module. It is made from the inputs' shapes, and computes in fp32."""

    def __init__(self, shapes: Shapes, reference: str) -> None:
        super().__init__()
        self._names = list(shapes)
        with blaming("making the encoder"):
            self.module = load_function(reference)(dict(shapes))
        if not isinstance(self.module, nn.Module):
            raise BadInputError(f"the encoder {reference} gave {type(self.module).__name__}, not a torch.nn.Module")
        with torch.no_grad():
            features = self.eval()({name: torch.zeros(2, *shape) for name, shape in shapes.items()})
        if not (isinstance(features, Tensor) and features.dim() == 2 and len(features) == 2):
            raise BadInputError(f"the encoder {reference} must return one tensor, of the shape [rows, features]")
        self.features = features.shape[1]
        self.train()

    def forward(self, inputs: Tensors) -> Tensor:
        with blaming("the encoder"):
            return self.module({name: inputs[name].float().contiguous() for name in self._names})


def encoder_for(
    shapes: Shapes, own: str, convolutions: Convolutions, stack: Callable[..., PictureStack]
) -> Encoder | OwnEncoder:
    """`own` is a reference to the user's encoder, or empty. `stack` is made from a picture's shape and its layers."""
    return OwnEncoder(shapes, own) if own else Encoder(shapes, lambda shape: stack(shape, convolutions))
