"""A full, prioritised shard of a game's pictures: its memory, and its speed beside the learner's."""

import argparse
import functools
import tracemalloc

import numpy as np
from learners import RECIPES, one_call, per_second

from actors.actor import Actor, Assignment
from actors.settings import ActorSettings, EnvSettings
from actors.task import Task
from rayward_core.experience import Errors
from rayward_nets.compute import dedicate_process
from replay_server.settings import ReplaySettings
from replay_server.shard import Shard

# Each has its n-step, its steps in a stretch and its learner's threads.
PRESETS = {"fast": (3, 64, 1), "nature": (1, 128, 2)}
PLAYED_STEPS = 1024


@functools.cache
def learner_speed(preset: str) -> float:
    dedicate_process(threads := PRESETS[preset][2], RECIPES[preset][2].hidden)
    return RECIPES[preset][3] * per_second(one_call(preset, threads=threads))


def measure(game: str, preset: str, capacity: int) -> None:
    """The same random play is stored again and again, each time in blocks of its own."""
    (_, spec, _, rows), (n_step, steps, _) = RECIPES[preset], PRESETS[preset]
    task = Task(EnvSettings(id=f"ALE/{game}-v5", frame_size=spec.parts[0].shape[1:]))
    actor = Actor(task, ActorSettings(envs=1), None, seed=0)
    chunks = [actor.collect(Assignment(steps))[1] for _ in range(PLAYED_STEPS // steps)]
    tracemalloc.start()
    shard = Shard(task.spec, ReplaySettings(capacity=capacity, n_step=n_step, priority_exponent=0.6), steps, 0.99, 0)
    held = [shard.add(chunks[number % len(chunks)]).transitions for number in range(capacity // steps)][-1]
    size = tracemalloc.get_traced_memory()[0] / held
    tracemalloc.stop()
    magnitudes = np.random.default_rng(0).random(rows)
    served = rows * per_second(lambda: shard.reprioritise(Errors(shard.sample(rows, 1.0).keys, magnitudes)), 0.5)
    times = served / learner_speed(preset)
    print(f"{game:14}{preset:7}{size:6,.0f} bytes, {served:,.0f} samples/s, {times:.0f} times the learner", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=["Pong", "Seaquest", "Enduro"])
    parser.add_argument("--capacity", type=int, default=100_000)
    options = parser.parse_args()
    for name in options.games:
        for one in PRESETS:
            measure(name, one, options.capacity)
