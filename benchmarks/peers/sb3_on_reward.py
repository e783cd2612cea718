"""Stable-Baselines3 trains on a reward that Rayward has learned, and is scored on Pendulum's own.

It needs both in one venv: python benchmarks/peers/sb3_on_reward.py RUN
"""

import sys

import gymnasium
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy

import rayward

paying = rayward.load_reward(sys.argv[1]).wrap(gymnasium.make("Pendulum-v1"))
model = SAC("MlpPolicy", paying, learning_rate=1e-3, policy_kwargs={"net_arch": [64, 64]}, seed=0).learn(12_000)
print(evaluate_policy(model, gymnasium.make("Pendulum-v1"), 100, warn=False)[0])
