"""A run's history, as metrics.csv and TensorBoard events."""

import contextlib
import csv
import io
import time
from collections.abc import Callable, Iterable

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from rayward import hacking
from rayward.figures import FIGURES, read_history
from rayward.run_folder import RunFolder, Status, replacing
from rayward.supervisor.job import Job

ROW_SECONDS = 2.0
ROWS_AT_LEAST = 100


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


class MetricsLog:
    """A resumed run's history goes on from its checkpoint: what came after that is forgotten."""

    def __init__(self, folder: RunFolder, job: Job) -> None:
        self._config = job.config
        earlier = [row for row in read_history(folder.metrics) if (row["env_steps"] or 0) <= job.first_step]
        with replacing(folder.metrics) as file:
            file.write(_lines([FIGURES, *(row.values() for row in earlier)]))
        self._table = folder.metrics.open("ab", buffering=0)
        folder.events.mkdir(exist_ok=True)
        self._events = RecordWriter((folder.events / f"events.out.tfevents.{time.time():.3f}.rayward").open("wb"))
        self._emit(file_version="brain.Event:2")
        self._emit(step=job.first_step + 1, session_log=SessionLog(status=SessionLog.START))
        self._due_at, self._written = 0.0, (job.first_step, -1)
        self._watch = hacking.Watch(job.config, earlier)

    def note(self, steps: int, status: Callable[[], Status]) -> None:
        """Writes a row if time or steps enough have passed, and there is news."""
        if time.monotonic() > self._due_at or steps - self._written[0] >= self._config.run.steps / ROWS_AT_LEAST:
            self._due_at, now = time.monotonic() + ROW_SECONDS, status()
            if (steps, now["labels"]) != self._written:
                # On a full disk the run goes on, so that the page can tell labellers.
                with contextlib.suppress(OSError):
                    self.write(now)

    def write(self, status: Status) -> None:
        self._written = status["env_steps"], status["labels"]
        row = {name: status[name] for name in FIGURES}
        self._table.write(_lines([row.values()]))
        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if value is not None]
        self._emit(step=status["env_steps"], summary=Summary(value=values))
        self._watch.add(row)

    def notices(self) -> list[str]:
        return [warning] if (warning := self._watch.warning()) else []

    def _emit(self, **content: object) -> None:
        self._events.write(Event(wall_time=time.time(), **content).SerializeToString())
        self._events.flush()

    def close(self) -> None:
        self._table.close()
        self._events.close()
