"""The Atari learner against the machine's matrix product, and a prioritised shard against the learner.

It needs torch and NumPy alone: PYTHONPATH=. python benchmarks/learner_and_replay.py --device cuda
"""

import argparse
import dataclasses
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from actors.stretches import Stretch, pack
from learner.algorithms.dqn import DQN
from learner.settings import LearnerSettings
from rayward_core.experience import Errors
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute, dedicate_process
from replay_server.settings import ReplaySettings
from replay_server.shard import Shard

FAST = LearnerSettings(batch_size=64, double=False, hidden=(256,), target_period=200)
NATURE = dataclasses.replace(
    FAST,
    batch_size=32,
    convolutions=((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    hidden=(512,),
    optimiser="rmsprop",
    dueling=False,
    layer_norm=False,
)
# Frame size, learner, n-step, steps per stretch, rows per call.
RECIPES = {"fast": ((42, 40), FAST, 5, 64, 1216), "nature": ((84, 84), NATURE, 1, 128, 288)}


def per_second(work: Callable[[], object], seconds: float = 2.0) -> float:
    work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    return calls / (time.perf_counter() - start)


def full_shard(spec: TaskSpec, capacity: int, n_step: int, steps: int) -> Shard:
    shard = Shard(spec, ReplaySettings(capacity=capacity, n_step=n_step, priority_exponent=0.6), steps, 0.99, seed=0)
    frames = np.random.default_rng(0).integers(256, size=(steps + spec.stack, *spec.parts[0].shape), dtype=np.uint8)
    chunk = pack([Stretch(list(frames), [0] * steps, [1.0] * steps, [1.0] * steps)] * 8, spec)
    for _ in range(capacity // (8 * steps) + 1):
        shard.add(chunk)
    return shard


def measure(name: str, device: str) -> None:
    size, settings, n_step, steps, rows = RECIPES[name]
    spec = TaskSpec.plain("image", (1, *size), actions=6, stack=4)
    learner, compute = DQN(spec, dataclasses.replace(settings, device=device), seed=0), Compute.choose(spec, device)
    batch = full_shard(spec, 10_000, n_step, steps).sample(rows, 1.0)
    calls = per_second(lambda: learner.learn(batch, 1e-3))
    with FlopCounterMode(display=False) as counter:
        learner.learn(batch, 1e-3)
    matrix = torch.ones(2048, 2048, dtype=compute.dtype, device=compute.device)
    share = calls * counter.get_total_flops() / (2 * 2048**3 * per_second(lambda: (matrix @ matrix)[0, 0].item(), 1))
    print(f"{name} learner: {calls * rows:,.0f} samples/s in {compute.dtype}, {share:.0%} of a matrix product's rate")

    for capacity in (100_000, 1_000_000):
        shard, magnitudes = full_shard(spec, capacity, n_step, steps), np.random.default_rng(0).random(rows)
        served = per_second(lambda s=shard, m=magnitudes: s.reprioritise(Errors(s.sample(rows, 1.0).keys, m)), 1)
        print(f"{name} shard of {capacity:,}: {served * rows:,.0f} samples/s, {served / calls:.0f} times the learner")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    dedicate_process()
    for recipe in RECIPES:
        measure(recipe, parser.parse_args().device)
