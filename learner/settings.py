from dataclasses import dataclass
from typing import Literal

from rayward_core.settings import setting


@dataclass(frozen=True)
class LearnerSettings:
    tabular: bool = setting(False, "Keep Q in a table, not a network. Needs Discrete observations.")
    gamma: float = setting(0.99, "Discount per step.", ge=0, le=1)
    batch_size: int = setting(256, "Transitions per update.", ge=1, le=65_536)
    learning_rate: float = setting(2e-3, "The optimiser's step size, or the table's alpha.", gt=0)
    decay_share: float = setting(0.5, "The last share of the run, in which the step size falls to 2%.", ge=0, le=1)
    optimiser: Literal["adam", "rmsprop"] = setting("adam", "Fused Adam, or the centred RMSProp of Mnih et al.")
    loss: Literal["huber", "squared"] = setting("huber", "The loss on the TD error.")
    target_network: bool = setting(True, "False bootstraps from the online network.")
    target_period: int = setting(25, "C: updates (not steps) between copies to the target network.", ge=1)
    double: bool = setting(True, "Double DQN: the online network picks the action, the target values it.")
    dueling: bool = setting(True, "Separate outputs for the state's value and the actions' advantages.")
    hidden: tuple[int, ...] = setting((64, 64), "Widths of the dense layers.")
    convolutions: tuple[tuple[int, int, int], ...] = setting(
        ((32, 4, 4), (32, 3, 2)), "For images: filters, kernel and stride of each layer."
    )
    layer_norm: bool = setting(True, "Normalise each dense layer.")
    standardise: bool = setting(True, "Centre and scale observations by the warm-up's statistics.")
    device: str = setting("auto", "cpu, cuda or cuda:N; auto is cuda for images, where there is a GPU.")
    precision: Literal["auto", "fp32", "bf16"] = setting("auto", "For images; auto is bf16 where hardware has it.")
    threads: int = setting(1, "CPU threads for the learner's arithmetic.", ge=1, le=256)
