"""The seconds from a process's start to a greedy policy with a score, on the environment's own reward.

Rayward has its defaults, and its checkpoints are scored afterwards. A peer is stopped at a multiple of that time.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from against_peers import install, peer

import rayward
from rayward.runs import checkpoints
from rayward.runs.folder import RunFolder


class Goal(NamedTuple):
    env: str
    score: float
    episodes: int
    period: float
    """Policies are scored this many seconds apart."""
    peers: tuple[str, ...]


SACS = ("stable_baselines3:SAC", "sbx:SAC")
GOALS = {
    "pendulum": Goal("Pendulum-v1", -200, 20, 1, SACS),
    "walker": Goal("Walker2d-v5", 3000, 5, 10, SACS),
    "pong": Goal("PongNoFrameskip-v4", 18, 3, 20, ("stable_baselines3:DQN", "stable_baselines3:PPO", "sbx:DQN")),
}


def ours(goal: Goal, seed: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        folder, start, policies = RunFolder(out), time.perf_counter(), {}
        file = checkpoints.file_of(folder, "policy")
        flags = f"--reward env --seed {seed} --set run.checkpoint_seconds={goal.period} --out {out}"
        command = [sys.executable, "-m", "rayward", "train", goal.env, *flags.split()]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None:
                time.sleep(0.1)
                if file.exists():
                    policies.setdefault(file.read_bytes(), time.perf_counter() - start)
                    # By the time that training, with its noise, has the score, the greedy policy has long had it.
                    if (folder.read_status()["episode_return"] or -math.inf) > goal.score:
                        run.terminate()
        policies.setdefault(file.read_bytes(), time.perf_counter() - start)
        for policy, seconds in policies.items():
            file.write_bytes(policy)
            if fmean(rayward.load_policy(out).evaluate(goal.episodes)) >= goal.score:
                return seconds
    return math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goals", nargs="+", choices=GOALS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--multiple", type=float, default=5)
    parser.add_argument("--venvs", type=Path, default=Path("build"))
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER", help="such as sbx:SAC")
    options = parser.parse_args()
    python = install(options.venvs / "peers", "requirements.txt")
    for goal in map(GOALS.__getitem__, options.goals):
        peers = [name for name in goal.peers if name not in options.skip]
        for seed in options.seeds:
            print(f"{goal.env}, seed {seed}: Rayward {(seconds := ours(goal, seed)):.1f} s", flush=True)
            for name in peers if math.isfinite(seconds) else ():
                theirs = peer(python, "to_score.py", name, *goal[:3], options.multiple * seconds, goal.period, seed)
                outcome = f"{theirs:.1f} s, {theirs / seconds:.1f}" if math.isfinite(theirs) else "not there at"
                print(f"  {name:22} {outcome} {f'{options.multiple:g} ' * math.isinf(theirs)}times that", flush=True)


if __name__ == "__main__":
    main()
