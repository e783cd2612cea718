"""Who may work now: a pure function from a run's counters to grants, and a reason if it has to wait."""

import math
from dataclasses import dataclass, field

from labeling.teachers import HUMAN
from rayward.config.schema import Config
from rayward.supervisor import schedule
from rayward.supervisor.schedule import Extension

CHUNKS_OF_LEAD = 2
CHUNKS_PER_SECOND = 20
FEWEST_CHUNKS = 50
"""Each actor makes at least this many in a run, and each shard holds this many."""
SEGMENTS_PER_QUESTION = 4
MOST_QUESTIONS_PER_SEGMENT = 2
RESCORING_SHARE = 1 / 3
"""This is a part of the fitter's share of compute."""


@dataclass
class Counters:
    """Work that is `granted` includes what is done; the rest of it is in flight."""

    actors: int = 1
    extension: Extension = field(default_factory=Extension)
    steps_granted: int = 0
    steps: int = 0
    samples_granted: int = 0
    samples: int = 0
    learning_from: int | None = None
    """The step at which learning began, or began again."""
    samples_from: int = 0
    """These samples had been granted by then."""
    filled_from: int = 0
    """The step at which replay was last empty."""
    segments: int = 0
    fresh_segments: int = 0
    asked: int = 0
    answered: int = 0
    """Like `asked`, this leaves out the labels that the run started with, and counts second opinions to come."""
    second_opinions: int = 0
    """The agent doesn't wait for these, but the run's end does."""
    checks_owed: int = 0
    """These questions check the agent's progress. They are played for, and need no segments from the pool."""
    decisive: int = 0
    labellers: int = 0
    unfitted: int = 0
    """Answers and undos that no published reward model has seen."""
    corrected: bool = False
    """One of those is an answer that a person has changed."""
    replay_scored: bool = False
    """Every reward in replay comes from some fitted model."""
    replay_stale: bool = False
    fitting_seconds: float = 0.0
    first_fitting_seconds: float = 0.0
    """The fits before learning began had to be waited for. Charged for them, the fitter would sit out early rounds."""
    rescoring_seconds: float = 0.0
    busy_seconds: float = 0.0
    steps_per_second: float = 0.0

    def begin_learning(self) -> None:
        if self.learning_from is None:
            self.learning_from, self.samples_from = self.steps, self.samples_granted
            self.first_fitting_seconds = self.first_fitting_seconds or self.fitting_seconds

    def begin_again(self, config: Config) -> None:
        self.extension = schedule.beginning_at(config, self.steps)

    def refill(self) -> None:
        """Replay is gone, so the learner waits for a warm-up's worth of new steps."""
        self.learning_from, self.filled_from = None, self.steps


@dataclass(frozen=True)
class Grants:
    steps: int = 0
    samples: int = 0
    questions: int = 0
    segments: int = 0
    """Fresh segments that the coming questions are short of."""
    fit: bool = False
    rescore: bool = False
    learning: bool = False
    searching: bool = False
    """The warm-up has brought only ties, so the run's beginning moves on with the agent."""
    waiting_for: str | None = None
    finished: bool = False


def pace(config: Config, counters: Counters) -> Grants:
    warm_at = max(counters.filled_from, counters.extension.began) + schedule.warmup_steps(config)
    teaching = _Teaching(config, counters) if config.asks_teacher else None
    learning = counters.learning_from is not None or (counters.steps >= warm_at and (not teaching or teaching.ready))
    if learning:
        held = teaching is not None and teaching.agent_is_ahead
    elif teaching and teaching.is_searching:
        held = teaching.awaits_answers
    else:
        held = counters.steps_granted >= warm_at
    out_of_steps = counters.steps >= config.run.steps
    taught = teaching.grants(learning, blocked=held or out_of_steps) if teaching else _Taught()

    earned, ahead_of_learner = _share_of_learner(config, counters, learning)
    may_step = not ahead_of_learner and (not held or taught.starved)
    steps = min(chunk_size(config, counters), config.run.steps - counters.steps_granted) if may_step else 0
    idle = steps == 0 and counters.samples >= earned and counters.steps == counters.steps_granted
    return Grants(
        steps=steps,
        samples=earned - counters.samples_granted,
        questions=taught.questions,
        segments=taught.segments,
        fit=taught.fit,
        rescore=taught.rescore,
        learning=learning,
        searching=teaching is not None and teaching.is_searching,
        waiting_for=taught.pending if idle else None,
        finished=idle and out_of_steps and not taught.pending,
    )


def chunk_size(config: Config, counters: Counters) -> int:
    """The supervisor pays for each chunk and not for its steps, so many quick actors get longer ones."""
    if config.on_policy or config.run.reproducible or not config.replay.enabled:
        return config.chunk
    longest = min(config.run.steps / counters.actors, config.replay.capacity / config.replay.shards) / FEWEST_CHUNKS
    enough = math.ceil(counters.steps_per_second / CHUNKS_PER_SECOND / config.chunk)
    return config.chunk * max(1, min(enough, counters.actors, int(longest / config.chunk)))


