"""Runs the ablations of Christiano et al. 2017 and Mnih et al. 2015 on small tasks, and draws them."""

import argparse
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matplotlib.figure import Figure

import rayward
from rayward.results.report.curves import Record, draw_curves
from rayward.runs.folder import RunFolder

_NETWORK = {
    "defaults": {},
    "random queries": {"labeling.selector": "random"},
    "no ensemble": {"reward_model.members": 1, "labeling.selector": "random"},
    "no L2": {"reward_model.l2": 0},
    "one-step segments": {"labeling.segment_steps": 1},
    "labels only at the start": {"labeling.upfront": 1},
}
REWARD_MODEL = {name: {"reward_model.kind": "network"} | changes for name, changes in _NETWORK.items()}
DQN = {
    "Double DQN": {},
    "plain DQN": {"learner.double": False},
    "no target network": {"learner.target_network": False},
    "no replay": {"replay.enabled": False},
}
STUDIES = {
    "Pendulum, 40 scripted labels": ("Pendulum-v1", {"teacher": "oracle", "labels": 40}, REWARD_MODEL),
    "CartPole, 100 scripted labels": (
        "CartPole-v1",
        {"teacher": "oracle", "labels": 100, "steps": 40_000},
        REWARD_MODEL,
    ),
    "CartPole, true reward": ("CartPole-v1", {"reward": "env", "steps": 40_000}, DQN),
}


def run(study: str, variant: str, seed: int, out: Path) -> Record:
    """One that is there already is not run again."""
    env, flags, variants = STUDIES[study]
    folder = RunFolder(out / f"{study} - {variant} - {seed}")
    if not folder.summary.exists():
        settings = variants[variant] | {"run.dashboard": False, "run.keep_replay": False}
        rayward.train(env, out=folder.path, seed=seed, settings=settings, quiet=True, **flags)
    return Record.of(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--out", type=Path, default=Path("runs/ablations"))
    options = parser.parse_args()
    figure = Figure((11, 7), layout="constrained")
    panels = figure.subplots(2, 2).flatten()
    with ThreadPoolExecutor(options.jobs) as pool:
        for panel, (study, (_, _, variants)) in zip(panels, STUDIES.items(), strict=False):
            runs = {
                name: [pool.submit(run, study, name, seed, options.out) for seed in options.seeds] for name in variants
            }
            groups = {name: [future.result() for future in futures] for name, futures in runs.items()}
            for name, records in groups.items():
                scores = ", ".join(f"{record.status['eval_return']:.0f}" for record in records)
                values = ", ".join(f"{record.status['mean_value'] or math.nan:.0f}" for record in records)
                print(f"{study}; {name}: scores {scores}; mean values {values}", flush=True)
            draw_curves(panel, groups, "env_steps")
            panel.set_title(study)
            panel.legend(fontsize="small")
    draw_curves(panels[-1], groups, "env_steps", "mean_value")
    panels[-1].axhline(100, color="grey", linestyle=":")
    panels[-1].set(title="Its value estimates; no true value is above 100", ylim=(0, 150))
    figure.savefig(options.out / "ablations.png", dpi=90)


if __name__ == "__main__":
    main()
