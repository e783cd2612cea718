"""A run folder with queued questions, made without Ray."""

import contextlib

from actors.actor import Actor, Assignment
from actors.recording import Recording
from labeling.sampler import Sampler
from labeling.store import records
from labeling.teachers.person import Person
from rayward.launch import preflight
from rayward.launch.compose import compose
from rayward.launch.new_run import create_run
from rayward.runs.labels import open_ledger
from rayward_core.preferences import Label
from reward_model.predictor import RewardPredictor
from tests.support.inline import UNPROBED
from tests.support.samples import TASKS


def stopped_run(path, questions, answers=(), env=f"{TASKS}:Counting", settings=None):
    """`answers` holds (labeller, choice) for the first questions."""
    job = preflight.check(*compose(env, UNPROBED | {"labeling.segment_steps": 25} | (settings or {})))
    folder = create_run(job, path, started=0)
    folder.write_status(folder.read_status() | {"state": "stopped"})
    if questions:
        actor = Actor(job.task, job.config.actors, None, 0, recording=Recording(25, camera=job.camera))
        ensemble = RewardPredictor(job.task.spec, job.config.reward_model)
        sampler = Sampler(job.config.labeling, ensemble, 0, Person(), film=job.camera.film)
        sampler.offer(actor.collect(Assignment(800, segments=99))[2])
        pairs = sampler.ask(questions, step=800).pairs
        labels = [Label(pair.id, choice, name, seconds=3) for pair, (name, choice) in zip(pairs, answers, strict=False)]
        with contextlib.closing(open_ledger(folder)) as ledger:
            ledger.append(records.entries(pairs, labels))
    return path