def _share_of_learner(config: Config, counters: Counters, learning: bool) -> tuple[int, bool]:
    """The samples that it has earned in all, and whether the actors have to wait for it."""
    if config.on_policy:
        return counters.samples_granted, counters.steps_granted > counters.steps
    if not learning:
        return counters.samples_granted, False
    origin, before = counters.learning_from, counters.samples_from
    if origin is None:
        origin, before = counters.steps, counters.samples_granted
    batch, rate = config.learner.batch_size, config.pacer.samples_per_insert
    # One batch on credit starts the learner, and with it the count from `origin`.
    earned = before + max(1, int((counters.steps - origin) * rate) // batch) * batch
    lead = CHUNKS_OF_LEAD * chunk_size(config, counters) * counters.actors + batch / rate
    return earned, counters.steps_granted >= origin + (counters.samples - before) / rate + lead


@dataclass(frozen=True)
class _Taught:
    questions: int = 0
    segments: int = 0
    fit: bool = False
    rescore: bool = False
    starved: bool = False
    """Questions are owed and there is nothing to ask about, so even a paused agent has to play."""
    pending: str | None = None


class _Teaching:
    """The part of the pacer that only a run with a teacher has."""

    def __init__(self, config: Config, counters: Counters) -> None:
        self._config, self._counters = config, counters
        self._due = self._due_at(counters.steps)
        self._first_labels = min(self._due, schedule.upfront_labels(config, counters.extension))
        self._fitted = counters.answered - (counters.unfitted if counters.decisive else 0)

    def _due_at(self, step: int) -> int:
        if self._counters.decisive:
            return schedule.labels_due(self._config, step, self._counters.extension)
        return schedule.labels_due_while_tied(self._config, step)

    @property
    def ready(self) -> bool:
        return self._counters.decisive > 0 and self._counters.replay_scored and self._fitted >= self._first_labels

    @property
    def awaits_answers(self) -> bool:
        return self._counters.answered < self._due

    @property
    def is_searching(self) -> bool:
        """The random agent plays on, in the hope of doing something that the teacher cares about."""
        counters, warmup = self._counters, schedule.warmup_steps(self._config)
        has_tried = counters.steps >= warmup and counters.answered >= self._due_at(warmup)
        return has_tried and counters.decisive == 0 and counters.learning_from is None

    @property
    def agent_is_ahead(self) -> bool:
        config, due = self._config, self._due_at(self._counters.steps_granted)
        # The last labels get no margin, or the agent could finish without them.
        margin = 0 if due == config.labeling.labels else max(config.pacer.label_margin, 2 * self._counters.labellers)
        return config.pacer.label_margin > 0 and due - self._fitted > margin

    def grants(self, learning: bool, blocked: bool) -> _Taught:
        """`blocked` says that the agent can do nothing until the teaching moves on."""
        config, counters = self._config, self._counters
        owed = max(0, self._due - counters.asked)
        # People are kept supplied a question at a time; rounds are for teachers who answer at once.
        asking = blocked or owed >= config.pacer.label_round or config.labeling.teacher == HUMAN
        questions = min(owed, max(self._supply(blocked), counters.checks_owed)) if asking else 0
        all_in = counters.asked <= counters.answered and questions == 0

        if learning:
            enough = counters.unfitted >= config.pacer.label_round or counters.corrected or (blocked and all_in)
        else:
            last_chance = all_in and counters.steps >= config.run.steps
            enough = blocked and (counters.answered >= self._first_labels or last_chance)
        wants_fit = enough and counters.unfitted > 0 and counters.decisive > 0
        allowance = config.pacer.fitter_share * counters.busy_seconds
        must_rescore = counters.replay_stale and not counters.replay_scored
        rescore = must_rescore or (counters.replay_stale and counters.rescoring_seconds <= RESCORING_SHARE * allowance)
        charged = counters.fitting_seconds - counters.first_fitting_seconds
        fit = wants_fit and (blocked or charged <= (1 - RESCORING_SHARE) * allowance)

        next_step = min(config.run.steps, counters.steps_granted + chunk_size(config, counters))
        soon_due = max(self._due_at(next_step), schedule.upfront_labels(config, counters.extension))
        coming = max(1, soon_due - counters.asked) if counters.asked < config.labeling.labels else 0
        is_done = all_in and not (counters.second_opinions and counters.steps >= config.run.steps)
        return _Taught(
            questions=questions,
            segments=max(0, SEGMENTS_PER_QUESTION * coming - counters.fresh_segments),
            fit=fit,
            rescore=rescore,
            starved=owed > 0 and all_in,
            pending="the reward model" if wants_fit or must_rescore else None if is_done else "labels",
        )

    def _supply(self, blocked: bool) -> int:
        """Questions that can be made now. Showing a segment again beats waiting, up to a point."""
        counters = self._counters
        fresh = counters.fresh_segments // 2
        if not blocked:
            return fresh
        if counters.steps >= self._config.run.steps:
            return counters.segments // 2
        return max(fresh, min(counters.segments // 2, MOST_QUESTIONS_PER_SEGMENT * counters.segments - counters.asked))
