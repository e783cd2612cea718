from dataclasses import dataclass
from typing import Literal

from rayward_core.settings import setting


@dataclass(frozen=True)
class LearnerSettings:
    tabular: bool = setting(False, "Keep Q in a table, not a network. Needs Discrete observations.")
    gamma: float = setting(0.99, "Discount per step.", ge=0, le=1)
    batch_size: int = setting(
        256, "Transitions per update; for TRPO, per update of the critic. A2C has none.", ge=1, le=65_536
    )
    learning_rate: float = setting(2e-3, "The optimiser's step size, or the table's alpha.", gt=0)
    decay_share: float = setting(0.5, "The last share of the run, in which the step size falls to 2%.", ge=0, le=1)
    optimiser: Literal["adam", "rmsprop"] = setting("adam", "DQN: fused Adam, or the centred RMSProp of Mnih et al.")
    loss: Literal["huber", "squared"] = setting("huber", "DQN: the loss on the TD error.")
    target_network: bool = setting(True, "False bootstraps from the online network.")
    target_period: int = setting(25, "C: updates (not steps) between copies to the target network.", ge=1)
    target_mix: float = setting(
        1.0, "How far a copy moves the target network; below 1 is Polyak averaging.", gt=0, le=1
    )
    double: bool = setting(True, "Double DQN: the online network picks the action, the target values it.")
    dueling: bool = setting(True, "DQN: separate outputs for the state's value and the actions' advantages.")
    policy_period: int = setting(2, "SAC: updates of the critics for each one of the policy.", ge=1)
    target_entropy: float = setting(-1.0, "SAC: the entropy per action dimension that its temperature holds.", lt=0.69)
    entropy_bonus: float = setting(0.01, "A2C and TRPO: the weight of the policy's entropy.", ge=0)
    gae_lambda: float = setting(0.95, "A2C and TRPO: lambda of the advantage estimate.", ge=0, le=1)
    max_kl: float = setting(0.01, "TRPO: the most that a step may change the policy.", gt=0)
    conjugate_steps: int = setting(10, "TRPO: conjugate-gradient steps.", ge=1, le=1000)
    damping: float = setting(0.1, "TRPO: added to the Fisher matrix's diagonal.", ge=0)
    value_epochs: int = setting(5, "TRPO: the critic's passes over each round.", ge=1, le=1000)
    hidden: tuple[int, ...] = setting((64, 64), "Widths of the dense layers.")
    convolutions: tuple[tuple[int, int, int], ...] = setting(
        ((32, 4, 4), (32, 3, 2)), "For images: filters, kernel and stride of each layer."
    )
    activation: Literal["relu", "tanh"] = setting("relu", "What follows each dense layer.")
    layer_norm: bool = setting(True, "Normalise each dense layer.")
    standardise: bool = setting(
        True, "Centre and scale observations. A2C and TRPO keep that up to date, and scale rewards and advantages too."
    )
    device: str = setting("auto", "cpu, cuda or cuda:N; auto is cuda for images, where there is a GPU.")
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto", "For images and wide SAC; auto is bf16 if there is such."
    )
    threads: int = setting(1, "CPU threads for the learner's arithmetic.", ge=1, le=256)
