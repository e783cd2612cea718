"""Rayward beside its peers on equal work, one after another. The peers get venvs of their own.

dqn, a2c, ppo, sac and trpo give steps a second once learning has begun, in fp32.
pendulum gives scores and whole-process times.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from typing import Any, NamedTuple

import rayward
from rayward.runs.folder import RunFolder
from rayward.supervisor import local_ray

PEERS = Path(__file__).absolute().with_name("peers")
WARMUP = 512


class Contest(NamedTuple):
    env: str
    steps: int
    """The peer's. Rayward takes three times as many."""
    settings: dict[str, Any]
    """What makes Rayward's work the same as that in peers/sb3.py."""


CONTESTS = {
    "dqn": Contest("PongNoFrameskip-v4", 2000, {"run.preset": "nature"}),
    "a2c": Contest("PongNoFrameskip-v4", 10_000, {"run.preset": "christiano"}),
    "sac": Contest(
        "HalfCheetah-v5",
        1200,
        {
            "learner": {"hidden": [256, 256], "policy_period": 1, "target_period": 1, "target_mix": 0.005},
            "learner.critics": 2,
            "learner.layer_norm": False,
            "pacer.samples_per_insert": 256,
            "actors": {"envs": 8, "chunk_steps": 8},
        },
    ),
    "ppo": Contest(
        "Hopper-v5", 20_480, {"actors": {"envs": 32, "chunk_steps": 64}, "learner": {"batch_size": 64, "epochs": 10}}
    ),
    "trpo": Contest(
        "Hopper-v5",
        40_960,
        {
            "actors": {"envs": 32, "chunk_steps": 64},
            "learner": {"batch_size": 128, "conjugate_steps": 25, "value_epochs": 20},
        },
    ),
}


OTHER_PEERS = {
    "dqn": {"RLlib": ("rllib_dqn.py",)},
    "sac": {"SBX": ("sb3.py", "sbx-sac")},
    "ppo": {"SB3, 32 environments": ("sb3.py", "vector-ppo")},
}


def install(folder: Path, requirements: str) -> Path:
    python = folder.absolute() / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", PEERS / requirements], check=True)
    return python


def peer(python: Path, script: str, *arguments: object) -> float:
    with local_ray.private_home() as home:
        environment = os.environ | local_ray.KEEP_LOCAL | {"HOME": home}
        command = [str(python), str(PEERS / script), *map(str, arguments)]
        return float(subprocess.check_output(command, env=environment, cwd=home, text=True).split()[-1])


def ours(algo: str, reproducible: bool | None = None) -> float:
    env, steps, settings = CONTESTS[algo]
    settings = settings | {"pacer.warmup_steps": WARMUP, "learner.precision": "fp32", "run.eval_episodes": 0}
    with tempfile.TemporaryDirectory() as out:
        flags = {
            "algo": algo,
            "reward": "env",
            "device": "cpu",
            "steps": WARMUP + 3 * steps,
            "reproducible": reproducible,
        }
        return rayward.train(env, out=out, settings=settings, quiet=True, **flags)["env_steps_per_second"]


def race(algo: str, python: Path, rounds: int, skipped: list[str]) -> None:
    peers = {"Stable-Baselines3": ("sb3.py", algo)} | OTHER_PEERS.get(algo, {})
    peers = {name: script for name, script in peers.items() if name not in skipped}
    results = [
        {"Rayward": ours(algo)} | {name: peer(python, *peers[name], WARMUP, CONTESTS[algo].steps) for name in peers}
        for _ in range(rounds)
    ]
    for name in results[0]:
        ratio = statistics.median(speeds["Rayward"] / speeds[name] for speeds in results)
        listed = " ".join(f"{speeds[name]:.0f}" for speeds in results)
        print(f"{algo:5}{name:21} steps/s: {listed:18} Rayward's ratio: {ratio:.2f}", flush=True)


def pendulum(python: Path, seed: int) -> None:
    start = time.perf_counter()
    score = peer(python, "imitation_pendulum.py", seed)
    print(f"imitation, 200 labels: {score:.0f} in {time.perf_counter() - start:.0f} s")
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        flags = f"--teacher oracle --labels 40 --set run.eval_episodes=100 --seed {seed} --out {out}"
        subprocess.run([sys.executable, "-m", "rayward", "train", "Pendulum-v1", *flags.split()], capture_output=True)
        score = RunFolder.open(out).read_status()["eval_return"]
        print(f"Rayward, 40 labels: {score:.0f} in {time.perf_counter() - start:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contests", nargs="+", choices=[*CONTESTS, "pendulum"])
    parser.add_argument("--venvs", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
    options = parser.parse_args()
    for name in options.contests:
        if name in CONTESTS:
            race(name, install(options.venvs / "peers", "requirements.txt"), options.rounds, options.skip)
        else:
            for seed in range(1, options.rounds + 1):
                pendulum(install(options.venvs / "imitation", "imitation.txt"), seed)


if __name__ == "__main__":
    main()
