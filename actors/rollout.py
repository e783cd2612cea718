"""One environment, stepped without end."""

from typing import Any

import gymnasium
import numpy as np

from actors.recording import Recorder
from actors.stretches import Stretch
from actors.task import Task
from rayward_core.experience import Episode


class Rollout:
    def __init__(self, task: Task, env: gymnasium.Env, seed: int, recorder: Recorder | None) -> None:
        self._task, self._env, self._recorder = task, env, recorder
        self._stack = task.spec.stack
        self._finished: list[Stretch] = []
        self._stretch = Stretch([self._reset(seed)] * self._stack)

    @property
    def frames(self) -> list[np.ndarray]:
        """The frames of the current observation."""
        return self._stretch.frames[-self._stack :]

    def _reset(self, seed: int | None = None) -> np.ndarray:
        self._observation, _ = self._env.reset(seed=seed)
        self._score, self._steps = 0.0, 0
        return self._task.observations.encode(self._observation)

    def step(self, action: Any, played: Any) -> Episode | None:
        """Returns the episode that this step ended, if any. `played` is the action as the environment takes it."""
        task, rules, recorder = self._task, self._task.settings, self._recorder
        if recorder:
            recorder.before_step(self.frames, self._observation, played)
        self._observation, given, terminated, truncated, info = self._env.step(played)
        frame, reward, terminated = task.observations.encode(self._observation), float(given), bool(terminated)
        self._score += reward
        self._steps += 1
        episode = Episode.ending_with(info, self._score, self._steps) if terminated or truncated else None

        if rules.clip_rewards:
            reward = float(np.sign(reward))
        life_lost = task.family.lost_life(info)
        reward -= rules.end_penalty * (terminated or life_lost) + task.unseen_reward(info)
        if terminated and rules.ending == "hidden":
            frame, terminated, truncated = self._reset(), False, False
        absorbed = terminated or (life_lost and rules.life_loss_ends)
        self._stretch.add(action, reward, 0.0 if absorbed else 1.0, frame)
        if recorder:
            recorder.after_step(action, reward, frame, info)
            recorder.settle(terminated, truncated)
        if terminated or truncated:
            self._finished.append(self._stretch)
            self._stretch = Stretch([self._reset()] * self._stack)
        return episode

    def take_stretches(self) -> list[Stretch]:
        """Returns all steps since the last call."""
        stretches = [stretch for stretch in (*self._finished, self._stretch) if stretch.actions]
        self._finished, self._stretch = [], Stretch(self.frames)
        return stretches
