"""The first process: steps several environments under the latest policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import gymnasium
import numpy as np

from actors import evaluation
from actors.exploration import Explorer
from actors.recording import Recorder, Recording
from actors.rollout import Rollout
from actors.settings import ActorSettings
from actors.stretches import pack
from actors.task import Task
from rayward_core.errors import BadInputError
from rayward_core.experience import Chunk, Episode, Policy, Scorer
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
        recording: Recording | None = None,
    ) -> None:
        self._task, self._policy, self._scorer, self._recording = task, policy, scorer, recording
        self._rng = np.random.default_rng(seed)
        self._explorer = Explorer(settings, task.actions, self._rng)
        self._envs = settings.envs
        self._rollouts: list[Rollout] = []
        self._previewed: gymnasium.Env | None = None

    def _open_rollouts(self, count: int) -> list[Rollout]:
        """They are made as they are needed: in a shared round an actor plays only some."""
        task, recording = self._task, self._recording
        while len(self._rollouts) < count:
            env = task.make(render=bool(recording and recording.camera))
            recorder = Recorder(recording, env, task.spec, self._rng) if recording else None
            self._rollouts.append(Rollout(task, env, self._seed(), recorder))
        return self._rollouts[:count]

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))

    def collect(
        self, assignment: Assignment, policy: Weights | None = None, reward: Weights | None = None
    ) -> tuple[ActorReport, Chunk, list[Candidate]]:
        """Plays exactly `assignment.steps` steps, at random until there is a policy."""
        if policy:
            self._policy.load(policy)
        if self._recording:
            self._recording.plan(assignment.segments, assignment.steps)
        with blaming("the environment"):
            episodes = self._play(assignment, has_policy=policy is not None)

        chunk = pack([stretch for rollout in self._rollouts for stretch in rollout.take_stretches()], self._task.spec)
        if not self._task.spec.can_hold(chunk.frames):
            raise BadInputError("the environment gave an observation with NaN or infinity in it")
        if self._scorer:
            if reward:
                self._scorer.load(reward)
            chunk = self._scorer.score(chunk)
        elif not np.isfinite(chunk.rewards).all():
            raise BadInputError("the environment gave a reward of NaN or infinity")
        candidates = self._recording.finished if self._recording else []
        predicted = float(chunk.rewards.sum() / assignment.steps) if chunk.reward_version else None
        return ActorReport(assignment.steps, episodes, len(candidates), predicted), chunk, candidates

    def _play(self, assignment: Assignment, has_policy: bool) -> list[Episode]:
        rollouts, episodes = self._open_rollouts(assignment.envs or self._envs), []
        steps_left = range(assignment.steps, 0, -len(rollouts))
        self._explorer.plan(len(steps_left), assignment.global_step, has_policy)
        for left in steps_left:
            actions = self._explorer.act(min(left, len(rollouts)), self._decide)
            for index, played in enumerate(self._task.actions.decode(actions)):
                if episode := rollouts[index].step(actions[index], played):
                    episodes.append(episode)
                    self._explorer.new_episode(index)
        return episodes

    def _decide(self, rollouts: Iterable[int]) -> np.ndarray:
        stacks = np.array([self._rollouts[index].frames for index in rollouts])
        return self._policy.sample(self._task.spec.joined(stacks), self._rng)

    def evaluate(self, policy: Weights, seeds: Sequence[int]) -> list[Episode]:
        self._policy.load(policy)
        return evaluation.evaluate(self._task, self._policy, seeds)

    def preview(self, policy: Weights) -> Clip | None:
        """Its environment stays open, since closing one can end the drawing of all others in the process."""
        camera = self._recording and self._recording.camera
        assert camera
        self._policy.load(policy)
        self._previewed = self._previewed or self._task.make(render=True)
        return evaluation.preview(self._task, self._previewed, self._policy, camera, self._seed())
