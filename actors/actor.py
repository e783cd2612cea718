"""The first process: steps several environments under the latest policy."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from actors import evaluation
from actors.exploration import Explorer
from actors.instance import Instance
from actors.recording import Recorder, Recording
from actors.rollout import Rollout
from actors.settings import ActorSettings
from actors.stretches import pack
from actors.task import Task
from actors.watchdog import TimedOutError, watchdog
from rayward_core.errors import BadInputError
from rayward_core.experience import Chunk, Episode, Policy, Scorer
from rayward_core.preferences import Candidate, Clip
from rayward_core.specs import MASK
from rayward_core.weights import Weights

EVALUATION_TURN_SECONDS = 0.5
"""An evaluation comes back this often, so that the run can stop and close its environments."""


@dataclass(frozen=True)
class Assignment:
    steps: int
    global_step: int = 0
    segments: int = 0
    """How many candidate segments to start recording."""
    instances: range | None = None
    """The numbers of the copies that share the steps. By default they are the first `actors.envs`."""
    searches: bool = False
    """The usual random play has shown the teacher nothing to prefer."""


@dataclass(frozen=True)
class Contest:
    steps: int
    """Each agent plays at most this many."""
    instance: int = 0


@dataclass(frozen=True)
class ActorReport:
    steps: int
    episodes: list[Episode]
    candidates: int
    predicted_reward: float | None = None
    """The mean over these steps."""
    failures: Sequence[str] = ()
    """Why environments were made again, since the last report."""


class Actor:
    """With a `scorer`, chunks carry the learned reward and the true one stays out of them.

    Its copies of the environment serve training, contests, previews and evaluation in turn. With no `policy` it can
    only play at random.
    """

    def __init__(
        self,
        task: Task,
        settings: ActorSettings,
        policy: Policy | None,
        seed: int,
        scorer: Scorer | None = None,
        recording: Recording | None = None,
    ) -> None:
        self._task, self._scorer, self._recording = task, scorer, recording
        self._policy = cast(Policy, policy)
        self._rng = np.random.default_rng(seed)
        self._explorer = Explorer(settings, task.actions, self._rng)
        self._usual = range(settings.envs)
        self._instances: dict[int, Instance] = {}
        self._rollouts: dict[int, Rollout] = {}
        self._evaluation: evaluation.Evaluation | None = None

    @contextlib.contextmanager
    def _playing(self) -> Iterator[None]:
        try:
            with watchdog.watching():
                yield
        except TimedOutError as error:
            # A simulator that hung may have left the process in any state, so this error asks for a new actor.
            self.close()
            raise TimeoutError(str(error)) from None

    def _instance(self, number: int) -> Instance:
        if number not in self._instances:
            is_filmed = bool(self._recording and self._recording.camera)
            self._instances[number] = Instance(self._task.family, is_filmed, number)
        return self._instances[number]

    def _rollout(self, number: int) -> Rollout:
        if number not in self._rollouts:
            instance, recording = self._instance(number), self._recording
            recorder = Recorder(recording, instance, self._task.spec, self._rng) if recording else None
            self._rollouts[number] = Rollout(self._task, instance, self._seed(), recorder)
        return self._rollouts[number]

    def _borrow(self, number: int) -> Instance:
        """Its training episode is cut off, as by a time limit."""
        self._rollouts.pop(number, None)
        return self._instance(number)

    def close(self) -> None:
        """Closes all its copies. Later work opens them again."""
        with watchdog.watching():
            for instance in self._instances.values():
                instance.close()
        self._instances, self._rollouts, self._evaluation = {}, {}, None

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))

    def collect(
        self,
        assignment: Assignment,
        policy: Weights | None = None,
        reward: Weights | None = None,
        demonstrated: Chunk | None = None,
    ) -> tuple[ActorReport, Chunk, list[Candidate]]:
        """Plays exactly `assignment.steps` steps. With no `policy` they are random, and with no `reward` scored 0.

        The `demonstrated` steps join the chunk, and are scored with it.
        """
        if policy:
            self._policy.load(policy)
        if self._recording:
            self._recording.plan(assignment.segments, assignment.steps)
        with self._playing():
            rollouts, episodes = list(map(self._rollout, assignment.instances or self._usual)), []
            # A step in which the environment fails has to be made up for.
            while left := assignment.steps - sum(rollout.steps_held for rollout in rollouts):
                turns = -(-left // len(rollouts))
                self._explorer.plan(turns, assignment.global_step, policy is not None, assignment.searches)
                episodes += self._play(rollouts, left)

        chunk = pack([stretch for rollout in rollouts for stretch in rollout.take_stretches()], self._task.spec)
        if not self._task.spec.can_hold(chunk.frames):
            raise BadInputError("the environment gave an observation with NaN or infinity in it")
        played = len(chunk)
        chunk = Chunk.join([chunk, demonstrated]) if demonstrated else chunk
        if self._scorer and reward:
            self._scorer.load(reward)
            chunk = self._scorer.score(chunk)
        elif self._scorer:
            chunk = dataclasses.replace(chunk, rewards=np.zeros_like(chunk.rewards))
        elif not np.isfinite(chunk.rewards).all():
            raise BadInputError("the environment gave a reward of NaN or infinity")
        candidates = self._recording.finished if self._recording else []
        predicted = float(chunk.rewards[:played].sum() / assignment.steps) if chunk.reward_version else None
        failures = [cause for instance in self._instances.values() for cause in instance.take_failures()]
        return ActorReport(assignment.steps, episodes, len(candidates), predicted, failures), chunk, candidates

    def _play(self, rollouts: Sequence[Rollout], steps: int) -> list[Episode]:
        def decide(indices: np.ndarray, noise: np.ndarray) -> np.ndarray:
            stacks = np.array([rollouts[index].frames for index in indices])
            return self._policy.sample(self._task.spec.joined(stacks), noise, self._rng)

        episodes = []
        for left in range(steps, 0, -len(rollouts)):
            actions = self._explorer.act(min(left, len(rollouts)), decide)
            if self._task.spec.masked:
                masks = np.array([rollout.frames[-1][MASK] for rollout in rollouts[: len(actions)]])
                actions = self._task.actions.made_legal(actions, masks, self._rng)
            for index, played in enumerate(self._task.actions.decode(actions)):
                if episode := rollouts[index].step(actions[index], played):
                    episodes.append(episode)
                    self._explorer.new_episode(index)
        return episodes

    def contest(
        self, contest: Contest, earlier: Weights | None, later: Weights
    ) -> tuple[None, list[tuple[Candidate, Candidate]]]:
        """Two agents play greedily from the same start. Gives their segments, paired by the moment of the episode.

        With no `earlier` policy, that one plays at random.
        """
        seed = self._seed()
        with self._playing():
            return None, list(zip(*(self._perform(one, contest, seed) for one in (earlier, later)), strict=False))

    def _perform(self, policy: Weights | None, contest: Contest, seed: int) -> list[Candidate]:
        assert self._recording
        task, instance = self._task, self._borrow(contest.instance)
        recording = dataclasses.replace(self._recording, wanted=contest.steps, chance=1, finished=[])
        if policy:
            # A first policy may have to load torch, which is no step of the environment's.
            watchdog.allow(0)
            self._policy.load(policy)
        rollout = Rollout(task, instance, seed, Recorder(recording, instance, task.spec, self._rng))
        for _ in range(contest.steps):
            seen = task.spec.joined(np.array(rollout.frames))
            actions = self._policy(seen) if policy else task.random_actions(seen, self._rng)
            if rollout.step(actions[0], task.actions.decode(actions)[0]) and recording.finished:
                break
        return recording.finished

    def evaluate(self, policy: Weights, seeds: Sequence[int], instances: range) -> list[Episode] | None:
        """None says that it isn't done, and goes on with the next call."""
        if not self._evaluation:
            self._policy.load(policy)
            self._evaluation = evaluation.Evaluation(self._task, self._policy, [*map(self._borrow, instances)], seeds)
        until = time.monotonic() + EVALUATION_TURN_SECONDS
        with self._playing():
            while (episodes := self._evaluation.advance()) is None:
                if time.monotonic() > until:
                    return None
        self._evaluation = None
        return episodes

    def preview(self, policy: Weights, number: int) -> Clip | None:
        camera = self._recording and self._recording.camera
        assert camera
        self._policy.load(policy)
        instance = self._borrow(number)
        with self._playing():
            try:
                return evaluation.preview(self._task, instance, self._policy, camera, self._seed())
            except Exception as error:
                instance.recover(error)
                return None


def random_candidates(
    task: Task, settings: ActorSettings, recording: Recording, count: int, seed: int
) -> list[Candidate]:
    """One copy plays at random for so many segments' steps."""
    actor = Actor(task, dataclasses.replace(settings, envs=1), None, seed, recording=recording)
    assignment = Assignment(recording.segment_steps, segments=recording.segment_steps)
    with contextlib.closing(actor):
        return [candidate for _ in range(count) for candidate in actor.collect(assignment)[2]]
