"""What a learner tells the supervisor, who can read it without loading torch."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LearnerReport:
    updates: int = 0
    td_error: float | None = None
    mean_value: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    gpu_fault: str = ""
    """Why it has passed over a GPU."""
    has_work_left: bool = False
    """Whether its `catch_up` should be called while the actors play."""
