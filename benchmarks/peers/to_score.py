"""Prints the seconds until a peer's greedy policy first has a score, or `inf`. The clock stops for evaluation.

The settings are the RL Baselines3 Zoo's. The arguments are LIBRARY:ALGORITHM, ENV, SCORE, EPISODES, the most
seconds, the seconds between evaluations, and the seed.
"""

import importlib
import math
import sys
import time

import ale_py
import gymnasium
import psutil
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

peer, env_id = sys.argv[1:3]
score, episodes, most_seconds, period, seed = map(float, sys.argv[3:])
library, _, algorithm = peer.partition(":")
gymnasium.register_envs(ale_py)
is_game = "NoFrameskip" in env_id

STEPS = 10_000_000
SETTINGS = {
    ("SAC", "Pendulum-v1"): {"learning_rate": 1e-3},
    ("SAC", "Walker2d-v5"): {"learning_starts": 10_000},
    ("DQN", "PongNoFrameskip-v4"): {
        "buffer_size": 100_000,
        "learning_rate": 1e-4,
        "learning_starts": 100_000,
        "target_update_interval": 1000,
        "train_freq": 4,
        "exploration_fraction": 0.1,
        "exploration_final_eps": 0.01,
    },
    ("PPO", "PongNoFrameskip-v4"): {
        "n_steps": 128,
        "n_epochs": 4,
        "batch_size": 256,
        "learning_rate": lambda left: 2.5e-4 * left,
        "clip_range": lambda left: 0.1 * left,
        "ent_coef": 0.01,
    },
}[algorithm, env_id]
if peer == "sbx:SAC":
    # The same updates go quickest with many in one compiled call.
    SETTINGS |= {"train_freq": 32, "gradient_steps": 32}


def make(copies: int, seed: int) -> VecEnv:
    return VecFrameStack(make_atari_env(env_id, copies, seed), 4) if is_game else make_vec_env(env_id, copies, seed)


class Race:
    def __init__(self) -> None:
        self.start, self.due, self.reached = psutil.Process().create_time(), period, math.inf

    def __call__(self, *_: object) -> bool:
        seconds = time.time() - self.start
        if seconds > self.due:
            if evaluate_policy(model, make(int(episodes), 0), int(episodes))[0] >= score:
                self.reached = seconds
            self.start, self.due = time.time() - seconds, seconds + period
        return seconds < min(most_seconds, self.reached)


kind, race = getattr(importlib.import_module(library), algorithm), Race()
env = make(8 if algorithm == "PPO" else 1, int(seed))
model = kind("CnnPolicy" if is_game else "MlpPolicy", env, seed=int(seed), device="cpu", **SETTINGS)
model.learn(STEPS, race)
print(race.reached)
