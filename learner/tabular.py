"""Tabular Q-learning (Watkins 1989)."""

import torch
from torch import Tensor

from learner.base import Learner
from learner.losses import q_target, select
from learner.networks import QTable
from learner.settings import LearnerSettings
from rayward_core.experience import Batch
from rayward_core.specs import TaskSpec


class TabularQ(Learner):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings) -> None:
        self.q = QTable(spec)
        super().__init__(self.q, settings)

    def update(self, minibatch: Batch, learning_rate: float) -> tuple[Tensor, Tensor]:
        tensor = torch.from_numpy
        states, actions, weights = tensor(minibatch.observations), tensor(minibatch.actions), tensor(minibatch.weights)
        predictions = select(self.q(states), actions)
        next_values = self.q(tensor(minibatch.next_observations))
        targets = q_target(tensor(minibatch.returns), tensor(minibatch.discounts), next_values)
        # An entry that is drawn several times moves once, by its mean error; the sum would overshoot.
        cells, cell_of_row = (states[:, 0] * self.q.table.shape[1] + actions).unique(return_inverse=True)
        errors = cell_of_row.bincount(weights * (targets - predictions)) / cell_of_row.bincount(weights)
        self.q.table.view(-1)[cells] += learning_rate * errors
        return predictions, targets
