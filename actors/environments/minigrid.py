"""MiniGrid and BabyAI (Chevalier-Boisvert et al. 2023)."""

from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from actors.environments.family import Family, comes_from, register_suite
from actors.spaces.leaves import Grid, Vector
from actors.spaces.nesting import Path
from rayward_core.settings import Layer

if TYPE_CHECKING:
    from actors.task import Task

PACKAGE = "minigrid"
MISSION = "mission"
KINDS = (11, 6, 4)
"""A cell has a code for its object, its colour, and its state or the agent's direction."""


class _Cells(Grid):
    """The codes are names and not amounts, so each gets a channel of its own."""

    def __init__(self, space: spaces.Box, path: Path) -> None:
        super().__init__(space, path)
        self.shape = (sum(KINDS), *space.shape[:2])
        self._owners = [owner for owner, kinds in enumerate(KINDS) for _ in range(kinds)]
        self._codes = [[[code]] for kinds in KINDS for code in range(kinds)]

    def encode(self, values: Any, xp: Any) -> Any:
        planes = xp.moveaxis(values, -1, -3).reshape(-1, len(KINDS), *self.shape[1:])[:, xp.asarray(self._owners)]
        return 255 * xp.asarray(xp.asarray(planes, dtype=xp.int64) == xp.asarray(self._codes), dtype=xp.float32)


class MiniGrid(Family):
    @staticmethod
    def registration_of(name: str) -> EnvSpec | None:
        return register_suite(name, "MiniGrid-|BabyAI-", PACKAGE, "minigrid")

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        return comes_from(PACKAGE, registration, env)

    def adapt(self, env: gymnasium.Env, render: bool) -> gymnasium.Env:
        world: Any = env.unwrapped
        self.episode_limit, self._board = world.max_steps, (world.width, world.height)
        self._view = world.agent_view_size, world.agent_view_size
        return env

    def hint(self, env: gymnasium.Env) -> str:
        return "The agent is the red triangle, and it sees the lighter cells."

    def usual_reading(self, space: gymnasium.Space) -> Layer:
        if not (isinstance(space, spaces.Dict) and type(space.get(MISSION, None)).__name__ == "MissionSpace"):
            return {}
        return {"env.observation_keys": [key for key in space if key != MISSION]}

    def leaf_of(self, space: Any, path: Path) -> Vector:
        is_coded = isinstance(space, spaces.Box) and space.shape in ((*self._board, 3), (*self._view, 3))
        return _Cells(space, path) if is_coded and self.settings.grids else super().leaf_of(space, path)

    def notices(self, task: "Task", learns_reward: bool) -> list[str]:
        unread = "The agent doesn't read the mission, so it can learn only a task that is the same in every episode."
        return super().notices(task, learns_reward) + [unread] * bool(self.settings.observation_keys)
