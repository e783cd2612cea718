"""Taking a run's checkpoints, and going on from one."""

import contextlib
import itertools
import math
import threading
import time
from collections.abc import Callable

from rayward.runs import checkpoints
from rayward.runs.checkpoints import Position, Training
from rayward.runs.folder import RunFolder
from rayward.supervisor.agent_flow import AgentFlow
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import Counters
from rayward.supervisor.teaching_flow import Fit, TeachingFlow
from rayward.supervisor.workers import Worker, WorkerGroup
from rayward_core.errors import BadInputError
from rayward_core.weights import State, Weights

REPLAY_PART_BYTES = 64 << 20
POLL_SECONDS = 0.05
RETRY_SECONDS = 1


class Checkpointer:
    def __init__(
        self,
        job: Job,
        group: WorkerGroup,
        folder: RunFolder,
        counters: Counters,
        agent: AgentFlow,
        teaching: TeachingFlow | None,
    ) -> None:
        self._job, self._group, self._folder = job, group, folder
        self._counters, self._agent, self._teaching = counters, agent, teaching
        self._due_at = time.monotonic() + job.config.run.checkpoint_seconds
        self._policy: Weights | None = None
        self._replay_parts: int | None = None
        """How many the checkpoint has that the run goes on from, if there is one."""
        self.trouble: str | None = None
        self.is_waiting = False
        """Whether the last checkpoint waits for room."""

    def _wait(self, until: Callable[[], object]) -> None:
        while not until():
            self._group.settle(POLL_SECONDS)

    def restore(self) -> None:
        """Goes on from the folder's checkpoint, if it has one. `finish_restoring` does what has to wait for roles."""
        if not (saved := checkpoints.load_training(self._folder)):
            self._agent.restore_learner()
            return
        counters, agent, position = self._counters, self._agent, saved.position
        counters.steps = counters.steps_granted = position.steps
        counters.samples = counters.samples_granted = position.samples
        counters.filled_from = position.filled_from
        agent.episodes.extend(position.episodes)
        agent.first_returns = position.first_returns
        agent.learner_state = saved.learner
        agent.restore_learner()
        if teaching := self._teaching:
            teaching.fit = Fit(position.fitted_changes, position.fit, saved.fitter)
            teaching.disputes = position.disputes
            teaching.restore_fitter()
        self._replay_parts = position.replay_parts

    def finish_restoring(self, stop: threading.Event) -> bool:
        """On a cluster the roles may wait long for nodes. Returns False if the run is stopped meanwhile."""
        if self._replay_parts is None:
            return True
        replay, teaching = self._agent.replay, self._teaching
        self._wait(lambda: stop.is_set() or not (teaching and teaching.fit.state) or teaching.weights)
        # A power cut can take parts with it, and the rest serves as well.
        with contextlib.suppress(BadInputError):
            for number, index in zip(range(self._replay_parts), itertools.cycle(range(len(replay.shards)))):
                if not stop.is_set():
                    replay.update(index, "add_state", checkpoints.load_replay_part(self._folder, number))
                    self._wait(lambda: stop.is_set() or not any(shard.in_flight for shard in replay.shards))
        if replay.shards and not replay.transitions:
            self._counters.refill()
        return not stop.is_set()

    def keep_up(self) -> None:
        """Starts a checkpoint when one is due."""

        def rest() -> None:
            self._due_at = time.monotonic() + self._job.config.run.checkpoint_seconds

        def write(checkpoint: tuple[State, Weights]) -> None:
            self._take(checkpoint)
            self._try_writing()
            rest()

        if time.monotonic() > self._due_at and self._agent.learner.process:
            self._due_at = math.inf
            self._agent.learner.call("checkpoint", then=write, lost=rest, aside=True)

    def _take(self, checkpoint: tuple[State, Weights]) -> None:
        self._agent.learner_state, self._policy = checkpoint

    def save(self, stop: threading.Event, earlier: Weights | None = None) -> Weights | None:
        """Takes a checkpoint now, with replay, and returns its policy: the learner's, or else the `earlier` one.

        A stop doesn't wait for a learner that has yet to start, and so knows nothing that the last checkpoint lacks.
        """
        learner, taken = self._agent.learner, list[tuple[State, Weights]]()
        while not taken:
            if stop.is_set() and not learner.process:
                return None
            if not learner.in_flight:
                learner.call("checkpoint", then=taken.append)
            self._group.settle(POLL_SECONDS)
        self._take((taken[0][0], earlier or taken[0][1]))
        while not self._try_writing():
            self.is_waiting = True
            time.sleep(RETRY_SECONDS)
        self.is_waiting = False
        if self._job.config.run.keep_replay and self._agent.replay.transitions:
            try:
                self._write_training(replay_parts=self._save_replay())
            except OSError as error:
                checkpoints.discard_replay(self._folder)
                self.trouble = f"Replay was not saved, so a resumed run will fill it again: {error.strerror}."
        return self._policy

    def _try_writing(self) -> bool:
        """Writes what the supervisor holds. On a full disk the checkpoint before it stands."""
        spec = self._job.task.spec
        try:
            # The state goes first, so that a policy without one can only mean that it has been lost.
            self._write_training(replay_parts=0)
            checkpoints.discard_replay(self._folder)
            if self._policy:
                checkpoints.save(self._folder, "policy", self._policy, spec)
            if self._teaching and self._teaching.weights:
                checkpoints.save(self._folder, "reward", self._teaching.weights, spec)
        except OSError as error:
            self.trouble = f"Checkpoints can't be saved: {error.strerror}. At its end the run will wait until they can."
            return False
        self.trouble = None
        return True

    def _write_training(self, replay_parts: int) -> None:
        counters, agent, fit = self._counters, self._agent, self._teaching.fit if self._teaching else Fit()
        position = Position(
            counters.steps,
            counters.samples,
            counters.filled_from,
            fit.changes,
            fit.report,
            [*agent.episodes],
            replay_parts,
            agent.first_returns,
            self._teaching.disputes if self._teaching else {},
            counters.extension.began,
        )
        checkpoints.save_training(self._folder, Training(position, agent.learner_state, fit.state))

    def _save_replay(self) -> int:
        """A part from each shard in turn, which keeps them roughly in the order of their age."""
        keys, parts = dict.fromkeys(self._agent.replay.shards, 0), 0
        while keys:
            for shard in list(keys):
                part, keys[shard] = self._part_of(shard, keys[shard])
                if part:
                    checkpoints.save_replay_part(self._folder, parts, part)
                    parts += 1
                else:
                    del keys[shard]
        return parts

    def _part_of(self, shard: Worker, key: int) -> tuple[State, int]:
        replies: list[tuple[State, int]] = []
        shard.call("get_state", key, REPLAY_PART_BYTES, then=replies.append, lost=lambda: replies.append(({}, key)))
        self._wait(lambda: replies)
        return replies[0]
