"""The first process: steps several environments under the latest policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from actors import evaluation
from actors.exploration import Explorer
from actors.lane import Episode, Lane
from actors.recording import Recorder, Studio
from actors.settings import ActorSettings
from actors.stretches import pack
from actors.task import Task
from rayward_core.errors import BadInputError
from rayward_core.experience import Chunk, Policy, Scorer
from rayward_core.preferences import Candidate, Clip
from rayward_core.user_code import blaming
from rayward_core.weights import Weights


@dataclass(frozen=True)
class Assignment:
    steps: int
    global_step: int = 0
    segments: int = 0
    """How many candidate segments to start recording."""
    envs: int | None = None
    """How many of the actor's environments share the steps, if not all."""


@dataclass(frozen=True)
class ActorReport:
    steps: int
    episodes: list[Episode]
    candidates: int
    predicted_reward: float | None = None
    """The mean over these steps."""


class Actor:
    """With a `scorer`, chunks carry the learned reward and the true one stays out of them."""

    def __init__(
        self,
        task: Task,
        settings: ActorSettings,
        policy: Policy,
        seed: int,
        scorer: Scorer | None = None,
        studio: Studio | None = None,
    ) -> None:
        self._task, self._policy, self._scorer, self._studio = task, policy, scorer, studio
        self._rng = np.random.default_rng(seed)
        self._explorer = Explorer(settings, task.actions, self._rng)
        self._envs = settings.envs
        self._lanes: list[Lane] = []

    def _open_lanes(self, count: int) -> list[Lane]:
        """Made as they are needed: in a shared round an actor plays only some."""
        task, studio = self._task, self._studio
        while len(self._lanes) < count:
            env = task.make(render=bool(studio and studio.camera))
            self._lanes.append(Lane(task, env, self._seed(), Recorder(studio, env, task.spec) if studio else None))
        return self._lanes[:count]

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))

    def collect(
        self, assignment: Assignment, policy: Weights | None = None, reward: Weights | None = None
    ) -> tuple[ActorReport, Chunk, list[Candidate]]:
        """Exactly `assignment.steps` steps; random ones until there is a policy."""
        if policy:
            self._policy.load(policy)
        if self._studio:
            self._studio.wanted, self._studio.finished = assignment.segments, []
        with blaming("the environment"):
            episodes = self._play(assignment, has_policy=policy is not None)

        chunk = pack([stretch for lane in self._lanes for stretch in lane.take_stretches()], self._task.spec)
        if self._task.spec.kind == "vector" and not np.isfinite(chunk.frames).all():
            raise BadInputError("the environment gave an observation with NaN or infinity in it")
        if self._scorer:
            if reward:
                self._scorer.load(reward)
            chunk = self._scorer.score(chunk)
        elif not np.isfinite(chunk.rewards).all():
            raise BadInputError("the environment gave a reward of NaN or infinity")
        candidates = self._studio.finished if self._studio else []
        predicted = float(chunk.rewards.sum() / assignment.steps) if chunk.reward_version else None
        return ActorReport(assignment.steps, episodes, len(candidates), predicted), chunk, candidates

    def _play(self, assignment: Assignment, has_policy: bool) -> list[Episode]:
        lanes, episodes = self._open_lanes(assignment.envs or self._envs), []
        steps_left = range(assignment.steps, 0, -len(lanes))
        self._explorer.plan(len(steps_left), assignment.global_step, has_policy)
        for left in steps_left:
            actions = self._explorer.act(min(left, len(lanes)), self._decide)
            for index, played in enumerate(self._task.actions.decode(actions)):
                if episode := lanes[index].step(actions[index], played):
                    episodes.append(episode)
                    self._explorer.new_episode(index)
        return episodes

    def _decide(self, lanes: Iterable[int]) -> np.ndarray:
        observations = np.array([self._lanes[index].frames for index in lanes])
        return self._policy.sample(observations.reshape(-1, *self._task.spec.observation_shape), self._rng)

    def evaluate(self, policy: Weights, seeds: Sequence[int]) -> list[Episode]:
        self._policy.load(policy)
        return evaluation.evaluate(self._task, self._policy, seeds)

    def demonstrate(self, policy: Weights) -> Clip:
        camera = self._studio and self._studio.camera
        assert camera
        self._policy.load(policy)
        return evaluation.demonstrate(self._task, self._policy, camera, self._seed())
