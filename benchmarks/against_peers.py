"""Steps a second on Pong once learning has begun: Rayward, Stable-Baselines3 and RLlib, one after another.

All train the Nature network on batches of 32 at 8 samples per step. The peers get a venv of their own.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import venv
from pathlib import Path

import rayward
from rayward.supervisor import local_ray

PEERS = Path(__file__).absolute().with_name("peers")
WARMUP = 512


def install(folder: Path) -> Path:
    python = folder.absolute() / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", PEERS / "requirements.txt"], check=True)
    return python


def peer(python: Path, script: str, steps: int) -> float:
    with local_ray.private_home() as home:
        environment = os.environ | local_ray.KEEP_LOCAL | {"HOME": home}
        command = [str(python), str(PEERS / script), str(WARMUP), str(steps)]
        return float(subprocess.check_output(command, env=environment, text=True).split()[-1])


def ours(precision: str, steps: int) -> float:
    settings = {"pacer.warmup_steps": WARMUP, "learner.precision": precision, "run.eval_episodes": 0}
    with tempfile.TemporaryDirectory() as out:
        flags = {"reward": "env", "preset": "nature", "device": "cpu", "steps": WARMUP + steps}
        return rayward.train("PongNoFrameskip-v4", out=out, settings=settings, quiet=True, **flags)[
            "env_steps_per_second"
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, default=Path("build/peers"))
    parser.add_argument("--steps", type=int, default=2000, help="for the peers; Rayward takes three times as many")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    python = install(options.venv)
    systems = {
        "Stable-Baselines3": lambda: peer(python, "sb3_dqn.py", options.steps),
        "Rayward": lambda: ours("auto", 3 * options.steps),
        "Rayward, fp32": lambda: ours("fp32", 3 * options.steps),
        "RLlib": lambda: peer(python, "rllib_dqn.py", options.steps),
    }
    rounds = [{name: measure() for name, measure in systems.items()} for _ in range(options.rounds)]
    for name in systems:
        ratio = statistics.median(speeds[name] / speeds["Stable-Baselines3"] for speeds in rounds)
        print(f"{name:18} {ratio:.2f}x  steps/s:", *(f"{speeds[name]:.0f}" for speeds in rounds))


if __name__ == "__main__":
    main()
