"""What a learner tells the supervisor, who can read it without loading torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearnerReport:
    updates: int = 0
    td_error: float | None = None
    mean_value: float | None = None
