"""Prints RLlib's steps a second on Pong: Nature network, batch 32 every 4 steps."""

import sys
import time

import gymnasium
import ray
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.atari_wrappers import wrap_atari_for_new_api_stack
from ray.tune.registry import register_env

warmup, steps = map(int, sys.argv[1:])
ray.init("local", include_dashboard=False)
register_env(
    "pong", lambda _: wrap_atari_for_new_api_stack(gymnasium.make("ale_py:PongNoFrameskip-v4"), dim=84, framestack=4)
)
network = DefaultModelConfig(
    conv_filters=[[32, 8, 4, "valid"], [64, 4, 2, "valid"], [64, 3, 1, "valid"]], head_fcnet_hiddens=[512]
)
algorithm = (
    DQNConfig()
    .environment("pong", clip_rewards=True)
    .env_runners(num_env_runners=0, rollout_fragment_length=4)
    .rl_module(model_config=network)
    .reporting(min_sample_timesteps_per_iteration=100, min_time_s_per_iteration=0)
    .training(
        train_batch_size_per_learner=32,
        num_steps_sampled_before_learning_starts=warmup,
        target_network_update_freq=40_000,
        double_q=False,
        dueling=False,
        replay_buffer_config={"type": "EpisodeReplayBuffer", "capacity": warmup + steps},
    )
    .build_algo()
)


def train_until(step: int) -> int:
    while (sampled := algorithm.train()["num_env_steps_sampled_lifetime"]) < step:
        pass
    return sampled


first = train_until(warmup + 40)
start = time.perf_counter()
last = train_until(first + steps)
print((last - first) / (time.perf_counter() - start))
