"""Wiring each role to its collaborators. Imports are local: a role's process loads only what it uses."""

from typing import TYPE_CHECKING

from rayward.supervisor.job import Job

if TYPE_CHECKING:
    from actors.actor import Actor
    from labeling.sampler import Sampler
    from labeling.teachers.function import Answerer
    from learner.base import Learner
    from replay_server.shard import Shard
    from reward_model.fitter import Fitter


def actor(job: Job, number: int) -> "Actor":
    from actors.actor import Actor
    from actors.recording import Recording
    from learner.acting import NetworkPolicy
    from reward_model.predictor import RewardPredictor

    config, spec = job.config, job.task.spec
    scorer = RewardPredictor(spec, config.reward_model) if config.learns_reward else None
    recording = Recording(config.labeling.segment_steps, job.needs, job.camera) if config.asks_teacher else None
    policy = NetworkPolicy(spec, config.learner, config.algorithm)
    return Actor(job.task, config.actors, policy, job.config.seed("actor", number, job.first_step), scorer, recording)


def shard(job: Job, number: int) -> "Shard":
    from replay_server.shard import Shard

    config, seed = job.config, job.config.seed("shard", number, job.first_step)
    return Shard(job.task.spec, config.replay_in_use, job.stretch_steps, config.learner.gamma, seed)


def learner(job: Job, number: int) -> "Learner":
    from learner.base import learner_class
    from rayward_nets.compute import dedicate_process

    config = job.config
    dedicate_process(config.learner.threads)
    return learner_class(config.algorithm)(
        job.task.spec, config.learner, config.seed("learner", number, job.first_step)
    )


def sampler(job: Job, number: int) -> "Sampler":
    from labeling.sampler import Sampler
    from labeling.teachers import find_teacher
    from reward_model.predictor import RewardPredictor

    settings, predictor = job.config.labeling, RewardPredictor(job.task.spec, job.config.reward_model)
    film = job.camera.film if job.camera and job.asks_people else None
    return Sampler(
        settings, predictor, job.config.seed("sampler", number, job.first_step), find_teacher(settings.teacher), film
    )


def teacher(job: Job, number: int) -> "Answerer":
    from labeling.teachers.function import Answerer, FunctionTeacher
    from rayward_core.user_code import load_function

    function = FunctionTeacher(load_function(job.config.labeling.teacher))
    return Answerer(function, job.camera.pictures if job.camera else None)


def fitter(job: Job, number: int) -> "Fitter":
    from rayward_nets.compute import dedicate_process
    from reward_model.bayesian.fitter import BayesianFitter
    from reward_model.network.fitter import NetworkFitter

    dedicate_process()
    # With no end to an episode, a constant added to the reward changes nothing, and only burdens the learner.
    centred = job.config.env.ending == "hidden"
    kind = NetworkFitter if job.config.reward_model.kind == "network" else BayesianFitter
    return kind(job.task.spec, job.config.reward_model, centred, job.config.seed("fitter"))
