"""A run's history, as metrics.csv and TensorBoard events."""

import contextlib
import csv
import io
import itertools
import time
from collections.abc import Callable, Iterable

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from rayward.runs import hacking
from rayward.runs.figures import FIGURES, Row, read_history
from rayward.runs.files import append_whole, replacing
from rayward.runs.folder import RunFolder
from rayward.runs.status import Status, figures_of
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
        self._table, self._columns = folder.metrics, list(FIGURES)
        earlier = [row for row in read_history(folder.metrics) if (row["env_steps"] or 0) <= job.first_step]
        self._rewrite(earlier)
        folder.events.mkdir(exist_ok=True)
        self._events = folder.events / f"events.out.tfevents.{time.time():.3f}.rayward"
        self._emit(file_version="brain.Event:2")
        self._emit(step=job.first_step + 1, session_log=SessionLog(status=SessionLog.START))
        self._due_at, self._written = 0.0, (job.first_step, -1)
        self._watch = hacking.Watch(job.config, earlier)

    def note(self, steps: int, status: Callable[[], Status]) -> None:
        """Writes a row if time or steps enough have passed, and there is news."""
        if time.monotonic() > self._due_at or steps - self._written[0] >= self._config.run.steps / ROWS_AT_LEAST:
            self._due_at, now = time.monotonic() + ROW_SECONDS, status()
            if (steps, now["labels"]) != self._written:
                self.write(now)

    def write(self, status: Status) -> None:
        self._written = status["env_steps"], status["labels"]
        row = figures_of(status)
        self._watch.add(row)
        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if value is not None]
        # On a full disk the run goes on without this row.
        with contextlib.suppress(OSError):
            if row.keys() <= set(self._columns):
                append_whole(self._table, _lines([map(row.get, self._columns)]))
            else:
                self._rewrite([*read_history(self._table), row])
            self._emit(step=status["env_steps"], summary=Summary(value=values))

    def _rewrite(self, rows: list[Row]) -> None:
        """A metric gets its column when it is first measured."""
        columns = list(dict.fromkeys(itertools.chain(self._columns, *rows)))
        with replacing(self._table) as file:
            file.write(_lines([columns, *(map(row.get, columns) for row in rows)]))
        self._columns = columns

    def notices(self) -> list[str]:
        return [warning] if (warning := self._watch.warning()) else []

    def _emit(self, **content: object) -> None:
        RecordWriter(record := io.BytesIO()).write(Event(wall_time=time.time(), **content).SerializeToString())
        append_whole(self._events, record.getvalue())
