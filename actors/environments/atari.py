"""Atari games as Mnih et al. 2015 play them, straight on the emulator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import ale_py
import gymnasium
import numpy as np
from ale_py import roms
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import FrameStackObservation

from actors.environments.family import Family
from actors.spaces.leaves import Picture, shrink
from actors.spaces.nesting import Path
from actors.spaces.observations import History, Reader
from rayward_core.errors import BadInputError, unknown
from rayward_core.settings import Layer

if TYPE_CHECKING:
    from actors.task import Task

FRAME_SKIP = 4
MOST_NOOPS = 30

Box = tuple[int, int, int, int]
SCORE_BOXES: dict[str, tuple[Box, ...]] = {
    "beam_rider": ((9, 30, 56, 112), (31, 41, 16, 36), (182, 191, 28, 160)),
    "breakout": ((4, 16, 0, 160),),
    "enduro": ((160, 192, 47, 113),),
    "pong": ((0, 22, 0, 160),),
    "qbert": ((5, 31, 32, 73),),
    "seaquest": ((8, 19, 8, 160), (21, 31, 56, 108)),
    # The lives are drawn over the ship, so they stay.
    "space_invaders": ((9, 21, 0, 160),),
}
"""Where the paper's seven games show score and lives."""

PLAYERS = {
    "beam_rider": "the ship at the bottom",
    "boxing": "the white boxer",
    "breakout": "the paddle at the bottom",
    "enduro": "the white car at the bottom",
    "freeway": "the chicken on the left",
    "pong": "the green paddle on the right",
    "qbert": "the orange creature that hops on the cubes",
    "seaquest": "the yellow submarine",
    "space_invaders": "the green cannon at the bottom",
}

_OPTIONS = ("repeat_action_probability", "full_action_space", "max_num_frames_per_episode", "mode", "difficulty")


