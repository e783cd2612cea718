"""What holds a run back."""

import time
from collections import defaultdict, deque

WINDOW_SECONDS = 10


class Load:
    """How long each part has been at work, or been waited for, in the last seconds."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._noted_at = time.monotonic()
        self._history: deque[tuple[float, int, dict[str, float]]] = deque(maxlen=WINDOW_SECONDS + 1)

    def note(self, shares: dict[str, float], totals: dict[str, float], steps: int) -> None:
        """Parts have either been busy for a share of the time since the last note, or count their own total."""
        now = time.monotonic()
        for part, share in shares.items():
            self._seconds[part] += share * (now - self._noted_at)
        self._noted_at = now
        if not self._history or now - self._history[-1][0] >= 1:
            self._history.append((now, steps, self._seconds | totals))

    def recent(self) -> tuple[str | None, float]:
        """The bottleneck, and the steps a second."""
        if len(self._history) < 2:
            return None, 0.0
        (start, steps_before, before), (end, steps, seconds) = self._history[0], self._history[-1]
        return max(seconds, key=lambda part: seconds[part] - before.get(part, 0)), (steps - steps_before) / (
            end - start
        )
