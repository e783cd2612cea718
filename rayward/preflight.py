"""Everything that can be refused before Ray starts."""

from pathlib import Path

import psutil

from actors.cameras import camera_for
from actors.task import Task
from labeling.teachers import find_teacher
from rayward import checkpoints
from rayward.config.schema import Config
from rayward.run_folder import RunFolder
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError
from replay_server.shard import replay_bytes

PROCESS_BYTES = 350 << 20
"""About what a role holds before it has any data."""
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check(config: Config, task: Task) -> Job:
    human = find_teacher(config.labeling.teacher) is None and config.asks_teacher and config.labeling.labels > 0
    _check_memory(config, task)
    if config.learner.device not in ("auto", "cpu"):
        # Imported late, because torch takes over a second to load.
        from rayward_nets.compute import Compute

        Compute.choose(task.spec, config.learner.device)
    if config.run.reward_from:
        _, spec = checkpoints.load(RunFolder.open(config.run.reward_from), "reward")
        if spec != task.spec:
            raise BadInputError(f"the reward of {config.run.reward_from} is for {spec}, and this task has {task.spec}")
    notices = []
    if task.game and config.learns_reward and not config.env.hidden_boxes:
        notices.append(
            f"The score of {task.game} is not hidden from the agent and the reward model: set env.hidden_boxes."
        )
    return Job(config, task, camera_for(task) if human else None, tuple(notices))


def _check_memory(config: Config, task: Task) -> None:
    replay = replay_bytes(task.spec, config.replay, config.actors.chunk_steps)
    processes = PROCESS_BYTES * (config.actors.count + 3)
    memory = psutil.virtual_memory().total
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    if replay + processes > memory:
        raise BadInputError(
            f"replay needs {replay / 1e9:.1f} GB and the processes {processes / 1e9:.1f} GB, but this machine has "
            f"{memory / 1e9:.1f} GB of memory: lower replay.capacity or --actors"
        )