class AtariGame(gymnasium.Env[np.ndarray, Any]):
    """Frame skip, max-pooling, no-op starts and sticky actions. An episode is a whole game, with its own score."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 60 // FRAME_SKIP}  # type: ignore[misc]

    def __init__(self, spec: EnvSpec, kwargs: dict[str, Any], size: tuple[int, int], hidden: Sequence[Box]) -> None:
        for name in kwargs:
            if name not in _OPTIONS:
                raise unknown("Atari option", name, _OPTIONS)
        options = spec.kwargs | kwargs
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale_py.ALEInterface()
        # Sticky actions are drawn here: reseeding the emulator's own generator means reloading the ROM.
        self._stickiness = options["repeat_action_probability"]
        self._ale.setFloat("repeat_action_probability", 0.0)
        self._ale.setInt("random_seed", 1)
        self._ale.setInt("max_num_frames_per_episode", options["max_num_frames_per_episode"])
        self._ale.loadROM(str(roms.get_rom_path(options["game"])))
        if options.get("mode") is not None:
            self._ale.setMode(options["mode"])
        if options.get("difficulty") is not None:
            self._ale.setDifficulty(options["difficulty"])
        self._actions = (
            self._ale.getLegalActionSet() if options["full_action_space"] else self._ale.getMinimalActionSet()
        )
        height, width = screen = self._ale.getScreenDims()
        for top, bottom, left, right in hidden:
            if not (0 <= top < bottom <= height and 0 <= left < right <= width):
                raise BadInputError(f"the box {[top, bottom, left, right]} is not inside the {height}x{width} screen")
        self._size = size
        self._hidden = [np.s_[top:bottom, left:right] for top, bottom, left, right in hidden]
        self._screens = (np.zeros(screen, np.uint8), np.zeros(screen, np.uint8))
        self._held = ale_py.Action.NOOP
        self._lives = 0
        self.render_mode = "rgb_array"
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        self.observation_space = gymnasium.spaces.Box(0, 255, size, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._ale.reset_game()
        self._held = ale_py.Action.NOOP
        for _ in range(self.np_random.integers(1, MOST_NOOPS + 1)):
            self._ale.act(self._held)
        self._lives = self._ale.lives()
        self._ale.getScreenGrayscale(self._screens[0])
        return self._observe(), {"lives": self._lives, "life_lost": False}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        ale, chosen, reward = self._ale, self._actions[action], 0.0
        for frame in range(FRAME_SKIP):
            if self._held is not chosen and not (self._stickiness and self.np_random.random() < self._stickiness):
                self._held = chosen
            reward += ale.act(self._held)
            if frame == FRAME_SKIP - 2:
                ale.getScreenGrayscale(self._screens[0])
        lives, lives_before = ale.lives(), self._lives
        self._lives = lives
        info = {"lives": lives, "life_lost": lives < lives_before}
        return self._observe(), reward, ale.game_over(with_truncation=False), ale.game_truncated(), info

    def _observe(self) -> np.ndarray:
        """The brighter of the last two screens, since many sprites are drawn on every other frame."""
        before, now = self._screens
        self._ale.getScreenGrayscale(now)
        return shrink(self._blank(np.maximum(before, now, out=now)), self._size)

    def render(self) -> Any:
        return self._blank(self._ale.getScreenRGB())

    def _blank(self, screen: np.ndarray) -> np.ndarray:
        for box in self._hidden:
            screen[box] = 0
        return screen


class _Stacks(Reader):
    """The environment that users get keeps the frames itself."""

    def push(self, observation: Any, mask: np.ndarray | None = None) -> np.ndarray:
        if np.ndim(observation) != 3 or len(observation) != self._history.kept:
            raise BadInputError("an Atari policy plays the environment from its own make_env()")
        return np.array([self._frame(screen) for screen in observation[:: self._history.stride]])


class Atari(Family):
    frame_stack = 4
    compressed_share = 0.25
    registration: EnvSpec

    @staticmethod
    def recognises(registration: EnvSpec | None, env: gymnasium.Env | None) -> bool:
        return registration is not None and registration.entry_point == "ale_py.env:AtariEnv"

    @property
    def task_name(self) -> str:
        return self.registration.kwargs["game"]

    def origin(self, env: gymnasium.Env) -> str:
        return "ALE"

    def make(self, render: bool, instance: int = 0) -> gymnasium.Env:
        return AtariGame(self.registration, self.settings.kwargs, self.settings.frame_size, self.settings.hidden_boxes)

    def leaf_of(self, space: Any, path: Path) -> Picture:
        return Picture(space, path, self.settings.frame_size)

    def for_users(self, env: gymnasium.Env, stack: int) -> gymnasium.Env:
        return FrameStackObservation(env, History(stack, self.settings.action_repeat).kept)

    def reader_for_users(self, task: "Task") -> Reader:
        return _Stacks(task.frame, History(task.spec.stack, self.settings.action_repeat))

    def hint(self, env: gymnasium.Env) -> str:
        return f"The agent is {PLAYERS[self.task_name]}." if self.task_name in PLAYERS else ""

    def lost_life(self, info: dict[str, Any]) -> bool:
        return info["life_lost"]

    def defaults(self, task: "Task", preset: Layer, learns_reward: bool, rounds: bool) -> Layer:
        steps = max(preset["run.steps"], 500_000)
        layer = {"run.steps": steps, "env.clip_rewards": True, "env.frame_stack": self.frame_stack}
        if not learns_reward:
            return layer | {"env.life_loss_ends": True}
        return layer | {
            "env.ending": "hidden",
            # The end of a game of Pong is as likely to be a win.
            "env.end_penalty": 0.0 if self.task_name == "pong" else 1.0,
            "env.hidden_boxes": SCORE_BOXES.get(self.task_name, ()),
            # A game's rewards are rare events that show on the screen, which a small model finds quickly.
            "reward_model.sees_actions": False,
            "reward_model.spots_events": True,
            "reward_model.convolutions": ((16, 4, 4),),
            "reward_model.first_epochs": 10,
            "reward_model.updates_per_label": 1.0,
            "reward_model.output_penalty": 0.1,
        }

    def notices(self, task: "Task", learns_reward: bool) -> list[str]:
        shown = (
            f"The score of {self.task_name} is not hidden from the agent and the reward model: set env.hidden_boxes."
        )
        return [shown] if learns_reward and not self.settings.hidden_boxes else []
