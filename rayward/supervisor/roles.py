"""Wiring each role to its collaborators. Imports are local: a role's process loads only what it uses."""

from typing import TYPE_CHECKING

from rayward.supervisor.job import Job

if TYPE_CHECKING:
    from actors.actor import Actor
    from labeling.sampler import Sampler
    from learner.base import Learner
    from replay_server.shard import Shard
    from reward_model.fitter import Fitter


def actor(job: Job, index: int) -> "Actor":
    from actors.actor import Actor
    from actors.recording import Studio
    from learner.networks import GreedyPolicy
    from rayward_core.user_code import names_a_function
    from reward_model.predictor import RewardPredictor

    config, spec = job.config, job.task.spec
    scorer = RewardPredictor(spec, config.reward_model) if config.learns_reward else None
    studio = None
    if config.asks_teacher:
        studio = Studio(config.labeling.segment_steps, names_a_function(config.labeling.teacher), job.camera)
    return Actor(job.task, config.actors, GreedyPolicy(spec, config.learner), job.seed("actor", index), scorer, studio)


def shard(job: Job, index: int) -> "Shard":
    from replay_server.shard import Shard

    config = job.config
    return Shard(
        job.task.spec, config.replay, config.actors.chunk_steps, config.learner.gamma, job.seed("shard", index)
    )


def learner(job: Job, index: int) -> "Learner":
    from learner.dqn import DQN
    from learner.tabular import TabularQ
    from rayward_nets.compute import dedicate_process

    settings = job.config.learner
    dedicate_process(settings.threads)
    return TabularQ(job.task.spec, settings) if settings.tabular else DQN(job.task.spec, settings, job.seed("learner"))


def sampler(job: Job, index: int) -> "Sampler":
    from labeling.sampler import Sampler
    from labeling.teachers import find_teacher
    from reward_model.predictor import RewardPredictor

    settings, predictor = job.config.labeling, RewardPredictor(job.task.spec, job.config.reward_model)
    film = job.camera.film if job.camera else None
    return Sampler(settings, predictor, job.seed("sampler"), find_teacher(settings.teacher), film)


def fitter(job: Job, index: int) -> "Fitter":
    from rayward_nets.compute import dedicate_process
    from reward_model.fitter import Fitter

    dedicate_process()
    # With no end to an episode, a constant added to the reward changes nothing, and only burdens the learner.
    centred = job.config.env.ending == "hidden"
    return Fitter(job.task.spec, job.config.reward_model, centred, job.seed("fitter"))
