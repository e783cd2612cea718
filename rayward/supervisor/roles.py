"""Wiring each role to its collaborators. Imports are local: a role's process loads only what it uses."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rayward.supervisor.outline import Outline
from rayward_core.deferred import Deferred

if TYPE_CHECKING:
    from actors.actor import Actor
    from labeling.sampler import Sampler
    from labeling.teachers.function import Answerer
    from learner.acting import NetworkPolicy
    from learner.base import Learner
    from rayward.supervisor.job import Job
    from replay_server.shard import Shard
    from reward_model.fitter import Fitter
    from reward_model.predictor import RewardPredictor


def part_of(job: "Job", build: Callable[[Any, int], Any]) -> "Job | Outline":
    """What that role is built from."""
    return job.outline if build in (shard, learner, fitter) else job


def _network(make: Callable[[Outline], Any], job: "Job") -> Any:
    """A person's first questions need no network, and shouldn't wait while torch loads."""
    return Deferred(lambda: make(job.outline)) if job.asks_people else make(job.outline)


def _policy(job: Outline) -> "NetworkPolicy":
    from learner.acting import NetworkPolicy

    return NetworkPolicy(job.spec, job.config.learner, job.config.algorithm)


def _predictor(job: Outline) -> "RewardPredictor":
    from reward_model.predictor import RewardPredictor

    return RewardPredictor(job.spec, job.config.reward_model)


def actor(job: "Job", number: int) -> "Actor":
    from actors.actor import Actor
    from actors.recording import Recording

    config = job.config
    scorer = _network(_predictor, job) if config.learns_reward else None
    recording = Recording(config.labeling.segment_steps, job.needs, job.camera) if config.asks_teacher else None
    seed = config.seed("actor", number, job.first_step)
    return Actor(job.task, config.actors, _network(_policy, job), seed, scorer, recording)


def shard(job: Outline, number: int) -> "Shard":
    from replay_server.shard import Shard

    config, seed = job.config, job.config.seed("shard", number, job.first_step)
    return Shard(job.spec, config.replay_in_use, job.stretch_steps, config.learner.gamma, seed)


def learner(job: Outline, number: int) -> "Learner":
    from learner.base import learner_class
    from rayward_nets.compute import dedicate_process

    config = job.config
    dedicate_process(config.learner.threads, config.learner.hidden)
    return learner_class(config.algorithm)(job.spec, config.learner, config.seed("learner", number, job.first_step))


def sampler(job: "Job", number: int) -> "Sampler":
    from labeling.sampler import Sampler
    from labeling.teachers import find_teacher

    settings, seed = job.config.labeling, job.config.seed("sampler", number, job.first_step)
    film = job.camera.film if job.camera and job.asks_people else None
    return Sampler(settings, _network(_predictor, job), seed, find_teacher(settings.teacher), film)


def teacher(job: "Job", number: int) -> "Answerer":
    from labeling.teachers.function import Answerer, FunctionTeacher
    from rayward_core.user_code import load_function

    function = FunctionTeacher(load_function(job.config.labeling.teacher))
    return Answerer(function, job.camera.pictures if job.camera else None)


def fitter(job: Outline, number: int) -> "Fitter":
    from rayward_nets.compute import dedicate_process
    from reward_model.bayesian.fitter import BayesianFitter
    from reward_model.network.fitter import NetworkFitter

    dedicate_process()
    # With no end to an episode, a constant added to the reward changes nothing, and only burdens the learner.
    centred = job.config.env.ending == "hidden"
    arguments = job.spec, job.config.reward_model, centred, job.config.seed("fitter")
    if job.config.reward_model.kind == "bayesian":
        return BayesianFitter(*arguments)
    return NetworkFitter(*arguments, job.fitter_device)
