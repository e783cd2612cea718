"""Scores and whole-process wall times of `rayward train`, one run after another.

python benchmarks/learning.py classic pong-env --out results
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

GAMES = ("BeamRider", "Breakout", "Enduro", "Qbert", "Seaquest", "SpaceInvaders")
SUITES = {
    "classic": {
        "cartpole-oracle": "CartPole-v1 --teacher oracle --labels 200",
        "acrobot-oracle": "Acrobot-v1 --teacher oracle --labels 300",
    },
    "classic-env": {
        f"{env.partition('-')[0].lower()}-env": f"{env} --reward env"
        for env in ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "FrozenLake-v1", "CliffWalking-v1", "Taxi-v4")
    },
    "pong-env": {"pong-env": "PongNoFrameskip-v4 --reward env"},
    "pong-oracle": {"pong-oracle": "PongNoFrameskip-v4 --teacher oracle --labels 1100"},
    "games-env": {f"{game}-env": f"ALE/{game}-v5 --reward env --steps 500000" for game in GAMES},
    "games-oracle": {
        f"{game}-oracle": f"ALE/{game}-v5 --teacher oracle --labels 1100 --steps 500000" for game in GAMES
    },
}


def measure(name: str, arguments: str, seed: int, out: Path) -> None:
    """Appends the result to results.csv, beside the run's folder."""
    run = out / f"{name}-{seed}"
    start = time.perf_counter()
    command = [sys.executable, "-m", "rayward", "train", *arguments.split(), "--seed", str(seed), "--out", str(run)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    summary = json.loads((run / "summary.json").read_text())
    row = [name, seed, round(summary["eval_return"], 2), round(seconds, 1), summary["env_steps"], summary["labels"]]
    print(*row, flush=True)
    with (out / "results.csv").open("a", newline="") as file:
        header = [] if file.tell() else [["name", "seed", "score", "seconds", "steps", "labels"]]
        csv.writer(file).writerows([*header, row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    options = parser.parse_args()
    for suite in options.suites:
        for name, arguments in SUITES[suite].items():
            for seed in options.seeds:
                measure(name, arguments, seed, options.out)


if __name__ == "__main__":
    main()
