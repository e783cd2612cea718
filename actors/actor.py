"""The first process: steps several environments under the latest policy."""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class ActorReport:
    steps: int
    episodes: list[Episode]
    candidates: int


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
        self._explorer = Explorer(settings, task.spec.actions, self._rng)
        self._lanes = []
        for _ in range(settings.envs):
            env = task.make(render=bool(studio and studio.camera))
            recorder = Recorder(studio, env, task.actions) if studio else None
            with blaming("the environment"):
                self._lanes.append(Lane(task, env, self._seed(), recorder))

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

        chunk = pack([stretch for lane in self._lanes for stretch in lane.take_stretches()])
        if self._task.spec.kind == "vector" and not np.isfinite(chunk.frames).all():
            raise BadInputError("the environment gave an observation with NaN or infinity in it")
        if self._scorer:
            if reward:
                self._scorer.load(reward)
            chunk = self._scorer.score(chunk)
        elif not np.isfinite(chunk.rewards).all():
            raise BadInputError("the environment gave a reward of NaN or infinity")
        candidates = self._studio.finished if self._studio else []
        return ActorReport(assignment.steps, episodes, len(candidates)), chunk, candidates

    def _play(self, assignment: Assignment, has_policy: bool) -> list[Episode]:
        lanes, episodes = self._lanes, []
        steps_left = range(assignment.steps, 0, -len(lanes))
        self._explorer.plan(len(steps_left), assignment.global_step, has_policy)
        greedy = np.zeros(len(lanes), np.int64)
        for left in steps_left:
            if has_policy:
                observations = np.array([lane.frames for lane in lanes])
                greedy = self._policy(observations.reshape(-1, *self._task.spec.observation_shape))
            for index, action in enumerate(self._explorer.act(greedy).tolist()[:left]):
                if episode := lanes[index].step(action):
                    episodes.append(episode)
                    self._explorer.new_episode(index)
        return episodes

    def evaluate(self, policy: Weights, seeds: Sequence[int]) -> list[Episode]:
        self._policy.load(policy)
        return evaluation.evaluate(self._task, self._policy, seeds)

    def demonstrate(self, policy: Weights) -> Clip:
        camera = self._studio and self._studio.camera
        assert camera
        self._policy.load(policy)
        return evaluation.demonstrate(self._task, self._policy, camera, self._seed())
