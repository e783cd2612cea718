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
    observation_keys: tuple[str, ...] = setting((), "The keys of a Dict or Tuple that are read; none is all of them.")
    given_shapes: bool = setting(
        False, "Go by the shapes of the first observation, and not by those that are declared."
    )
    grids: bool = setting(False, "Read a small board with channels through convolutions, and not as a vector.")
    relative_goal: bool = setting(False, "Read desired_goal as its offset and its distance from achieved_goal.")
    action_repeat: int = setting(1, "Steps of the environment for which each action is held.", ge=1, le=1000)
    action_masks: bool = setting(False, "Take only the actions that action_mask or action_masks() allows.")
    factor_actions: bool = setting(False, "Choose in each group of discrete actions apart, not among all combinations.")
    instances: int = setting(0, "The most copies that may be open at once, in all processes; 0 is no limit.", ge=0)
    per_process: int = setting(0, "The most copies that may be open in one process; 0 is no limit.", ge=0)
    step_timeout: float = setting(60.0, "Seconds after which a step or a reset is given up; 0 is never.", ge=0, le=1e6)


READING = ("observation_keys", "grids", "relative_goal", "action_repeat", "action_masks", "factor_actions")
"""Labels and rewards mean what they did only under the same values of these."""


def reading_of(settings: EnvSettings) -> dict[str, Any]:
    """Those that are not at their defaults, as JSON would give them back."""
    changed = {key: value for key in READING if (value := getattr(settings, key)) != getattr(EnvSettings(), key)}
    return {key: sorted(value) if isinstance(value, tuple) else value for key, value in changed.items()}


@dataclass(frozen=True)
class ActorSettings:
    count: int = setting(1, "Actor processes.", ge=1, le=4096)
    cpus: float = setting(
        0.0, "On a cluster: CPUs for each process; 0 is 1 with an autoscaler, or else 0.25.", ge=0, le=1
    )
    envs: int = setting(
        8, "Copies that each actor steps together, if so many may be open. On-policy actors share them.", ge=1, le=1024
    )
    chunk_steps: int = setting(32, "Steps of each environment per chunk.", ge=1, le=10_000)
    exploration: Literal["schedule", "ladder", "policy"] = setting(
        "schedule",
        "schedule: epsilon falls with the global step. ladder: each episode draws one of Ape-X's epsilons. "
        "policy: only by the policy's own randomness.",
    )
    first_epsilon: float = setting(1.0, "Where the schedule starts.", ge=0, le=1)
    final_epsilon: float = setting(0.02, "Where the schedule ends.", ge=0, le=1)
    epsilon_steps: int = setting(20_000, "Steps in which the schedule falls.", ge=1)
    longest_repeat: int = setting(
        1, "A random action is held for up to this many steps, long holds rarely.", ge=1, le=10_000
    )
    search_repeat: int = setting(
        1, "In a run whose first answers are all ties, longest_repeat rises to this.", ge=1, le=10_000
    )
    noise_persistence: float = setting(0.0, "SAC: the correlation of its noise from one step to the next.", ge=0, lt=1)
    least_strength: float = setting(
        1.0, "Each episode scales its random continuous actions by a factor from this to 1.", gt=0, le=1
    )
