"""Draws the learning curves of the Atari runs that learning.py made, and prints what random play scores."""

import argparse
import csv
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from learning import GAMES, UNTUNED_GAMES

from actors.actor import Actor, Assignment
from actors.settings import ActorSettings, EnvSettings
from actors.task import Task

STYLES = {"env": ("true reward", "tab:blue"), "oracle": ("scripted labels", "tab:orange")}


def random_score(env_id: str, games: int) -> float:
    actor, scores = Actor(Task(EnvSettings(id=env_id)), ActorSettings(envs=1), None, seed=0), []
    while len(scores) < games:
        scores += [episode.score for episode in actor.collect(Assignment(200))[0].episodes]
    return float(np.mean(scores[:games]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    figure, panels = plt.subplots(2, 4, figsize=(12, 5.5), layout="constrained")
    for panel, game in zip(panels.flat, ("pong", *GAMES), strict=False):
        for kind, (label, colour) in STYLES.items():
            for metrics in sorted(options.runs.glob(f"{game}-{kind}-*/metrics.csv")):
                rows = [row for row in csv.DictReader(metrics.read_text().splitlines()) if row["episode_return"]]
                steps, scores = np.array([(row["env_steps"], row["episode_return"]) for row in rows], float).T
                panel.plot(steps / 1000, scores, color=colour, linewidth=1, label=label)
        chance = random_score("PongNoFrameskip-v4" if game == "pong" else f"ALE/{game}-v5", games=10)
        print(f"{game}: random play scores {chance:.1f}")
        panel.axhline(chance, color="grey", linestyle=":", label="random play")
        panel.set(title=game[0].upper() + game[1:], xlabel="thousand steps")
    for game in UNTUNED_GAMES:
        print(f"{game}: random play scores {random_score(f'ALE/{game}-v5', games=10):.1f}")
    figure.supylabel("mean of the last 20 training games", fontsize="medium")
    panels.flat[-1].axis("off")
    panels.flat[-1].legend(*panels.flat[1].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
