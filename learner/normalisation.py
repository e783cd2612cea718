"""Keeping what a learner sees near unit size, while the agent moves on to new states and larger rewards."""

import torch
from torch import Tensor, nn

from rayward_nets.inputs import Inputs, Tensors

REMEMBERED_ROWS = 160_000
"""What replay gave longer ago than this fades from the statistics."""
LEAST_PRESENCE = 1e-4
USUAL_VALUE = 4.0
USUAL_SHARE = 0.95
LONGEST_HORIZON = 1000


class Moments(nn.Module):
    """The mean and variance of the rows so far (Chan et al. 1979). Beyond `memory` rows, older ones fade."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: tuple[int, ...], memory: float = float("inf")) -> None:
        super().__init__()
        self._memory = memory
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.zeros(shape))

    def assume(self, mean: Tensor, variance: Tensor) -> None:
        self.count.fill_(REMEMBERED_ROWS)
        self.mean.copy_(mean)
        self.variance.copy_(variance)

    def add(self, rows: Tensor) -> None:
        self.count.clamp_(max=self._memory).add_(len(rows))
        share, values = (len(rows) / self.count).float(), rows.float()
        mean = values.mean(0)
        variance = (values - mean).square().mean(0)
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)


class RunningInputs(nn.ModuleList):
    """It keeps a network's `inputs` standardised by the moments of each part.

    At unit variance, dozens of rare spikes, such as a body's contact forces, would drown the features that always
    matter. So a feature's variance is made the share of the steps on which it isn't 0, to the `sparse_power`.
    """

    def __init__(self, inputs: Inputs, memory: float = float("inf"), sparse_power: int = 0) -> None:
        spec = inputs.spec
        moments = {part.name: Moments(part.stacked_shape(spec.stack), memory) for part in spec.parts}
        vectors = [part for part in spec.parts if part.kind == "vector" and sparse_power]
        presence = {part.name: Moments(part.stacked_shape(spec.stack), memory) for part in vectors}
        super().__init__([*moments.values(), *presence.values()])
        self._presence, self._sparse_power = presence, sparse_power
        self._by_name = {name: (moments[name], part) for name, part in inputs.by_name.items()}

    def adopt(self) -> None:
        """Goes on from the inputs' present scales, as if a long run had found them."""
        for name, (moments, part) in self._by_name.items():
            if part.part.kind == "vector":
                moments.assume(part.centre, part.scale**-2)
            if presence := self._presence.get(name):
                presence.assume(torch.ones(()), torch.zeros(()))

    def follow(self, observations: Tensors, is_first_look: bool) -> None:
        """Images count only on a first look, since their background soon settles."""
        for name, (moments, part) in self._by_name.items():
            if is_first_look or part.part.kind == "vector":
                moments.add(observations[name])
                variance = moments.variance
                if presence := self._presence.get(name):
                    presence.add(observations[name] != 0)
                    variance = variance / presence.mean.clamp(min=LEAST_PRESENCE) ** self._sparse_power
                part.standardise_by(moments.mean, variance)


class ValueScale(nn.Module):
    """What rewards are divided by, so that the values of good states come to about `USUAL_VALUE`."""

    def __init__(self) -> None:
        super().__init__()
        self.values = Moments((), REMEMBERED_ROWS)

    @property
    def divisor(self) -> Tensor:
        return torch.where(self.values.mean > 0, self.values.mean / USUAL_VALUE, 1)

    def follow(self, returns: Tensor, discounts: Tensor) -> None:
        kept_up = returns.abs() / (1 - discounts).clamp(min=1 / LONGEST_HORIZON)
        usual = kept_up.kthvalue(max(1, round(USUAL_SHARE * len(kept_up)))).values
        # A sparse reward is 0 nearly everywhere, and is worth at least itself.
        self.values.add(usual.maximum(returns.abs().max()).expand(len(returns)))
