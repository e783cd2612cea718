"""The algorithms, and the settings that only some of them read. A run is checked against this without loading torch."""

from dataclasses import dataclass
from typing import Literal

from rayward_core.settings import setting

LARGEST_BINNED_VALUE = 100


@dataclass(frozen=True)
class AlgorithmSettings:
    target_network: bool = setting(True, "False bootstraps from the online network.")
    target_period: int = setting(25, "C: updates (not steps) between copies to the target network.", ge=1)
    target_mix: float = setting(
        1.0, "How far a copy moves the target network; below 1 is Polyak averaging.", gt=0, le=1
    )
    follow_inputs: bool = setting(False, "DQN and SAC: standardise by replay all through the run, not only at first.")
    sparse_inputs: int = setting(
        0, "With follow_inputs: shrink a feature that is often 0; 1 gives it unit size where it isn't.", ge=0, le=4
    )
    unit_weights: bool = setting(False, "DQN and SAC: keep the weights before each layer norm at unit length.")
    optimiser: Literal["adam", "rmsprop"] = setting("adam", "DQN: fused Adam, or the centred RMSProp of Mnih et al.")
    loss: Literal["huber", "squared"] = setting("huber", "DQN: the loss on the TD error.")
    value_bins: int = setting(
        0,
        "DQN: learn values within ±100 as histograms of so many bins, in place of that loss.",
        ge=0,
        le=999,
    )
    advantage_learning: float = setting(
        0.0, "DQN: lower each target by this share of its action's gap to the best, a gap of at most 1.", ge=0, lt=1
    )
    double: bool = setting(True, "Double DQN: the online network picks the action, the target values it.")
    dueling: bool = setting(True, "DQN: separate outputs for the state's value and the actions' advantages.")
    critics: int = setting(2, "SAC: Q-functions.", ge=1, le=32)
    pessimism: float = setting(1.0, "SAC: at 1 the lowest of the critics counts, and at 0 their mean.", ge=0, le=1)
    scale_rewards: bool = setting(False, "SAC: scale rewards so that values stay near 4, whatever their unit.")
    first_temperature: float = setting(0.2, "SAC: the weight of entropy, until it has been tuned.", gt=0)
    policy_period: int = setting(2, "SAC: updates of the critics for each one of the policy.", ge=1)
    target_entropy: float = setting(-1.0, "SAC: the entropy per action dimension that its temperature holds.", lt=0.69)
    effort_cost: float = setting(0.0, "SAC: its policy counts full actions as this share of a good step's pay.", ge=0)
    entropy_bonus: float = setting(0.01, "A2C, PPO and TRPO: the weight of the policy's entropy.", ge=0)
    gae_lambda: float = setting(0.95, "A2C, PPO and TRPO: lambda of the advantage estimate.", ge=0, le=1)
    epochs: int = setting(4, "PPO: passes over each round.", ge=1, le=1000)
    clip_range: float = setting(0.2, "PPO: the change in an action's probability past which nothing is gained.", gt=0)
    max_kl: float = setting(0.01, "TRPO: the most that a step may change the policy.", gt=0)
    conjugate_steps: int = setting(10, "TRPO: conjugate-gradient steps.", ge=1, le=1000)
    damping: float = setting(0.1, "TRPO: added to the Fisher matrix's diagonal.", ge=0)
    value_epochs: int = setting(5, "TRPO: the critic's passes over each round.", ge=1, le=1000)


@dataclass(frozen=True)
class Algorithm:
    learner: str
    """FILE:CLASS, within this package."""
    data: Literal["replay", "rounds"]
    actions: Literal["discrete", "continuous", "any"]
    reads: str
    """Keys of [learner]. One that some algorithms name is refused for the others, unless it is at its default."""


_NETWORK = "hidden convolutions sees_changes encoder activation layer_norm standardise device"
_TARGETS = (
    f"{_NETWORK} precision batch_size target_network target_period target_mix follow_inputs sparse_inputs unit_weights"
)
_ADVANTAGES = f"{_NETWORK} entropy_bonus gae_lambda"

ALGORITHMS = {
    "dqn": Algorithm(
        "dqn:DQN", "replay", "discrete", f"{_TARGETS} optimiser loss value_bins advantage_learning double dueling"
    ),
    "tabular": Algorithm("tabular:TabularQ", "replay", "discrete", "batch_size"),
    "sac": Algorithm(
        "sac:SAC",
        "replay",
        "continuous",
        f"{_TARGETS} critics pessimism scale_rewards first_temperature policy_period target_entropy effort_cost",
    ),
    "a2c": Algorithm("a2c:A2C", "rounds", "any", f"{_ADVANTAGES} precision"),
    "ppo": Algorithm("ppo:PPO", "rounds", "any", f"{_ADVANTAGES} precision batch_size epochs clip_range"),
    "trpo": Algorithm(
        "trpo:TRPO", "rounds", "any", f"{_ADVANTAGES} batch_size max_kl conjugate_steps damping value_epochs"
    ),
}
