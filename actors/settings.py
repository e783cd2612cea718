from dataclasses import dataclass
from typing import Any, Literal

from rayward_core.settings import setting
from rayward_core.tasks import Boxes, Ending


@dataclass(frozen=True)
class EnvSettings:
    id: str = setting("", "A Gymnasium id, MODULE:ID, MODULE:FACTORY or FILE.py:FACTORY.")
    kwargs: dict[str, Any] = setting({}, "Keyword arguments for the environment.")
    ending: Ending = setting(
        "absorbing", "absorbing: nothing is earned after termination. hidden: the next episode follows on from it."
    )
    end_penalty: float = setting(0.0, "What is taken off the reward for a lost life or a termination.", ge=0)
    unseen_rewards: tuple[str, ...] = setting(
        (), "Keys of a step's info that hold parts of the reward that no clip shows, which are left out."
    )
    life_loss_ends: bool = setting(False, "Atari: don't bootstrap across a lost life.")
    clip_rewards: bool = setting(False, "Train and teach on the reward's sign. Reported returns are never clipped.")
    frame_size: tuple[int, int] = setting((42, 40), "Height and width that images are shrunk to.")
    frame_stack: int = setting(0, "Frames in an observation; 0 is 4 for Atari, and 1 for others.", ge=0, le=64)
    flatten: bool = setting(True, "Join the arrays of a Dict or Tuple into one vector, even those that are pictures.")
    action_bounds: tuple[float, ...] = setting((), "The low and the high that continuous actions keep within.")
    hidden_boxes: Boxes = setting(
        (), "Atari: boxes of the screen (mostly 210x160) to blank, each as top, bottom, left, right."
    )


@dataclass(frozen=True)
class ActorSettings:
    count: int = setting(1, "Actor processes.", ge=1, le=4096)
    cpus: float = setting(
        0.0, "On a cluster: CPUs for each process; 0 is 1 with an autoscaler, or else 0.25.", ge=0, le=1
    )
    envs: int = setting(8, "Environments that each actor steps together. On-policy actors share them.", ge=1, le=1024)
    chunk_steps: int = setting(32, "Steps of each environment per chunk.", ge=1, le=10_000)
    exploration: Literal["schedule", "ladder", "policy"] = setting(
        "schedule",
        "schedule: epsilon falls with the global step. ladder: each episode draws one of Ape-X's epsilons. "
        "policy: only by the policy's own randomness.",
    )
    final_epsilon: float = setting(0.02, "Where the schedule ends. It starts at 1.", ge=0, le=1)
    epsilon_steps: int = setting(20_000, "Steps in which the schedule falls.", ge=1)
    longest_repeat: int = setting(
        1, "A random action is held for up to this many steps, long holds rarely.", ge=1, le=10_000
    )
    least_strength: float = setting(
        1.0, "Each episode scales its random continuous actions by a factor from this to 1.", gt=0, le=1
    )
