"""One copy of the environment, stepped without end."""

from typing import Any

import numpy as np

from actors.instance import Instance
from actors.recording import Recorder
from actors.stretches import Stretch
from actors.task import Task
from rayward_core.experience import Episode


class Rollout:
    def __init__(self, task: Task, instance: Instance, seed: int, recorder: Recorder | None) -> None:
        self._task, self._instance, self._recorder = task, instance, recorder
        self._stack, self._rng = task.spec.stack, np.random.default_rng(seed)
        self._finished: list[Stretch] = []
        self._stretch = Stretch([self._reset(seed)] * self._stack)

    @property
    def frames(self) -> list[np.ndarray]:
        """The frames of the current observation."""
        return self._stretch.frames[-self._stack :]

    @property
    def steps_held(self) -> int:
        return sum(len(stretch.actions) for stretch in (*self._finished, self._stretch))

    def _reset(self, seed: int | None = None) -> np.ndarray:
        self._instance.restart(seed)
        self._score, self._steps, self._unseen = 0.0, 0, 0.0
        return self._task.frame_of(self._instance)

    def _begin_episode(self, seed: int | None = None) -> None:
        self._finished.append(self._stretch)
        self._stretch = Stretch([self._reset(seed)] * self._stack)

    def step(self, action: Any, played: Any) -> Episode | None:
        """Returns the episode that this step ended, if any. `played` is the action as the environment takes it.

        If the environment fails, its episode is cut off as by a time limit, and the step may not have been taken.
        """
        try:
            return self._step(action, played)
        except Exception as error:
            self._instance.recover(error)
        if self._recorder:
            self._recorder.abandon()
        self._begin_episode(int(self._rng.integers(2**31)))
        return None

    def _step(self, action: Any, played: Any) -> Episode | None:
        task, rules, recorder, instance = self._task, self._task.settings, self._recorder, self._instance
        if recorder:
            recorder.before_step(self.frames, instance.observation, played)
        reward, terminated, truncated, unseen = instance.step(played)
        frame, info = task.frame_of(instance), instance.info
        self._score += reward
        self._steps += 1
        self._unseen += unseen
        episode = Episode.ending_with(info, self._score, self._steps, self._unseen) if terminated or truncated else None

        if rules.clip_rewards:
            reward = float(np.sign(reward))
        life_lost = task.family.lost_life(info)
        reward -= rules.end_penalty * (terminated or life_lost) + unseen
        if terminated and rules.ending == "hidden":
            frame, terminated, truncated = self._reset(), False, False
        absorbed = terminated or (life_lost and rules.life_loss_ends)
        self._stretch.add(action, reward, 0.0 if absorbed else 1.0, frame)
        if recorder:
            recorder.after_step(action, reward, frame, info)
            recorder.settle(terminated, truncated)
        if terminated or truncated:
            self._begin_episode()
        return episode

    def take_stretches(self) -> list[Stretch]:
        """Returns all steps since the last call."""
        stretches = [stretch for stretch in (*self._finished, self._stretch) if stretch.actions]
        self._finished, self._stretch = [], Stretch(self.frames)
        return stretches
