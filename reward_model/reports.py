"""What the fitter tells the supervisor, who can read it without loading torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FitReport:
    """Means over the members. Accuracy is on held-out labels that are not ties.

    `fresh_accuracy` is the whole ensemble's on the latest such labels, each judged before it was trained on.
    Over the whole run there have been so many `fresh` ones, of which it had `foreseen` some.
    """

    version: int = 0
    accuracy: float | None = None
    training_loss: float | None = None
    validation_loss: float | None = None
    l2: float | None = None
    fresh_accuracy: float | None = None
    foreseen: int = 0
    fresh: int = 0
