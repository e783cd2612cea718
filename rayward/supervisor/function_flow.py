"""Questions to a teacher function, which takes them at its own pace as a person does, and its answers to the desk."""

import math
from collections.abc import Callable

from labeling.teachers.function import Failure
from rayward.supervisor import roles
from rayward.supervisor.job import Job
from rayward.supervisor.workers import WorkerGroup
from rayward_core.preferences import Choice, Label, Pair, Question
from rayward_core.user_code import short_name

QUESTIONS_PER_CALL = 16
SECONDS_PER_CALL = 0.1


class FunctionFlow:
    """A pair is stored only with its answer, since the evidence that the function judges by is not."""

    def __init__(self, job: Job, group: WorkerGroup, post: Callable[[list[Pair], list[Label]], None]) -> None:
        self._teacher, self._post, self._name = group.add(roles.teacher), post, short_name(job.config.labeling.teacher)
        self._seconds = math.inf if job.config.run.reproducible else SECONDS_PER_CALL
        self.failures = 0
        self.questions: list[Question] = []
        self.trouble: str | None = None

    def dispatch(self) -> bool:
        """Returns whether it started anything."""
        if self._teacher.in_flight or not self.questions:
            return False
        self._teacher.call("answer", self.questions[:QUESTIONS_PER_CALL], self._seconds, then=self._answered)
        return True

    def _answered(self, answers: list[Choice | Failure]) -> None:
        pairs, labels = [], []
        for question, answer in zip(self.questions, answers, strict=False):
            if isinstance(answer, Failure):
                self.failures += 1
                self.trouble = (
                    self.trouble or f"Questions that the teacher fails on are replaced. At first {answer.cause}."
                )
            else:
                pairs.append(question.pair)
                labels.append(Label(question.pair.id, answer, self._name, scripted=True))
        del self.questions[: len(answers)]
        self._post(pairs, labels)
