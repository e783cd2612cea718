"""Scores and whole-process wall times of `rayward train`, one run after another.

python benchmarks/learning.py classic pong-env --out results

With --inline all roles take turns in one process on one core, so that two can run side by side.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

GAMES = ("BeamRider", "Breakout", "Enduro", "Qbert", "Seaquest", "SpaceInvaders")
UNTUNED_GAMES = ("Assault", "Boxing", "KungFuMaster", "MsPacman")
RUNNERS = ("Hopper", "Walker2d", "HalfCheetah")
BODIES = (*RUNNERS, "Swimmer", "Ant", "Reacher", "InvertedPendulum", "InvertedDoublePendulum", "Humanoid")
HERE = Path(__file__).parent
SHORT_PENDULUM = "Pendulum-v1 --steps 10000"
TRPO = "Hopper-v5 --preset christiano --steps 2000000"
HIGH_HOP = f"{HERE.parent}/examples/high_hop.py:hopper --teacher eye --labels 100"
DEMOS = HERE / "demonstrators.py"
WINDOW, WINDOW_DEMOS = "Meta-World/window-open --set run.eval_episodes=30", f"--demos {DEMOS}:open_window"
TAUGHT = "--teacher oracle --labels 100"
SUITES = {
    "classic": {
        "cartpole-oracle": "CartPole-v1 --teacher oracle --labels 200",
        "cartpole-eye": "CartPole-v1 --teacher eye --labels 100",
        "acrobot-oracle": "Acrobot-v1 --teacher oracle --labels 300",
    },
    "classic-env": {
        f"{env.partition('-')[0].lower()}-env": f"{env} --reward env"
        for env in ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "FrozenLake-v1", "CliffWalking-v1", "Taxi-v4")
    },
    "pong-env": {"pong-env": "PongNoFrameskip-v4 --reward env"},
    "pong-oracle": {"pong-oracle": "PongNoFrameskip-v4 --teacher oracle --labels 600"},
    "games-env": {f"{game}-env": f"ALE/{game}-v5 --reward env" for game in GAMES},
    "untuned-games": {f"{game}-env": f"ALE/{game}-v5 --reward env" for game in UNTUNED_GAMES},
    "games-oracle": {f"{game}-oracle": f"ALE/{game}-v5 --teacher oracle" for game in GAMES},
    "long-games-env": {f"{game}-long-env": f"ALE/{game}-v5 --reward env --steps 2500000" for game in GAMES},
    "long-games-oracle": {
        f"{game}-long-oracle": f"ALE/{game}-v5 --teacher oracle --labels 3300 --steps 2500000" for game in GAMES
    },
    "pendulum": {
        "pendulum-oracle": "Pendulum-v1 --teacher oracle --labels 40",
        "pendulum-eye": "Pendulum-v1 --teacher eye --labels 60",
    },
    "trpo": {"trpo-env": f"{TRPO} --reward env", "trpo-oracle": f"{TRPO} --teacher oracle --labels 700"},
    "bodies-env": {f"{body}-env": f"{body}-v5 --reward env" for body in BODIES},
    "bodies-eye": {
        f"{body}-eye": f"{body}-v5 --teacher eye --labels {300 if body in RUNNERS else 700}" for body in BODIES
    },
    "few-labels": {f"{body}-140": f"{body}-v5 --teacher eye --labels 140" for body in RUNNERS},
    "bodies-visible": {f"{body}-visible": f"{body}-v5 --reward visible" for body in BODIES},
    "suites": {
        "walker-walk": "dm_control/walker-walk --teacher oracle --labels 100",
        "cheetah-run": "dm_control/cheetah-run --teacher oracle --labels 100",
        "window-open": "Meta-World/window-open --teacher oracle --labels 400",
    },
    "simulators": {
        "fetch-reach": "FetchReach-v4 --teacher oracle",
        "highway": "highway-fast-v0 --teacher oracle",
        "minigrid": "MiniGrid-Empty-Random-6x6-v0 --teacher oracle",
        "robot": f"{HERE}/robot.py:Robot --teacher eye --labels 60",
    },
    "head-start": {
        "high-hop": f"{HIGH_HOP} --policy-from {{out}}/Hopper-eye-{{seed}}",
        "high-hop-alone": f"{HIGH_HOP} --steps 350000",
        "window-both": f"{WINDOW} {WINDOW_DEMOS} --teacher oracle --labels 200",
        "window-cloned": f"{WINDOW} {WINDOW_DEMOS} --reward env --steps 1",
        "window-taught": f"{WINDOW} --teacher oracle --labels 200 --steps 280000",
        "button-both": f"Meta-World/button-press --demos {DEMOS}:press_button --teacher oracle --labels 200",
        "mountaincar-demos": f"MountainCar-v0 --demos {DEMOS}:rock_car --set run.demo_episodes=5 {TAUGHT}",
        "pendulum-poor": f"Pendulum-v1 --demos {DEMOS}:spin --teacher eye",
    },
    "failures": {
        "cartpole-coin": f"CartPole-v1 --teacher {HERE}/coin.py:toss --labels 100 --steps 10000",
        "pendulum-coin": f"{SHORT_PENDULUM} --teacher {HERE}/coin.py:toss --labels 60",
        "pendulum-frozen": f"{SHORT_PENDULUM} --teacher eye --labels 12 --set labeling.upfront=1",
        "pendulum-starved": f"{SHORT_PENDULUM} --teacher eye --labels 5",
    },
    "ppo": {
        "ppo-hopper": "Hopper-v5 --algo ppo --reward env",
        "ppo-pong": "PongNoFrameskip-v4 --algo ppo --reward env",
    },
    "a2c": {"a2c-env": "CartPole-v1 --algo a2c --reward env", "a2c-oracle": "CartPole-v1 --algo a2c --teacher oracle"},
    "a2c-pong": {"a2c-pong": "PongNoFrameskip-v4 --algo a2c --reward env --steps 2000000"},
    "lander": {
        "lander-env": "LunarLander-v3 --reward env",
        "lander-oracle": "LunarLander-v3 --teacher oracle --labels 700",
    },
}
COLUMNS = ("name", "seed", "score", "seconds", "steps", "labels", "verdict", "success", "visible")
RUNS = {name: arguments for suite in SUITES.values() for name, arguments in suite.items()}


def measure(name: str, arguments: str, seed: int, out: Path, inline: bool) -> None:
    """Appends the result to results.csv, beside the run's folder."""
    run = out / f"{name}-{seed}"
    start = time.perf_counter()
    words = arguments.format(out=out, seed=seed).split()
    program = "tests.support.inline" if inline else "rayward"
    command = [sys.executable, "-m", program, "train", *words, "--seed", str(seed), "--out", str(run)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    summary = json.loads((run / "summary.json").read_text())
    row = [name, seed, round(summary["eval_return"], 2), round(seconds, 1), summary["env_steps"], summary["labels"]]
    row += [summary["verdict"]["level"], summary["success_rate"], summary["eval_visible_return"]]
    print(*row, flush=True)
    with (out / "results.csv").open("a", newline="") as file:
        header = [] if file.tell() else [COLUMNS]
        csv.writer(file).writerows([*header, row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=[*SUITES, *RUNS], metavar="SUITE|RUN", help=", ".join(SUITES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--inline", action="store_true")
    options = parser.parse_args()
    for suite in options.suites:
        for name, arguments in (SUITES.get(suite) or {suite: RUNS[suite]}).items():
            for seed in options.seeds:
                measure(name, arguments, seed, options.out, options.inline)


if __name__ == "__main__":
    main()
