from dataclasses import dataclass
from typing import Literal

from learner.algorithms.table import AlgorithmSettings
from rayward_core.settings import setting


@dataclass(frozen=True)
class LearnerSettings(AlgorithmSettings):
    tabular: bool = setting(False, "Keep Q in a table, not a network. Needs Discrete observations.")
    gamma: float = setting(0.99, "Discount per step.", ge=0, le=1)
    batch_size: int = setting(
        256, "Transitions per update; for TRPO, per update of the critic. A2C has none.", ge=1, le=65_536
    )
    learning_rate: float = setting(2e-3, "The optimiser's step size, or the table's alpha.", gt=0)
    decay_share: float = setting(0.5, "The last share of the run, in which the step size falls to 2%.", ge=0, le=1)
    decay_steps: int = setting(0, "The step size falls as if the run had this many steps; 0 is its own.", ge=0)
    anchor_updates: int = setting(
        0, "After --policy-from or --demos: the updates over which the policy is let go from where it began.", ge=0
    )
    hidden: tuple[int, ...] = setting((64, 64), "Widths of the dense layers.")
    convolutions: tuple[tuple[int, int, int], ...] = setting(
        ((32, 4, 4), (32, 3, 2)), "For images: filters, kernel and stride of each layer."
    )
    sees_changes: bool = setting(False, "For images: see a stack as its newest frame and the changes that led to it.")
    encoder: str = setting("", "Your own torch module in place of the convolutions: FILE.py:CLASS or MODULE:CLASS.")
    activation: Literal["relu", "tanh"] = setting("relu", "What follows each dense layer.")
    layer_norm: bool = setting(True, "Normalise each dense layer.")
    standardise: bool = setting(
        True, "Centre and scale observations. On-policy learners keep that up, and scale rewards and advantages too."
    )
    device: str = setting("auto", "cpu, cuda or cuda:N; auto is cuda for images, where there is a GPU.")
    cuda_graphs: bool = setting(False, "On a GPU: replay updates from CUDA graphs. Your own encoder may not branch.")
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto", "For images and wide SAC; auto is bf16 if there is such."
    )
    threads: int = setting(1, "CPU threads for the learner's arithmetic.", ge=1, le=256)
