"""When learning begins, and the exploration, the step size and the labels that are due at each step."""

import math
from dataclasses import dataclass

from actors.exploration import scheduled_epsilon
from rayward.config.schema import Config

TIES_IN_WARMUP = 20
TIES_BUDGET = 0.25
FINAL_RATE = 0.02
FEWEST_CHECKS, MOST_CHECKS = 10, 48
EARLY_CHECKS = 0.4
CHECKS_BETWEEN = (0.4, 0.95)


@dataclass(frozen=True)
class Extension:
    """Where the schedules stood when a run began, or its steps or labels were last changed. They go on from there."""

    step: int = 0
    labels: int = 0
    rate_share: float = 1.0
    began: int = 0
    """A run whose first answers are all ties begins again, with a new warm-up, once the teacher prefers something."""

    @property
    def is_beginning(self) -> bool:
        return self.step == self.began

    @property
    def has_searched(self) -> bool:
        return self.began > 0

    def spent(self, config: Config) -> int:
        """The labels that were due by then, of a budget that may have been cut since."""
        return min(self.labels, config.labeling.labels)


def beginning_at(config: Config, step: int) -> Extension:
    """For a run that has had only ties until then. It leaves steps to learn in, and unlike the first is never at 0."""
    step = max(1, min(step, config.run.steps - 2 * warmup_steps(config)))
    return Extension(step, labels_due_while_tied(config, step), began=step)


def extension_at(config: Config, step: int, earlier: Extension) -> Extension:
    """`config` is from before the change. In the warm-up there is nothing to go on from."""
    if step < earlier.began + warmup_steps(config):
        return earlier
    return Extension(step, labels_due(config, step, earlier), _rate_share(config, step, earlier), earlier.began)


def warmup_steps(config: Config) -> int:
    return max(1, min(config.pacer.warmup_steps, config.run.steps // 2))


def epsilon(config: Config, step: int, since: Extension) -> float | None:
    return scheduled_epsilon(config.actors, step - since.began) if config.actors.exploration == "schedule" else None


def learning_rate(config: Config, step: int, since: Extension) -> float:
    return config.learner.learning_rate * _rate_share(config, step, since)


def _rate_share(config: Config, step: int, since: Extension) -> float:
    """A jump would shake a settled policy, so after an extension the share climbs until it meets the falling one."""
    share, end = config.learner.decay_share, config.learner.decay_steps or config.run.steps
    falling = min(1, max(FINAL_RATE, (1 - step / end) / share)) if share else 1
    return min(falling, since.rate_share + max(0, step - since.step) / max(1, config.run.steps - since.step))


def upfront_labels(config: Config, since: Extension) -> int:
    """These are due before learning begins. They include any ties from before the run began again."""
    labeling, spent = config.labeling, since.spent(config)
    upfront = min(math.ceil(labeling.upfront * labeling.labels), labeling.max_upfront or labeling.labels)
    if since.is_beginning:
        return spent + math.ceil(upfront * (labeling.labels - spent) / max(1, labeling.labels))
    return min(upfront, spent)


def _spread(config: Config, since: Extension) -> tuple[int, int]:
    """The step from which the later labels are spread over the run, and the labels that are due by then."""
    if since.is_beginning:
        return since.step + warmup_steps(config), upfront_labels(config, since)
    return since.step, since.spent(config)


def checks(config: Config, since: Extension) -> int:
    """How many of those labels check the agent's progress."""
    share, later = config.labeling.progress_share, config.labeling.labels - _spread(config, since)[1]
    return min(later // 3, MOST_CHECKS, max(FEWEST_CHECKS, round(share * later))) if share else 0


def checks_due(config: Config, step: int, since: Extension) -> int:
    """Some come once the agent has had time to learn, and the rest judge the last agent."""
    if step >= config.run.steps:
        return checks(config, since)
    along, (start, end) = (step - since.step) / (config.run.steps - since.step), CHECKS_BETWEEN
    early = int(EARLY_CHECKS * checks(config, since))
    return min(early, max(0, math.ceil(early * (along - start) / (end - start))))


def labels_due(config: Config, step: int, since: Extension) -> int:
    """The up-front labels come during the warm-up, and the rest at the annealed rate, beside the checks of progress."""
    labeling, halving, (start, given) = config.labeling, config.labeling.rate_halving_steps, _spread(config, since)
    span = labeling.last_label_at * (config.run.steps - since.step) - (start - since.step)
    if (elapsed := step - start) < 0:
        spent = since.spent(config)
        return spent + (given - spent) * max(0, step - since.step) // warmup_steps(config)
    share = 1.0
    if elapsed < span:
        share = math.log1p(elapsed / halving) / math.log1p(span / halving) if halving else elapsed / span
    return given + int((labeling.labels - given - checks(config, since)) * share) + checks_due(config, step, since)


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
    return min(due, labels_due(config, step, Extension()))
