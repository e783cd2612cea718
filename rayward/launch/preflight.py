"""Everything that can be refused before Ray starts."""

import re
import subprocess
import sys
from collections.abc import Sequence

import cloudpickle

from actors.cameras import Camera
from actors.task import Task
from labeling.selection import find_selector
from labeling.teachers import Teacher, find_teacher
from labeling.teachers.person import Person
from rayward.config.schema import Config
from rayward.runs import labels
from rayward.server.links import listen
from rayward.supervisor import memory
from rayward.supervisor.job import Job
from rayward_core.errors import BadInputError, unknown
from rayward_core.preferences import Needs
from rayward_core.user_code import blaming


def needs_of(config: Config) -> Needs:
    """What the teacher has to see, if it is asked anything."""
    return find_teacher(config.labeling.teacher).needs if config.asks_teacher and config.labeling.labels else Needs()


def check(config: Config, task: Task, notices: Sequence[str] = ()) -> Job:
    """Checks what holds wherever the run goes."""
    teacher, needs = find_teacher(config.labeling.teacher), needs_of(config)
    find_selector(config.labeling.selector)
    if config.run.reproducible and isinstance(teacher, Person) and needs.pictures:
        raise BadInputError("--reproducible needs a scripted --teacher, since no person answers the same way twice")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", config.learner.device):
        raise unknown("device", config.learner.device, ["auto", "cpu", "cuda"])
    config.check_instances(config.actors.count)
    _check_torch_code(config, task)
    camera = _camera_for(task, teacher) if needs.pictures else None
    job = Job(
        config,
        task,
        needs,
        camera,
        (*notices, *task.measures.notices, *task.family.notices(task, config.learns_reward)),
    )
    with blaming("packing the run's Python objects for its other processes"):
        cloudpickle.dumps(job)
    return job


def _check_torch_code(config: Config, task: Task) -> None:
    """The imports are late, because torch takes over a second to load."""
    if config.reward_model.loss != "bradley_terry" and config.asks_teacher:
        from reward_model.losses import find_loss

        find_loss(config.reward_model.loss)
    for reference in filter(None, (config.learner.encoder, config.reward_model.encoder)):
        from rayward_nets.encoders import OwnEncoder

        OwnEncoder({part.name: part.input_shape(task.spec.stack) for part in task.spec.parts}, reference)


def _camera_for(task: Task, teacher: Teacher) -> Camera:
    try:
        return task.camera()
    except BadInputError as error:
        who, other = (
            ("a person", "use a scripted --teacher")
            if isinstance(teacher, Person)
            else ("the teacher", "mark it with @rayward.compares(pictures=False)")
        )
        raise BadInputError(
            f"{who} needs clips to compare, but {error}. Let the environment return a picture from render(), "
            f"as with render_mode='rgb_array', or {other}"
        ) from error


def check_machine(job: Job) -> None:
    """Checks this machine, for a run that stays here."""
    config = job.config
    memory.check(job, config.actors.count)
    listen(config.labeling.host, config.labeling.port).close()
    if config.run.metrics_port:
        listen("127.0.0.1", config.run.metrics_port).close()
    labels.check_store(config.labeling.store)
    if config.learner.device not in ("auto", "cpu"):
        _check_gpu(config.learner.device)


def _check_gpu(device: str) -> None:
    """The trial has a process of its own, since whoever has used a card keeps some of it, or on some machines all."""
    trial = f"from rayward_nets.compute import refusal_of; print(refusal_of({device!r}))"
    if refusal := subprocess.run([sys.executable, "-P", "-c", trial], capture_output=True, text=True).stdout.strip():
        raise BadInputError(refusal)
