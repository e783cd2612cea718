"""Defaults for a simulator whose steps cost more than updates do, so that the one are spent to save the other."""

from actors.task import Task
from rayward_core.settings import Layer

STEPPING_SECONDS = 600
"""A run plays for about this long, and three times as long while a person teaches."""
FEWEST_STEPS = 2000
STEPS_SAVED = 5
"""So many times fewer steps do, if each is learned from many times more."""
MOST_UPDATES_PER_STEP = 2
UPDATE_SECONDS, PICTURE_UPDATE_SECONDS = 0.005, 0.03
STEPS_PER_LABEL = 100


def for_a_slow_task(task: Task, usual: Layer, rounds: bool, has_person: bool) -> Layer:
    # One digit is all that two runs would agree on.
    cost = float(f"{task.measures.step_cost:.0e}")
    affordable = max(FEWEST_STEPS, round(STEPPING_SECONDS * (3 if has_person else 1) / cost))
    steps = min(affordable, usual["run.steps"] // (1 if rounds else STEPS_SAVED))
    layer = {
        "run.steps": steps,
        "run.eval_episodes": 10 if task.episode_limit < 100 else 5,
        "pacer.warmup_steps": min(usual["pacer.warmup_steps"], steps // 10),
        "labeling.labels": min(usual["labeling.labels"], max(40, steps // STEPS_PER_LABEL)),
        # Batching saves such a task nothing.
        "actors.envs": usual["actors.count"],
    }
    if rounds:
        return layer | {"actors.chunk_steps": min(usual["actors.envs"] * usual["actors.chunk_steps"], steps // 100)}
    updates = min(MOST_UPDATES_PER_STEP, cost / (PICTURE_UPDATE_SECONDS if task.spec.has_pictures else UPDATE_SECONDS))
    layer |= {
        "actors.chunk_steps": min(usual["actors.chunk_steps"], max(4, round(1 / cost))),
        "pacer.samples_per_insert": max(
            usual["pacer.samples_per_insert"], round(updates * usual["learner.batch_size"])
        ),
    }
    return layer | ({"actors.epsilon_steps": steps // 4} if usual["actors.exploration"] == "schedule" else {})
