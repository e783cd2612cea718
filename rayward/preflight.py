"""Everything that can be refused before Ray starts."""

from dataclasses import replace
from pathlib import Path

import psutil

from actors.cameras import camera_for
from actors.task import Task
from labeling.selection import find_selector
from labeling.teachers import find_teacher
from rayward import labels
from rayward.config.schema import Config
from rayward.links import listen
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError
from replay_server.shard import replay_bytes

PROCESS_BYTES = 300 << 20
"""About what a role holds before it has any data."""
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check(config: Config, task: Task) -> Job:
    """What holds wherever the run goes."""
    human = find_teacher(config.labeling.teacher) is None and config.asks_teacher and config.labeling.labels > 0
    find_selector(config.labeling.selector)
    if config.reward_model.loss != "bradley_terry":
        # Imported late, because torch takes over a second to load.
        from reward_model.losses import find_loss

        find_loss(config.reward_model.loss)
    notices = []
    if task.game and config.learns_reward and not config.env.hidden_boxes:
        notices.append(
            f"The score of {task.game} is not hidden from the agent and the reward model: set env.hidden_boxes."
        )
    return Job(config, task, camera_for(task) if human else None, tuple(notices))


def check_machine(config: Config, task: Task) -> None:
    """For a run that stays here."""
    check_memory(config, task, config.actors.count)
    listen(config.labeling.host, config.labeling.port).close()
    if config.run.metrics_port:
        listen("127.0.0.1", config.run.metrics_port).close()
    labels.check_store(config.labeling.store)
    if config.learner.device not in ("auto", "cpu"):
        from rayward_nets.compute import Compute

        Compute.choose(task.spec, config.learner.device)


def check_whole_replay(config: Config, task: Task) -> None:
    """A capacity that the user has asked for must fit, even if this run is too short to fill it."""
    check_memory(replace(config, run=replace(config.run, steps=config.replay.capacity)), task, config.actors.count)


def replay_memory(config: Config, task: Task) -> int:
    return 0 if config.on_policy else replay_bytes(task.spec, config.replay_in_use, config.actors.chunk_steps)


def check_memory(config: Config, task: Task, actors: int) -> None:
    replay, processes = replay_memory(config, task), PROCESS_BYTES * (actors + 3)
    memory = psutil.virtual_memory().total
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    if replay + processes > memory:
        raise BadInputError(
            f"replay needs {replay / 1e9:.1f} GB and the processes {processes / 1e9:.1f} GB, but this machine has "
            f"{memory / 1e9:.1f} GB of memory: lower replay.capacity or --actors"
        )
