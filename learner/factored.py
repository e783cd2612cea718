"""The distribution of an action that is some numbers and a choice in each of several groups, all independent."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from learner.distributions import Categorical
from learner.losses import ILLEGAL
from rayward_core.specs import TaskSpec


class Factored(nn.Module):
    """The outputs are those of the distribution `of_numbers`, and then the logits of all groups."""

    _columns: Tensor
    _places: Tensor

    def __init__(self, of_numbers: Any, spec: TaskSpec) -> None:
        super().__init__()
        self._of_numbers, self._of_choices, self._spec = of_numbers, Categorical(), spec
        # Padding the groups to one length lets a single operation serve them all.
        is_choice = torch.arange(max(spec.groups)) < torch.tensor(spec.groups).unsqueeze(1)
        columns = (is_choice.flatten().cumsum(0) - 1).view_as(is_choice).where(is_choice, spec.choices)
        self.register_buffer("_columns", columns, persistent=False)
        self.register_buffer("_places", is_choice.flatten().nonzero().squeeze(1), persistent=False)

    def _split(self, columns: Tensor, padding: float = ILLEGAL) -> tuple[Tensor, Tensor]:
        """Gives the columns for the numbers, and those for the choices as [rows, groups, longest]."""
        choices = functional.pad(columns[:, -self._spec.choices :], (0, 1), value=padding)
        return columns[:, : -self._spec.choices], choices[:, self._columns]

    def _join(self, numbers: Tensor, choices: Tensor) -> Tensor:
        return torch.cat([numbers, choices.flatten(1)[:, self._places].to(numbers.dtype)], dim=1)

    def _one_hot(self, chosen: Tensor) -> Tensor:
        return chosen.unsqueeze(2) == torch.arange(self._columns.shape[1], device=chosen.device)

    def mode(self, outputs: Tensor) -> Tensor:
        numbers, logits = self._split(outputs)
        best = self._of_numbers.mode(numbers) if self._spec.numbers else numbers
        return self._join(best, self._one_hot(self._of_choices.mode(logits)))

    def sample(self, outputs: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        numbers, logits = (part.numpy() for part in self._split(torch.from_numpy(outputs)))
        chosen = torch.from_numpy(self._of_choices.sample(logits, noise, rng))
        return self._join(torch.from_numpy(self._of_numbers.sample(numbers, noise, rng)), self._one_hot(chosen)).numpy()

    def log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        (numbers, logits), (drawn, chosen) = self._split(outputs), self._split(actions, padding=0)
        return self._of_numbers.log_prob(numbers, drawn) + (logits.log_softmax(2) * chosen).sum((1, 2))

    def mismatch(self, outputs: Tensor, actions: Tensor) -> Tensor:
        (numbers, logits), (given, chosen) = self._split(outputs), self._split(actions, padding=0)
        return self._of_numbers.mismatch(numbers, given) - (logits.log_softmax(2) * chosen).sum((1, 2))

    def entropy(self, outputs: Tensor) -> Tensor:
        numbers, logits = self._split(outputs)
        return self._of_numbers.entropy(numbers) + self._of_choices.entropy(logits).sum(1)

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        numbers, logits = zip(self._split(old), self._split(new), strict=True)
        return self._of_numbers.kl(*numbers) + self._of_choices.kl(*logits).sum(1)

    def fisher_times(self, outputs: Tensor, change: Tensor) -> Tensor:
        numbers, logits = zip(self._split(outputs), self._split(change, padding=0), strict=True)
        return self._join(self._of_numbers.fisher_times(*numbers), self._of_choices.fisher_times(*logits))

    def draw(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """For SAC the numbers are drawn, and the choices are left as probabilities, with their mean log-probability."""
        numbers, logits = self._split(outputs)
        drawn, log_probs = self._of_numbers.draw(numbers, noise)
        entropies = self._of_choices.entropy(logits).sum(1, keepdim=True)
        return self._join(drawn, logits.softmax(2)), torch.cat([log_probs, -entropies], dim=1)
