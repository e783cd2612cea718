"""Timing out a call into the environment that never returns. A process has one alarm, and so one watchdog."""

import contextlib
import faulthandler
import math
import signal
import threading
import time
from collections.abc import Iterator

from rayward_core.errors import BadInputError
from rayward_core.user_code import blaming, place_of

SLACK = 0.1
"""Setting the alarm costs more than a small task's step, so it is put back only once this share has passed."""
LAST_RESORT_SECONDS = 5
STANDARD_ERROR = 2


class TimedOutError(BadInputError):
    pass


class Alarm(BaseException):
    """It passes through an environment's own `except Exception`."""


class _Watchdog:
    def __init__(self) -> None:
        self._is_watching = False
        self.may_exit = False
        """Native code can stay deaf to the alarm. A process that is Rayward's own is then ended, soon after."""
        self._seconds, self._put_back_at = 0.0, -math.inf

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Turns the environment's faults into one message."""
        with blaming("the environment"):
            if self._is_watching or threading.current_thread() is not threading.main_thread():
                yield
                return
            usual = signal.signal(signal.SIGALRM, self._ring)
            self._is_watching = True
            try:
                yield
            except Alarm as alarm:
                raise TimedOutError(
                    f"the environment gave no answer for {self._seconds:g} s{place_of(alarm)}; "
                    "if it needs longer, raise env.step_timeout"
                ) from None
            finally:
                self.allow(0)
                self._is_watching = False
                signal.signal(signal.SIGALRM, usual)

    def allow(self, seconds: float) -> None:
        """What comes next may take this long. With 0 there is no limit."""
        now = time.monotonic()
        if not self._is_watching or (seconds == self._seconds and now < self._put_back_at):
            return
        self._seconds, self._put_back_at = seconds, now + SLACK * seconds if seconds else math.inf
        signal.setitimer(signal.ITIMER_REAL, (1 + SLACK) * seconds)
        if self.may_exit and seconds:
            faulthandler.dump_traceback_later(
                (1 + SLACK) * seconds + LAST_RESORT_SECONDS, file=STANDARD_ERROR, exit=True
            )
        elif self.may_exit:
            faulthandler.cancel_dump_traceback_later()

    def _ring(self, *_: object) -> None:
        raise Alarm


watchdog = _Watchdog()
