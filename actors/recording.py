"""Cutting an environment's steps into candidate segments for the teacher."""

import copy
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from actors.cameras import Camera
from actors.stretches import Stretch
from rayward_core.preferences import Candidate, Playback, Segment
from rayward_core.specs import TaskSpec


@dataclass
class Studio:
    """What an actor's recorders share: what to record, how many more segments, and the finished ones."""

    segment_steps: int
    playback: bool = False
    """Keep observations and infos as the environment gave them, for a teacher function."""
    camera: Camera | None = None
    wanted: int = 0
    finished: list[Candidate] = field(default_factory=list)


class Recorder:
    """Segments lie back to back from an episode's start, and each is recorded or not as a whole."""

    def __init__(self, studio: Studio, env: gymnasium.Env, spec: TaskSpec) -> None:
        self._studio, self._env, self._spec = studio, env, spec
        self._episode_steps = 0
        self._stretch: Stretch | None = None

    def before_step(self, frames: list[np.ndarray], observation: Any, played: Any) -> None:
        """`frames` are those of the current observation."""
        studio = self._studio
        if self._episode_steps % studio.segment_steps == 0 and studio.wanted > 0:
            studio.wanted -= 1
            self._stretch = Stretch(list(frames))
            self._observations: list[Any] = []
            self._played: list[Any] = []
            self._infos: list[dict[str, Any]] = []
            self._poses = [studio.camera.pose(self._env)] if studio.camera else []
        if self._stretch and studio.playback:
            self._observations.append(copy.deepcopy(observation))
            self._played.append(copy.copy(played))

    def after_step(self, action: Any, reward: float, frame: np.ndarray, info: dict[str, Any]) -> None:
        self._episode_steps += 1
        if self._stretch:
            self._stretch.add(action, reward, 1.0, frame)
            if self._studio.playback:
                self._infos.append(copy.deepcopy(info))
            if self._studio.camera:
                self._poses.append(self._studio.camera.pose(self._env))

    def settle(self, terminated: bool, truncated: bool) -> None:
        """Finishes the segment if it is full or its episode is over."""
        length = self._studio.segment_steps
        if terminated or truncated or self._episode_steps % length == 0:
            # A stub left by a time limit would look like a termination, unless it is the whole episode.
            stub = not terminated and self._episode_steps % length and self._episode_steps > length
            if self._stretch and not stub:
                self._studio.finished.append(self._candidate(self._stretch, terminated))
            self._stretch = None
        if terminated or truncated:
            self._episode_steps = 0

    def _candidate(self, stretch: Stretch, terminated: bool) -> Candidate:
        playback = None
        if self._studio.playback:
            nested = isinstance(self._observations[0], dict | tuple)
            observations = self._observations if nested else np.array(self._observations)
            playback = Playback(observations, np.array(self._played), terminated, self._infos)
        segment = Segment(np.array(stretch.frames), np.array(stretch.actions, self._spec.action_dtype), terminated)
        return Candidate(segment, np.array(stretch.rewards), playback, self._poses)
