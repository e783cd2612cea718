"""Families of environments. Each file recognises its own, makes them, films them, and gives their defaults."""

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.environments.atari import Atari
from actors.environments.classic_control import ClassicControl
from actors.environments.dm_control import DmControl
from actors.environments.family import Family
from actors.environments.highway import Highway
from actors.environments.metaworld import MetaWorld
from actors.environments.minigrid import MiniGrid
from actors.environments.mujoco import MuJoCo
from actors.environments.mujoco_drawing import choose_gl, has_screen
from actors.environments.robotics import Robotics
from actors.settings import EnvSettings
from rayward_core.errors import unknown
from rayward_core.user_code import import_module, module_of, names_a_function

FAMILIES = (Atari, DmControl, MetaWorld, Robotics, MuJoCo, Highway, MiniGrid, ClassicControl, Family)
"""The first that recognises a task has it."""


def family_of(registration: EnvSpec | None, env: gymnasium.Env | None) -> type[Family]:
    return next(family for family in FAMILIES if family.recognises(registration, env))


def family_for(settings: EnvSettings) -> Family:
    """The family as far as the id tells it."""
    registration = _find_registration(settings.id)
    return family_of(registration, None)(settings, registration)


def _find_registration(env_id: str) -> EnvSpec | None:
    """The id's entry in Gymnasium's registry, or None for a class or factory. MODULE:NAME can be either."""
    name = env_id.rpartition(":")[2]
    # The user's module may load MuJoCo as it is imported.
    if names_a_function(env_id) and not has_screen():
        choose_gl()
    if module := module_of(env_id):
        if hasattr(import_module(module), name) and name not in gymnasium.registry:
            return None
    elif names_a_function(env_id):
        return None
    if provided := next(filter(None, (family.registration_of(name) for family in FAMILIES)), None):
        return provided
    if name not in gymnasium.registry:
        raise unknown("environment", name, gymnasium.registry)
    return gymnasium.registry[name]
