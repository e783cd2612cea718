"""A run folder with queued questions, made without Ray."""

import contextlib

from actors.actor import Actor, Assignment
from actors.recording import Studio
from labeling.sampler import Sampler
from labeling.store import records
from rayward import preflight
from rayward.config.compose import compose
from rayward.labels import open_ledger
from rayward.new_run import create_run
from rayward_core.preferences import Label
from reward_model.predictor import RewardPredictor
from tests.support.samples import TASKS


def stopped_run(path, questions, answers=(), env=f"{TASKS}:Counting", settings=None):
    """`answers` holds (labeller, choice) for the first questions."""
    job = preflight.check(*compose(env, settings or {}))
    folder = create_run(job, path, started=0)
    folder.write_status(folder.read_status() | {"state": "stopped"})
    if questions:
        actor = Actor(job.task, job.config.actors, None, 0, studio=Studio(25, camera=job.camera))
        judge = RewardPredictor(job.task.spec, job.config.reward_model)
        sampler = Sampler(job.config.labeling, judge, 0, film=job.camera.film)
        sampler.offer(actor.collect(Assignment(800, segments=99))[2])
        pairs = sampler.ask(questions, step=800)[1]
        labels = [Label(pair.id, choice, name, seconds=3) for pair, (name, choice) in zip(pairs, answers, strict=False)]
        with contextlib.closing(open_ledger(folder)) as ledger:
            ledger.append(records.entries(pairs, labels))
    return path
