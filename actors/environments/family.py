"""Any Gymnasium environment. Other families override what they know better."""

import importlib
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from actors.cameras import Camera
from actors.settings import EnvSettings
from actors.spaces.observations import History, Observations, observations_of
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer
from rayward_core.user_code import bare_name, load_function

if TYPE_CHECKING:
    from actors.task import Task

LONG_EPISODE = 100
"""The defaults for pictures are for episodes of at least this many steps."""
SHORT_EPISODE = 20
_IN_PROPORTION = (
    "run.steps",
    "actors.epsilon_steps",
    "pacer.warmup_steps",
    "reward_model.first_epochs",
    "reward_model.updates_per_label",
)


def is_plain(env: Any) -> bool:
    """Whether it is Gymnasium's own, through all its wrappers. A user's may draw or pay more than the state holds."""
    return type(env).__module__.startswith("gymnasium.") and (not hasattr(env, "env") or is_plain(env.env))


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise BadInputError(f"this task needs {error.name}: pip install 'rayward[{extra}]'") from None


class Family:
    """`registration` is the id's entry in Gymnasium's registry, or None for a factory."""

    frame_stack = 1
    """The frames in an observation, unless a setting says otherwise."""
    step_seconds: float | None = None
    """The simulated time of a step, where `adapt` has found it out."""

    def __init__(self, settings: EnvSettings, registration: EnvSpec | None) -> None:
        self.settings, self.registration = settings, registration

    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        """The entry for an id that the family provides itself, without Gymnasium's registry."""
        return None

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        """It is asked before anything is made, and again with what the first family to answer has made."""
        return True

    @property
    def task_name(self) -> str:
        return self.registration.name if self.registration else bare_name(self.settings.id)

    def origin(self, env: gymnasium.Env) -> str:
        """What tells this task from another of the same name."""
        if self.registration:
            return self.registration.namespace or ""
        made = env.unwrapped
        return f"{made.spec.name} ({type(made).__name__})" if made.spec else type(made).__name__

    def make(self, render: bool) -> gymnasium.Env:
        kwargs: dict[str, Any] = self.settings.kwargs | ({"render_mode": "rgb_array"} if render else {})
        if self.registration:
            return gymnasium.make(self.registration, disable_env_checker=True, **kwargs)
        return load_function(self.settings.id)(**kwargs)

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        """Prepares an environment that has been made, by this family or by a user's factory."""
        return env

    def observations(self, env: gymnasium.Env) -> Observations:
        return observations_of(env.observation_space, self.settings.frame_size, self.settings.flatten)

    def for_users(self, env: gymnasium.Env, stack: int) -> gymnasium.Env:
        """The environment as `policy.make_env()` gives it."""
        return env

    def history_for_users(self, observations: Observations, stack: int) -> History:
        """What reads the observations of that environment."""
        return History(observations, stack)

    def lost_life(self, info: dict[str, Any]) -> bool:
        return False

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return Camera(env)

    def defaults(self, task: "Task", preset: Layer, learns_reward: bool, rounds: bool) -> Layer:
        """Changes to the `preset`'s settings. `rounds` says that the algorithm is on-policy."""
        if not task.spec.has_pictures:
            return {}
        # A run is as long as a number of episodes, so that a short task doesn't take the minutes of a game.
        steps = min(LONG_EPISODE, max(SHORT_EPISODE, task.episode_limit))
        share = steps / LONG_EPISODE
        layer = {name: type(preset[name])(round(share * preset[name], 6)) for name in _IN_PROPORTION}
        return layer | {"labeling.segment_steps": min(preset["labeling.segment_steps"], steps // 2)}

    def notices(self, task: "Task", learns_reward: bool) -> list[str]:
        missing = [key for key in self.settings.unseen_rewards if key not in task.info_keys and learns_reward]
        return [
            f"env.unseen_rewards names {key}, which the first steps' info lacks: it hides nothing." for key in missing
        ]

    def check_kwargs(self) -> None:
        """Any text is true to Python, so a misspelt false would switch a thing on."""
        creator: Any = self.registration.entry_point if self.registration else load_function(self.settings.id)
        try:
            parameters = inspect.signature(
                load_env_creator(creator) if isinstance(creator, str) else creator
            ).parameters
        except ValueError:
            return
        for name, value in self.settings.kwargs.items():
            if isinstance(value, str) and name in parameters and isinstance(parameters[name].default, bool):
                raise BadInputError(f"env.kwargs.{name} = {value!r}: it should be true or false, not text")
