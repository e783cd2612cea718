"""A run's history, as metrics.csv and TensorBoard events."""

import csv
import time

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from rayward.run_folder import RunFolder, Status

COLUMNS = (
    "wall_seconds",
    "env_steps",
    "env_steps_per_second",
    "updates",
    "samples",
    "episode_return",
    "episode_steps",
    "td_error",
    "mean_value",
    "replay_transitions",
    "labels",
    "reward_accuracy",
    "reward_training_loss",
    "reward_validation_loss",
    "reward_l2",
    "reward_age",
)


class MetricsLog:
    def __init__(self, folder: RunFolder) -> None:
        self._table = folder.metrics.open("w", newline="", buffering=1)
        self._rows = csv.DictWriter(self._table, COLUMNS, extrasaction="ignore")
        self._rows.writeheader()
        folder.events.mkdir(exist_ok=True)
        self._events = RecordWriter((folder.events / f"events.out.tfevents.{int(time.time())}.rayward").open("wb"))
        self._events.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())

    def write(self, status: Status) -> None:
        self._rows.writerow(status)
        values = [Summary.Value(tag=name, simple_value=status[name]) for name in COLUMNS if status[name] is not None]
        event = Event(wall_time=time.time(), step=status["env_steps"], summary=Summary(value=values))
        self._events.write(event.SerializeToString())
        self._events.flush()

    def close(self) -> None:
        self._table.close()
        self._events.close()
