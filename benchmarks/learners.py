"""Each learner alone, on the work that the peers are raced on, against the machine's matrix product.

It needs torch and NumPy alone: PYTHONPATH=. python benchmarks/learners.py --device cuda
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from actors.stretches import Stretch, pack
from learner.algorithms.table import ALGORITHMS
from learner.base import learner_class
from learner.settings import LearnerSettings
from rayward_core.experience import Batch
from rayward_core.specs import TaskSpec
from rayward_nets.compute import Compute, dedicate_process

SMALL_SCREEN, SCREEN = (TaskSpec.plain("image", (1, *size), actions=6, stack=4) for size in ((42, 40), (84, 84)))
HOPPER, CHEETAH = (TaskSpec.plain("vector", (seen,), acts, continuous=True) for seen, acts in ((11, 3), (17, 6)))
GAME = {"target_period": 100, "value_bins": 41, "sees_changes": True, "advantage_learning": 0.9}
FAST = LearnerSettings(batch_size=64, double=False, hidden=(256,), **GAME)
PLAIN = LearnerSettings(layer_norm=False, standardise=False)
NATURE = replace(PLAIN, convolutions=((32, 8, 4), (64, 4, 2), (64, 3, 1)), hidden=(512,), target_period=10_000)
# Each has its algorithm, its task, its settings and the rows of one call.
RECIPES = {
    "fast": ("dqn", SMALL_SCREEN, FAST, 1216),
    "nature": ("dqn", SCREEN, replace(NATURE, batch_size=32, optimiser="rmsprop", double=False, dueling=False), 640),
    "a2c": ("a2c", SCREEN, NATURE, 80),
    "ppo": ("ppo", HOPPER, replace(PLAIN, activation="tanh", batch_size=64, epochs=10), 2048),
    "sac": ("sac", CHEETAH, replace(PLAIN, hidden=(256, 256), policy_period=1, target_period=1), 5120),
}


def per_second(work: Callable[[], object], seconds: float = 2.0) -> float:
    # A GPU's graphs are captured by the second call.
    work(), work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    return calls / (time.perf_counter() - start)


def one_call(name: str, **options: object) -> Callable[[], object]:
    """Gives a call of the learner on noise. `options` are further settings."""
    algo, spec, settings, rows = RECIPES[name]
    learner, rng = learner_class(ALGORITHMS[algo])(spec, replace(settings, **options), 0), np.random.default_rng(0)
    frames = spec.blank_frames(rows + spec.stack)
    frames[:] = rng.random(frames.shape) * (255 if spec.has_pictures else 1)
    actions = rng.random((rows, *spec.action_shape)).astype(spec.action_dtype)
    rewards, ones, steps = rng.random(rows, np.float32), np.ones(rows, np.float32), np.arange(rows) + spec.stack - 1
    if ALGORITHMS[algo].data == "rounds":
        chunk = pack([Stretch(list(frames), list(actions), list(rewards), list(ones))], spec)
        return lambda: (learner.learn(1e-4, chunk), learner.catch_up())
    seen, following = (spec.observations(frames, at) for at in (steps, steps + 1))
    return lambda: learner.learn(Batch(seen, actions, rewards, 0.99 * ones, following, ones, steps), 1e-4)


def measure(name: str, device: str, precision: str, threads: int) -> None:
    _, spec, settings, rows = RECIPES[name]
    dedicate_process(threads, [2048])
    compute = Compute.choose(spec, device, precision, wide=name == "sac")
    matrix = torch.ones(2048, 2048, dtype=compute.dtype, device=compute.device)
    peak = 2 * 2048**3 * per_second(lambda: (matrix @ matrix)[0, 0].item(), 1)
    # The limit is that of the quickest library, and the learner gets the one that a run would give it.
    dedicate_process(threads, settings.hidden)
    options = {"device": device, "precision": precision}
    calls = per_second(one_call(name, threads=threads, cuda_graphs=True, **options))
    # The counter sees only its own thread.
    with FlopCounterMode(display=False) as counter:
        one_call(name, **options)()
    share = calls * counter.get_total_flops() / peak
    line = f"{name:7}{calls * rows:,.0f} rows/s in {compute.dtype}, {share:.1%} of {peak / 1e9:,.0f} GFLOP/s"
    if compute.device.type == "cuda":
        line += f", {calls / per_second(one_call(name, threads=threads, **options)):.1f} times eager torch"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--threads", type=int, default=2)
    for recipe in RECIPES:
        measure(recipe, **vars(parser.parse_args()))
