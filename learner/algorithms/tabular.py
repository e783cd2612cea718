"""Tabular Q-learning (Watkins 1989)."""

import torch
from torch import Tensor, nn

from learner.distributions import Greedy
from learner.losses import masked, q_target, select
from learner.off_policy import Minibatch, OffPolicyLearner
from learner.settings import LearnerSettings
from rayward_core.specs import MASK, WHOLE, TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Tensors
from rayward_nets.optimisers import Rate


class QTable(nn.Module):
    distribution = Greedy()
    ever_legal: Tensor | None
    """It stands in for a mask that a caller leaves out, since an illegal action's value is never learned."""

    def __init__(self, spec: TaskSpec, *_: object) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(spec.states, spec.actions))
        self.register_buffer("ever_legal", torch.zeros_like(self.table, dtype=torch.bool) if spec.masked else None)

    def forward(self, observations: Tensors) -> Tensor:
        states = observations[WHOLE][:, 0]
        usual = None if self.ever_legal is None else self.ever_legal[states]
        return masked(self.table[states], observations.get(MASK, usual))


class TabularQ(OffPolicyLearner):
    acting_network = QTable

    def __init__(self, spec: TaskSpec, settings: LearnerSettings, seed: int) -> None:
        self.q = QTable(spec)
        super().__init__(self.q, settings, Compute.choose(spec))

    @torch.no_grad()
    def update(self, minibatch: Minibatch, learning_rate: Rate) -> tuple[Tensor, Tensor]:
        states, actions, weights = minibatch.observations, minibatch.actions, minibatch.weights
        predictions = select(self.q(states), actions)
        next_values = self.q(minibatch.next_observations)
        targets = q_target(minibatch.returns, minibatch.discounts, next_values)
        # An entry that is drawn several times moves once, by its mean error; the sum would overshoot.
        cells, cell_of_row = (states[WHOLE][:, 0] * self.q.table.shape[1] + actions).unique(return_inverse=True)
        errors = cell_of_row.bincount(weights * (targets - predictions)) / cell_of_row.bincount(weights)
        self.q.table.view(-1)[cells] += learning_rate * errors
        if self.q.ever_legal is not None:
            self.q.ever_legal.index_put_((states[WHOLE][:, 0],), states[MASK], accumulate=True)
        self.log(q_loss=lambda: 0.5 * (targets - predictions).square())
        return predictions, targets
