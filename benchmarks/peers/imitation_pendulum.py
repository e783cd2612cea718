"""Prints imitation's score on Pendulum after 200 scripted comparisons, with the settings of its tutorial."""

import sys

import numpy as np
from imitation.algorithms import preference_comparisons as comparisons
from imitation.policies.base import FeedForward32Policy, NormalizeFeaturesExtractor
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.rewards.reward_wrapper import RewardVecEnvWrapper
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv

seed = int(sys.argv[1])
rng = np.random.default_rng(seed)
envs = make_vec_env("Pendulum-v1", rng=rng)


def new_agent(env: VecEnv) -> PPO:
    features = {
        "features_extractor_class": NormalizeFeaturesExtractor,
        "features_extractor_kwargs": {"normalize_class": RunningNorm},
    }
    settings = {"n_steps": 256, "ent_coef": 0.01, "learning_rate": 2e-3, "clip_range": 0.1, "gamma": 0.97}
    return PPO(FeedForward32Policy, env, policy_kwargs=features, seed=seed, **settings)


reward = BasicRewardNet(envs.observation_space, envs.action_space, normalize_input_layer=RunningNorm)
fitter = comparisons.BasicRewardTrainer(
    comparisons.PreferenceModel(reward), comparisons.CrossEntropyRewardLoss(), rng, epochs=3
)
comparisons.PreferenceComparisons(
    comparisons.AgentTrainer(new_agent(envs), reward, envs, rng, exploration_frac=0.05),
    reward,
    num_iterations=60,
    fragmenter=comparisons.RandomFragmenter(rng, warning_threshold=0),
    preference_gatherer=comparisons.SyntheticGatherer(rng=rng),
    reward_trainer=fitter,
    initial_epoch_multiplier=4,
).train(total_timesteps=50_000, total_comparisons=200)
agent = new_agent(RewardVecEnvWrapper(envs, reward.predict_processed)).learn(100_000)
print(evaluate_policy(agent.policy, make_vec_env("Pendulum-v1", rng=rng), 100)[0])
