"""Cutting an environment's steps into candidate segments for the teacher."""

import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from actors.cameras import Camera
from actors.instance import Instance
from rayward_core.preferences import Candidate, Needs, Playback, Segment
from rayward_core.specs import TaskSpec


@dataclass
class Recording:
    """What an actor's recorders share: what to record, how many more segments, and the finished ones."""

    segment_steps: int
    needs: Needs = field(default_factory=Needs)
    camera: Camera | None = None
    wanted: int = 0
    chance: float = 1.0
    finished: list[Candidate] = field(default_factory=list)

    def plan(self, segments: int, steps: int) -> None:
        """A few segments are drawn from all over the coming steps, or some parts of an episode would never show."""
        self.wanted, self.chance, self.finished = segments, segments * self.segment_steps / steps, []

    def takes_another(self, rng: np.random.Generator) -> bool:
        taken = self.wanted > 0 and (self.chance >= 1 or rng.random() < self.chance)
        self.wanted -= taken
        return taken


class _Step(NamedTuple):
    action: Any
    reward: float
    given: tuple[Any, Any, dict[str, Any]] | None
    """The observation, the action and the info as the environment had them."""


class Recorder:
    """Segments lie back to back from an episode's start, and each is recorded or not as a whole.

    A stub left by a time limit would look like a termination, so that segment reaches back into the one before it.
    So does one that terminates too soon to be seen, by half a segment. To have the one before, a take goes on for at
    least two segments.
    """

    def __init__(self, recording: Recording, instance: Instance, spec: TaskSpec, rng: np.random.Generator) -> None:
        self._recording, self._instance, self._spec, self._rng = recording, instance, spec, rng
        self._episode_steps = self._take_steps = 0
        self._frames: list[np.ndarray] = []
        """Empty between takes."""
        self._steps: list[_Step] = []
        self._poses: list[Any] = []

    def before_step(self, frames: list[np.ndarray], observation: Any, played: Any) -> None:
        """`frames` are those of the current observation."""
        recording, length = self._recording, self._recording.segment_steps
        if self._episode_steps % length == 0:
            if not (recording.takes_another(self._rng) or (self._frames and self._take_steps == length)):
                self._frames = []
            elif self._frames:
                del self._steps[:-length], self._poses[: -length - 1], self._frames[: -length - self._spec.stack]
            else:
                self._frames, self._steps, self._take_steps = list(frames), [], 0
                self._poses = [recording.camera.pose(self._instance.env)] if recording.camera else []
        if self._frames and recording.needs.playback:
            self._given = copy.deepcopy(observation), copy.deepcopy(played)

    def after_step(self, action: Any, reward: float, frame: np.ndarray, info: dict[str, Any]) -> None:
        self._episode_steps += 1
        if self._frames:
            self._take_steps += 1
            self._frames.append(frame)
            given = (*self._given, copy.deepcopy(info)) if self._recording.needs.playback else None
            self._steps.append(_Step(action, reward, given))
            if self._recording.camera:
                self._poses.append(self._recording.camera.pose(self._instance.env))

    def settle(self, terminated: bool, truncated: bool) -> None:
        """Finishes the segment if it is full or its episode is over."""
        length = self._recording.segment_steps
        stub = self._episode_steps % length
        if self._frames and (terminated or truncated or not stub):
            reach = stub + length // 2 * (2 * stub < length) if terminated and stub else length
            steps = min(reach, self._episode_steps)
            if steps <= len(self._steps):
                self._recording.finished.append(self._candidate(steps, terminated))
        if terminated or truncated:
            self.abandon()

    def abandon(self) -> None:
        """The next step is the first of an episode."""
        self._episode_steps, self._frames = 0, []

    def _candidate(self, steps: int, terminated: bool) -> Candidate:
        needs = self._recording.needs
        actions, rewards, given = zip(*self._steps[-steps:], strict=True)
        playback = None
        if needs.playback:
            observations, played, infos = map(list, zip(*given, strict=True))
            playback = Playback(_stacked(observations), _stacked(played), terminated, infos)
        frames = np.array(self._frames[-steps - self._spec.stack :])
        segment = Segment(frames, np.array(actions, self._spec.action_dtype), terminated)
        return Candidate(segment, np.array(rewards if needs.true_rewards else ()), playback, self._poses[-steps - 1 :])


def _stacked(values: list[Any]) -> Any:
    return values if isinstance(values[0], dict | tuple) else np.array(values)
