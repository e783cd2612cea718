"""A person's first questions, which the command makes while Ray starts."""

import contextlib
from collections.abc import Iterator

from actors.actor import random_candidates
from actors.cameras import Camera
from actors.recording import Recording
from rayward.supervisor import roles, schedule
from rayward.supervisor.job import Job
from rayward.supervisor.pacer import SEGMENTS_PER_QUESTION
from rayward_core.preferences import Candidate, Pair

QUESTIONS = 2
"""A person needs about as long for these as the run does to make its own."""
PLAYING_SECONDS = 2
MOST_SEGMENTS = 16


def opening_pairs(job: Job) -> Iterator[Pair]:
    """There are none unless the run would begin by asking about random play, and that is quick and safe here."""
    config, camera = job.config, job.camera
    begins_afresh = not (job.first_step or config.has_head_start or config.run.labels_from)
    if not (camera and job.asks_people and begins_afresh and job.task.family.is_known):
        return
    count = min(QUESTIONS, schedule.upfront_labels(config, job.extension))
    if not 0 < count * SEGMENTS_PER_QUESTION <= _affordable_segments(job, camera):
        return
    # The run's own roles will meet whatever goes wrong here, and they know how to recover from it or report it.
    with contextlib.suppress(Exception), contextlib.closing(camera):
        sampler = roles.sampler(job, 0)
        sampler.offer(random_segments(job, camera))
        for _ in range(count):
            yield from sampler.ask(1, step=0).pairs


def random_segments(job: Job, camera: Camera) -> list[Candidate]:
    config, count = job.config, max(2, _affordable_segments(job, camera))
    recording = Recording(config.labeling.segment_steps, camera=camera)
    return random_candidates(job.task, config.actors, recording, count, config.run.seed)


def _affordable_segments(job: Job, camera: Camera) -> int:
    measures = job.task.measures
    step_cost = measures.step_cost + (measures.picture_cost or 0) * camera.costly_poses
    return min(MOST_SEGMENTS, int(PLAYING_SECONDS / (job.config.labeling.segment_steps * step_cost)))
