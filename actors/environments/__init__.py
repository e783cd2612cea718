"""Families of environments. Each file recognises its own, makes them, films them, and gives their defaults."""

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.environments.atari import Atari
from actors.environments.classic_control import ClassicControl
from actors.environments.dm_control import DmControl
from actors.environments.family import Family
from actors.environments.metaworld import MetaWorld
from actors.environments.mujoco import MuJoCo

FAMILIES = (Atari, DmControl, MetaWorld, MuJoCo, ClassicControl, Family)
"""The first that recognises a task has it."""


def family_of(registration: EnvSpec | None, env: gymnasium.Env | None) -> type[Family]:
    return next(family for family in FAMILIES if family.recognises(registration, env))
