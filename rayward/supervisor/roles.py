"""Wiring each role to its collaborators. Imports are local: a role's process loads only what it uses."""

from typing import TYPE_CHECKING

from rayward.supervisor.job import Job

if TYPE_CHECKING:
    from actors.actor import Actor
    from labeling.sampler import Sampler
    from learner.base import Learner
    from replay_server.shard import Shard
    from reward_model.fitter import Fitter


def actor(job: Job, number: int) -> "Actor":
    from actors.actor import Actor
    from actors.recording import Studio
    from learner.acting import NetworkPolicy
    from rayward_core.user_code import names_a_function
    from reward_model.predictor import RewardPredictor

    config, spec = job.config, job.task.spec
    scorer = RewardPredictor(spec, config.reward_model) if config.learns_reward else None
    studio = None
    if config.asks_teacher:
        studio = Studio(config.labeling.segment_steps, names_a_function(config.labeling.teacher), job.camera)
    policy = NetworkPolicy(spec, config.learner, config.run.algo)
    return Actor(job.task, config.actors, policy, job.config.seed("actor", number, job.first_step), scorer, studio)


def shard(job: Job, number: int) -> "Shard":
    from replay_server.shard import Shard

    config, seed = job.config, job.config.seed("shard", number, job.first_step)
    return Shard(job.task.spec, config.replay_in_use, config.actors.chunk_steps, config.learner.gamma, seed)


def learner(job: Job, number: int) -> "Learner":
    from learner.a2c import A2C
    from learner.dqn import DQN
    from learner.sac import SAC
    from learner.tabular import TabularQ
    from learner.trpo import TRPO
    from rayward_nets.compute import dedicate_process

    settings = job.config.learner
    dedicate_process(settings.threads)
    if settings.tabular:
        return TabularQ(job.task.spec, settings)
    algorithm = {"dqn": DQN, "sac": SAC, "a2c": A2C, "trpo": TRPO}[job.config.run.algo]
    return algorithm(job.task.spec, settings, job.config.seed("learner", number, job.first_step))


def sampler(job: Job, number: int) -> "Sampler":
    from labeling.sampler import Sampler
    from labeling.teachers import find_teacher
    from reward_model.predictor import RewardPredictor

    settings, predictor = job.config.labeling, RewardPredictor(job.task.spec, job.config.reward_model)
    film = job.camera.film if job.camera else None
    return Sampler(
        settings, predictor, job.config.seed("sampler", number, job.first_step), find_teacher(settings.teacher), film
    )


def fitter(job: Job, number: int) -> "Fitter":
    from rayward_nets.compute import dedicate_process
    from reward_model.fitter import Fitter

    dedicate_process()
    # With no end to an episode, a constant added to the reward changes nothing, and only burdens the learner.
    centred = job.config.env.ending == "hidden"
    return Fitter(job.task.spec, job.config.reward_model, centred, job.config.seed("fitter"))
