"""Tabular Q-learning (Watkins 1989)."""

from torch import Tensor

from learner.losses import q_target, select
from learner.networks import QTable
from learner.off_policy import Minibatch, OffPolicyLearner
from learner.settings import LearnerSettings
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute


class TabularQ(OffPolicyLearner):
    def __init__(self, spec: TaskSpec, settings: LearnerSettings) -> None:
        self.q = QTable(spec)
        super().__init__(self.q, settings, Compute.choose(spec))

    def update(self, minibatch: Minibatch, learning_rate: float) -> tuple[Tensor, Tensor]:
        states, actions, weights = minibatch.observations, minibatch.actions, minibatch.weights
        predictions = select(self.q(states), actions)
        next_values = self.q(minibatch.next_observations)
        targets = q_target(minibatch.returns, minibatch.discounts, next_values)
        # An entry that is drawn several times moves once, by its mean error; the sum would overshoot.
        cells, cell_of_row = (states[:, 0] * self.q.table.shape[1] + actions).unique(return_inverse=True)
        errors = cell_of_row.bincount(weights * (targets - predictions)) / cell_of_row.bincount(weights)
        self.q.table.view(-1)[cells] += learning_rate * errors
        return predictions, targets
