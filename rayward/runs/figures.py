"""The numbers that a run reports over time: in its status, metrics.csv, TensorBoard and Prometheus."""

import contextlib
import csv
from pathlib import Path

RECENT_EPISODES = 20
COUNTS = {
    "wall_seconds": "Seconds that the run has taken",
    "env_steps": "Agent steps, over all actors",
    "env_steps_per_second": "Steps a second since learning began",
    "recent_steps_per_second": "Steps a second in the last ten seconds",
    "updates": "The learner's updates",
    "samples": "Rows trained on",
    "actors": "Actor processes",
    "restarts": "Processes that died and were replaced",
    "policy_lag": "Updates made while the latest chunk was being played",
    "replay_transitions": "Transitions in replay",
    "replay_fill": "The share of replay that is full",
    "labels": "Answers that stand",
    "fresh_answers": "Answers that preferred a side, and tested the reward model before it trained on them",
    "foreseen_answers": "Those of them that it had foreseen",
    "progress_wins": "Answers that preferred the agent to the one that the run began with",
    "progress_losses": "Answers that preferred the one that it began with",
}
MEASURES = {
    "epsilon": "The chance of a random action",
    "episode_return": "Mean true return of the last 20 training episodes",
    "episode_return_std": "Their standard deviation",
    "episode_visible_return": "Their mean without the parts of the reward that no clip shows, if there are any",
    "episode_steps": "Their mean length",
    "predicted_return": "The recent learned reward per step, times that length",
    "success_rate": "The share of those episodes that succeeded; at the end, of the evaluation's episodes",
    "td_error": "Mean absolute error of the values in the latest batch",
    "mean_value": "Their mean",
    "reward_accuracy": "The members' accuracy on labels that they hold out",
    "reward_fresh_accuracy": "The ensemble's accuracy on the last 50 labels, before it trained on them",
    "reward_training_loss": "The members' loss on their own samples",
    "reward_validation_loss": "Their loss on labels that they hold out",
    "reward_l2": "Their L2 weight",
    "reward_age": "Fits since the oldest reward in replay was scored",
}
"""None until there is something to measure."""
FIGURES = COUNTS | MEASURES
"""Those that every run has. A learner and an environment add their own."""
Row = dict[str, float | None]


def read_history(path: Path) -> list[Row]:
    """The rows of a metrics.csv. Those that a crash or a power cut has spoiled are left out."""
    if not path.exists():
        return []
    lines = path.read_text(errors="replace").splitlines(keepends=True)
    history = []
    for row in csv.DictReader(line for line in lines if line.endswith("\n") and "\0" not in line):
        with contextlib.suppress(ValueError):
            history.append(dict.fromkeys(FIGURES) | {name: _number(text) for name, text in row.items() if name})
    return history


def _number(text: str | None) -> float | None:
    return None if not text else int(text) if text.isdigit() else float(text)
