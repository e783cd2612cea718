"""Using a fitted ensemble: NumPy in, NumPy out."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch

from rayward_core.experience import Chunk
from rayward_core.preferences import Segment
from rayward_core.specs import TaskSpec
from rayward_core.weights import Weights
from rayward_nets import compute
from rayward_nets.inputs import Tensors
from reward_model.bayesian.ensemble import BasisEnsemble
from reward_model.dataset import steps_of
from reward_model.ensemble import RewardEnsemble
from reward_model.losses import preference
from reward_model.network.ensemble import NetworkEnsemble
from reward_model.outcomes import OUTCOME, outcomes
from reward_model.settings import RewardModelSettings

# Blocks this small keep their activations in the processor's cache.
PICTURE_BLOCK_STEPS, BLOCK_STEPS = 128, 1024
ENSEMBLES = {"network": NetworkEnsemble, "bayesian": BasisEnsemble}


class RewardPredictor:
    """Predicts 0 everywhere until it has weights."""

    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, device: str = "cpu") -> None:
        self.spec, self.settings = spec, settings
        self.compute = compute.Compute.choose(spec, device)
        self.ensemble: RewardEnsemble = ENSEMBLES[settings.kind](spec, settings, self.compute.dtype).eval()
        self.ensemble.to(self.compute.device)
        self.version = 0

    def load(self, weights: Weights) -> None:
        if weights.version != self.version:
            compute.load(self.ensemble, weights)
            self.version = weights.version

    def observations(self, frames: np.ndarray, rows: np.ndarray, ended: np.ndarray | None) -> Tensors:
        """What the ensemble sees of the steps that were taken on the observations ending at `frames[rows]`."""
        seen = self.spec.observations(frames, rows)
        if self.settings.looks_ahead:
            seen[OUTCOME] = outcomes(self.spec, frames, rows, ended, self.settings.sees_outcomes)
        return self.compute.tensors(seen)

    @torch.no_grad()
    def raw(
        self, frames: np.ndarray, rows: np.ndarray, actions: np.ndarray, ended: np.ndarray | None = None
    ) -> torch.Tensor:
        """Gives each member's reward [members, steps]. With `ended`, the next row holds what each step led to."""
        device = self.compute.device
        size = PICTURE_BLOCK_STEPS if self.spec.has_pictures and device.type == "cpu" else BLOCK_STEPS
        blocks = []
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            seen = self.observations(frames, rows[block], None if ended is None else ended[block])
            shared = {name: tensor[None] for name, tensor in seen.items()}
            blocks.append(self.ensemble(shared, torch.tensor(actions[None, block], device=device)))
        return torch.cat(blocks, dim=1)

    def rewards(
        self, frames: np.ndarray, rows: np.ndarray, actions: np.ndarray, ended: np.ndarray | None = None
    ) -> np.ndarray:
        return self.ensemble.combine(self.raw(frames, rows, actions, ended)).cpu().numpy()

    def score(self, chunk: Chunk) -> Chunk:
        rewards, rows = np.zeros(len(chunk), np.float32), chunk.step_rows
        if self.version:
            rewards[rows] = self.rewards(chunk.frames, rows, chunk.actions[rows], chunk.discounts[rows] == 0)
        return dataclasses.replace(chunk, rewards=rewards, reward_version=self.version)

    def raw_on(self, segments: Sequence[Segment]) -> torch.Tensor:
        """Gives each member's reward [members, steps] for the segments' steps, end to end."""
        frames, rows, actions, ended = steps_of(segments, self.spec.stack)
        return self.raw(frames, rows + self.settings.delay, actions, ended)

    def returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """Gives each member's raw return [members, segments]."""
        starts = np.cumsum([0, *(len(segment) for segment in segments[:-1])])
        return np.add.reduceat(self.raw_on(segments).cpu().numpy(), starts, axis=1)

    def preferences(self, returns: np.ndarray) -> np.ndarray:
        """Turns returns [..., 2] into the probability that the teacher prefers the second."""
        return preference(torch.from_numpy(returns), self.settings.random_answers).numpy()
