"""Prints Stable-Baselines3's steps a second on Pong: Nature network, batch 32 every 4 steps."""

import sys
import time

import ale_py
import gymnasium
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

warmup, steps = map(int, sys.argv[1:])
gymnasium.register_envs(ale_py)
model = DQN(
    "CnnPolicy",
    VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=0), 4),
    buffer_size=warmup + steps,
    learning_starts=warmup,
    batch_size=32,
    train_freq=4,
    target_update_interval=40_000,
    # As early in the paper's schedule, where most actions are random and need no forward pass.
    exploration_final_eps=0.95,
    device="cpu",
)
model.learn(warmup + 40)
start = time.perf_counter()
model.learn(steps, reset_num_timesteps=False)
print(steps / (time.perf_counter() - start))
