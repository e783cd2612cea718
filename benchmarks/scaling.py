"""Scales a live run on a simulator that sleeps 20 ms a step, and measures what a step costs each role.

With --quick the simulator doesn't sleep and the learner does little, so that the supervisor sees the most steps that
this machine can make.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import gymnasium
import psutil

from rayward.launch import control

STEP_SECONDS = 0.02


def sleepy() -> gymnasium.Env:
    return gymnasium.wrappers.TransformReward(
        gymnasium.make("CartPole-v1"), lambda paid: time.sleep(STEP_SECONDS) or paid
    )


def reading(run: str, supervisor: psutil.Process) -> tuple[float, int, Counter[str]]:
    """The time, the steps, and the processor time of each role's whole processes."""
    status, seconds = control.status(run), Counter(supervisor=sum(supervisor.cpu_times()[:2]))
    for process in status["processes"]:
        seconds[process["role"]] += sum(psutil.Process(process["pid"]).cpu_times()[:2])
    return status["wall_seconds"], status["env_steps"], seconds


def main() -> None:
    from live import live_run, wait_for

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actors", nargs="+", type=int, default=[2, 16, 48])
    parser.add_argument("--shards", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--chunk-steps", type=int, default=32)
    options = parser.parse_args()
    # The defaults for a slow simulator would spend all the processor on each of its steps.
    task = f"{Path(__file__).absolute()}:sleepy --set actors.envs=8 --set pacer.samples_per_insert=24"
    task = "CartPole-v1 --set pacer.samples_per_insert=0.5" if options.quick else task
    for shards in options.shards:
        flags = f"--reward env --steps 100000000 --actors 2 --shards {shards} --set pacer.warmup_steps=200"
        flags += f" --set replay.capacity=1000000 --set actors.chunk_steps={options.chunk_steps}"
        with live_run(f"{task} {flags}") as (run, supervisor):
            for actors in options.actors:
                control.scale(run, actors)
                wait_for(run, lambda status, processes=actors + shards + 1: len(status["processes"]) == processes)
                time.sleep(2)
                start, steps_before, before = reading(run, supervisor)
                time.sleep(options.seconds)
                end, steps, seconds = reading(run, supervisor)
                steps -= steps_before
                costs = ", ".join(f"{role} {1e6 * spent / steps:.1f}" for role, spent in (seconds - before).items())
                print(
                    f"{shards} shards, {actors} actors: {steps / (end - start):,.0f} steps/s, bottleneck "
                    f"{control.status(run)['bottleneck']}; microseconds a step: {costs}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
