"""Prints the steps a second of an algorithm of Stable-Baselines3 or SBX, once learning has begun."""

import importlib
import sys
import time

import ale_py
import gymnasium
from sb3_contrib import TRPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

algo, warmup, steps = sys.argv[1], *map(int, sys.argv[2:])
gymnasium.register_envs(ale_py)


def pong(envs: int) -> VecFrameStack:
    return VecFrameStack(make_atari_env("PongNoFrameskip-v4", envs, seed=0), 4)


models = {
    "dqn": lambda: DQN(
        "CnnPolicy",
        pong(1),
        buffer_size=warmup + steps,
        learning_starts=warmup,
        batch_size=32,
        train_freq=4,
        target_update_interval=40_000,
        # As early in the paper's schedule, where most actions are random and need no forward pass.
        exploration_final_eps=0.95,
        device="cpu",
    ),
    "a2c": lambda: A2C("CnnPolicy", pong(16), ent_coef=0.01, device="cpu"),
    "sac": lambda: SAC("MlpPolicy", "HalfCheetah-v5", learning_starts=warmup, device="cpu"),
    "sbx-sac": lambda: importlib.import_module("sbx").SAC(
        "MlpPolicy",
        "HalfCheetah-v5",
        learning_starts=warmup,
        # SBX is quickest with many updates in one compiled call.
        train_freq=32,
        gradient_steps=32,
    ),
    "ppo": lambda: PPO("MlpPolicy", VecNormalize(make_vec_env("Hopper-v5", 1)), device="cpu"),
    "vector-ppo": lambda: PPO("MlpPolicy", VecNormalize(make_vec_env("Hopper-v5", 32)), n_steps=64, device="cpu"),
    # The RL Baselines3 Zoo's settings.
    "trpo": lambda: TRPO(
        "MlpPolicy",
        VecNormalize(make_vec_env("Hopper-v5", 2)),
        n_steps=1024,
        batch_size=128,
        cg_max_steps=25,
        cg_damping=0.1,
        n_critic_updates=20,
        device="cpu",
    ),
}
model = models[algo]()
model.learn(warmup + 40)
start, before = time.perf_counter(), model.num_timesteps
model.learn(steps, reset_num_timesteps=False)
print((model.num_timesteps - before) / (time.perf_counter() - start))
