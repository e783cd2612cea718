"""Whether a run fits in this machine's memory."""

import dataclasses
from pathlib import Path

import psutil

from rayward.supervisor import sizes
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError
from replay_server.shard import replay_bytes

PROCESS_BYTES = 300 << 20
"""About what a role holds before it has any data."""
WEIGHT_BYTES = 4 * 16
"""A weight has a gradient, a target and two moments, and most of those are copied on the way to a checkpoint."""
ACTIVATION_BYTES = 4 * 3
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def of_replay(job: Job) -> int:
    if job.config.on_policy:
        return 0
    share = job.task.family.compressed_share
    return replay_bytes(job.task.spec, job.config.replay_in_use, job.outline.stretch_steps, share)


def needs(job: Job, actors: int) -> dict[str, int]:
    """Bytes, by the settings that would lower them."""
    config, spec = job.config, job.task.spec
    policy, reward, labeling = sizes.of_policy(config, spec), sizes.of_reward(config, spec), config.labeling
    networks = sizes.networks(config, spec)
    rows = config.chunk if config.on_policy else 2 * config.learner.batch_size
    found = {
        "replay.capacity": of_replay(job),
        "--actors or --shards": PROCESS_BYTES * (config.processes - config.actors.count + actors + 2),
        "actors.envs or actors.chunk_steps": 3 * config.chunk * spec.frame_bytes * (1 if config.on_policy else actors),
        "learner.hidden, or the size of an observation": policy.weights * (networks * WEIGHT_BYTES + 8 * actors),
        "learner.batch_size, or the size of an observation": networks * rows * policy.activations * ACTIVATION_BYTES,
    }
    if config.learns_reward:
        found["reward_model.hidden, or the size of an observation"] = reward.weights * (WEIGHT_BYTES + 8 * actors)
    if config.asks_teacher:
        steps = 2 * config.reward_model.batch_size * labeling.segment_steps
        segments = 2 * min(labeling.labels, config.reward_model.window or labeling.labels)
        segments += min(2 * labeling.pool, config.run.steps // labeling.segment_steps)
        found["labeling.segment_steps, or the size of an observation"] = steps * reward.activations * ACTIVATION_BYTES
        found["--labels or labeling.pool"] = segments * (labeling.segment_steps + spec.stack) * spec.frame_bytes
    return found


def check(job: Job, actors: int) -> None:
    wanted, memory = needs(job, actors), psutil.virtual_memory().total
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    if sum(wanted.values()) > memory:
        raise BadInputError(
            f"the run needs about {sum(wanted.values()) / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory / 1e9:.1f} GB: lower {max(wanted, key=wanted.__getitem__)}"
        )


def check_whole_replay(job: Job) -> None:
    """A capacity that the user has asked for must fit, even if this run is too short to fill it."""
    run = dataclasses.replace(job.config.run, steps=job.config.replay.capacity)
    check(dataclasses.replace(job, config=dataclasses.replace(job.config, run=run)), job.config.actors.count)
