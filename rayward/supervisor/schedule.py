"""When learning begins, and how much exploration and how many labels are due by each step."""

import math

from actors.exploration import scheduled_epsilon
from rayward.config.schema import Config

TIES_IN_WARMUP = 20
TIES_BUDGET = 0.25


def warmup_steps(config: Config) -> int:
    return max(1, min(config.pacer.warmup_steps, config.run.steps // 2))


def epsilon(config: Config, step: int) -> float | None:
    return scheduled_epsilon(config.actors, step) if config.actors.exploration == "schedule" else None


def upfront_labels(config: Config) -> int:
    return math.ceil(config.labeling.upfront * config.labeling.labels)


def labels_due(config: Config, step: int) -> int:
    """The up-front labels come during the warm-up, and the rest at the annealed rate."""
    labeling, warmup, upfront = config.labeling, warmup_steps(config), upfront_labels(config)
    elapsed, span = step - warmup, labeling.last_label_at * config.run.steps - warmup
    if elapsed < 0:
        return upfront * step // warmup
    if elapsed >= span:
        return labeling.labels
    halving = labeling.rate_halving_steps
    share = math.log1p(elapsed / halving) / math.log1p(span / halving) if halving else elapsed / span
    return upfront + int((labeling.labels - upfront) * share)


def labels_due_while_tied(config: Config, step: int) -> int:
    """Until some answer prefers a side, more questions would mostly buy more ties.

    A few come in the warm-up, and then the same number each time that the steps double.
    """
    labels, warmup = config.labeling.labels, warmup_steps(config)
    allowance = max(math.ceil(TIES_BUDGET * labels), min(labels // 2, TIES_IN_WARMUP))
    first = min(TIES_IN_WARMUP, math.ceil(allowance / 2))
    if step <= warmup:
        due = first * step // warmup
    else:
        due = first + int((allowance - first) * (math.log(step / warmup) / math.log(config.run.steps / warmup)))
    return min(due, labels_due(config, step))
