"""Any Gymnasium environment. Other families override what they know better."""

import contextlib
import copy
import functools
import importlib
import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from actors.cameras import Camera, StageCamera
from actors.environments.mujoco_drawing import choose_gl, has_screen
from actors.settings import EnvSettings
from actors.spaces.leaves import Vector
from actors.spaces.nesting import Path
from actors.spaces.observations import History, Reader, leaf_of
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer
from rayward_core.user_code import bare_name, blaming, load_function

if TYPE_CHECKING:
    from actors.task import Task

KNOWN_PACKAGES = ("gymnasium.", "ale_py.", "actors.", "minigrid.", "highway_env.", "gymnasium_robotics.")
PICTURES = "rgb_array"
OLD_GYM = (
    "Gymnasium's reset(*, seed=None, options=None) gives (observation, info), and its step() gives (observation, "
    "reward, terminated, truncated, info); shimmy.GymV21CompatibilityV0 wraps an old environment"
)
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


def _ask_for_pictures(env: Any) -> None:
    """Not every environment that can draw is told so by an argument."""
    if env.render_mode is None:
        with contextlib.suppress(AttributeError):
            env.render_mode = PICTURES
    if "mode" in inspect.signature(env.render).parameters:
        env.render = functools.partial(env.render, mode=PICTURES)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise BadInputError(f"this task needs {error.name}: pip install 'rayward[{extra}]'") from None


def register_suite(name: str, ids: str, package: str, extra: str) -> EnvSpec | None:
    """Imports the package that registers the id, if the id starts with one of its `ids` and is still unknown."""
    if name in gymnasium.registry or not re.match(ids, name):
        return None
    import_extra(package, extra)
    return gymnasium.registry.get(name)


def comes_from(package: str, registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
    if env is None:
        return str(registration and registration.entry_point).startswith(f"{package}.")
    return any(kind.__module__.startswith(f"{package}.") for kind in type(env.unwrapped).__mro__)


class Family:
    """`registration` is the id's entry in Gymnasium's registry, or None for a factory."""

    frame_stack = 1
    """The frames in an observation, unless a setting says otherwise."""
    compressed_share = 1.0
    """The share of their size that its pictures are taken to keep in replay."""
    step_seconds: float | None = None
    """The simulated time of a step, where `adapt` has found it out."""
    episode_limit: int | None = None
    """The steps after which an episode is cut off, where `adapt` has found them out."""

    def __init__(self, settings: EnvSettings, registration: EnvSpec | None) -> None:
        self.settings, self.registration = settings, registration

    def under(self, settings: EnvSettings) -> Self:
        """A copy, with all that it has found out, that has other settings."""
        family = copy.copy(self)
        family.settings = settings
        return family

    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        """The entry for an id that the family provides itself, without Gymnasium's registry."""
        return None

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        """It is asked before anything is made, and again with what the first family to answer has made."""
        return True

    @property
    def is_known(self) -> bool:
        """Whether its copies are known to be independent, and to be safe in the user's own process."""
        entry = self.registration and self.registration.entry_point
        wrappers = self.registration.additional_wrappers if self.registration else ()
        return isinstance(entry, str) and entry.startswith(KNOWN_PACKAGES) and not wrappers

    @property
    def task_name(self) -> str:
        return self.registration.name if self.registration else bare_name(self.settings.id)

    def origin(self, env: gymnasium.Env) -> str:
        """What tells this task from another of the same name."""
        if self.registration:
            return self.registration.namespace or ""
        made = env.unwrapped
        return f"{made.spec.name} ({type(made).__name__})" if made.spec else type(made).__name__

    def open(self, render: bool, instance: int = 0) -> tuple["Family", gymnasium.Env]:
        """Makes a copy and adapts it. What a factory has made may turn out to be of another family."""
        # The table of families imports this module.
        from actors.environments import family_of

        with blaming(f"making {self.settings.id}"):
            env = self.make(render, instance)
        if not isinstance(env, gymnasium.Env):
            advice = f". {OLD_GYM}" if hasattr(env, "step") else ""
            raise BadInputError(
                f"{self.settings.id} returned {type(env).__name__}, not a Gymnasium environment{advice}"
            )
        kind = family_of(self.registration, env)
        family = self if type(self) is kind else kind(self.settings, self.registration)
        return family, family.adapt(env, render)

    def make(self, render: bool, instance: int = 0) -> gymnasium.Env:
        if not has_screen():
            os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
            if not self.is_known:
                choose_gl()
        parameters, kwargs = self._parameters(), dict(self.settings.kwargs)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        if "instance" in parameters:
            kwargs.setdefault("instance", instance)
        if render and (takes_any or "render_mode" in parameters):
            kwargs["render_mode"] = PICTURES
        if self.registration:
            env = gymnasium.make(self.registration, disable_env_checker=True, **kwargs)
        else:
            env = load_function(self.settings.id)(**kwargs)
        if render and isinstance(env, gymnasium.Env):
            _ask_for_pictures(env.unwrapped)
        return env

    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        creator: Any = self.registration.entry_point if self.registration else load_function(self.settings.id)
        try:
            return inspect.signature(load_env_creator(creator) if isinstance(creator, str) else creator).parameters
        except ValueError:
            return {}

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        """Prepares an environment that has been made, by this family or by a user's factory."""
        return env

    def leaf_of(self, space: Any, path: Path) -> Vector:
        return leaf_of(space, path, self.settings)

    def usual_reading(self, space: gymnasium.Space) -> Layer:
        """The defaults for how such observations are read."""
        return {}

    def for_users(self, env: gymnasium.Env, stack: int) -> gymnasium.Env:
        """The environment as `policy.make_env()` gives it."""
        return env

    def reader_for_users(self, task: "Task") -> Reader:
        """What reads the observations of that environment."""
        return Reader(task.frame, History(task.spec.stack, self.settings.action_repeat))

    def hint(self, env: gymnasium.Env) -> str:
        """What a newcomer has to know to read a clip."""
        return ""

    def lost_life(self, info: dict[str, Any]) -> bool:
        return False

    def camera(self, env: gymnasium.Env, make: Callable[[bool], gymnasium.Env]) -> Camera:
        return Camera(env)

    def camera_for(self, env: gymnasium.Env) -> Camera:
        """A camera that draws with a copy of its own would go past a limit on copies."""
        camera = self.camera(env, self._stage)
        if self.settings.instances and isinstance(camera, StageCamera):
            camera = Camera(env)
        camera.frames_per_second /= self.settings.action_repeat
        return camera

    def _stage(self, render: bool) -> gymnasium.Env:
        return self.open(render)[1]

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
        missing = [key for key in self.settings.unseen_rewards if key not in task.measures.info_keys and learns_reward]
        return [
            f"env.unseen_rewards names {key}, which the first steps' info lacks: it hides nothing." for key in missing
        ]

    def check_kwargs(self) -> None:
        """Any text is true to Python, so a misspelt false would switch a thing on."""
        parameters = self._parameters()
        for name, value in self.settings.kwargs.items():
            if isinstance(value, str) and name in parameters and isinstance(parameters[name].default, bool):
                raise BadInputError(f"env.kwargs.{name} = {value!r}: it should be true or false, not text")
