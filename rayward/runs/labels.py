"""A run's labels: opening them, and moving them between runs and files."""

import contextlib
import dataclasses
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from labeling import archive, spreadsheet, stats
from labeling.archive import LabelSet
from labeling.merging import Merged, merge
from labeling.store.ledger import Ledger
from labeling.store.mirror import MirroredLog
from labeling.store.sqlite import SqliteLog
from rayward.runs import checkpoints, migrations
from rayward.runs.files import path_of
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip, Label, Segment
from rayward_core.tasks import TaskRecord

SQLITE = "sqlite"
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def check_store(store: str) -> None:
    if store != SQLITE:
        from labeling.store.redis import RedisLog

        with contextlib.closing(RedisLog(store, "probe")) as log:
            log.count()


def open_ledger(folder: RunFolder, store: str = SQLITE) -> Ledger:
    """The run folder's labels, kept in step with Redis if `store` names one."""
    if store == SQLITE:
        return Ledger(SqliteLog(folder.labels))
    # Imported late, because redis-py takes a tenth of a second to load.
    from labeling.store.redis import RedisLog

    return Ledger(MirroredLog(RedisLog(store, folder.read_record()["id"]), SqliteLog(folder.labels)))


def reopen_ledger(folder: RunFolder, to_write: bool = False) -> Ledger:
    """Readers go to Redis only if the run folder has lost its copy."""
    store = folder.read_record()["store"]
    ledger = open_ledger(folder) if folder.labels.exists() and folder.labels.stat().st_size else None
    if not (ledger and ledger.task) and store != SQLITE:
        check_store(store)
        ledger = open_ledger(folder, store)
    if not (ledger and ledger.task):
        cause = ": its labels.sqlite is missing or empty" * folder.read_config().asks_teacher
        raise BadInputError(f"{folder.path} has no labels{cause}")
    if not to_write:
        return ledger
    ledger.close()
    folder.take_over()
    return open_ledger(folder, store)


def task_of(folder: RunFolder) -> TaskRecord:
    """The task that a run's labels and reward are for."""
    if task := folder.read_record().get("task"):
        return TypeAdapter(TaskRecord).validate_python(task)
    if folder.read_config().asks_teacher and folder.labels.exists():
        with contextlib.closing(reopen_ledger(folder)) as ledger:
            stored = LabelSet.of(ledger).task
    else:
        stored = TaskRecord(
            "", checkpoints.load(folder, "reward" if folder.read_config().learns_reward else "policy")[1]
        )
    return migrations.completed_task(stored, folder.read_config().env)


def read_labels(source: str | os.PathLike[str]) -> LabelSet:
    """The labels of a run, or of an export, zipped or not."""
    if path_of(source).suffix.lower() == ".csv":
        raise BadInputError(f"{source} has no segments; `rayward labels import` takes it as corrections to its own run")
    if not RunFolder(source).record.exists():
        return archive.read_archive(path_of(source))
    folder = RunFolder.open(source)
    return dataclasses.replace(LabelSet.of(reopen_ledger(folder)), task=task_of(folder))


def export_labels(run: str, file: Path) -> int:
    folder, as_csv = RunFolder.open(run), file.suffix.lower() == ".csv"
    output = Output.at(file, "labels export", spreadsheet.HEADER if as_csv else None)
    with contextlib.closing(reopen_ledger(folder)) as ledger, output.writing() as stream:
        if as_csv:
            spreadsheet.write_csv(ledger, stream)
        else:
            archive.write_archive(dataclasses.replace(LabelSet.of(ledger), task=task_of(folder)), stream, output.mark)
        return len(ledger.labels)


def import_labels(run: str, file: Path, across_tasks: bool = False) -> tuple[Merged, list[str]]:
    """Also returns what is not known of the labels' task."""
    folder = RunFolder.open(run)
    with folder.owned(), contextlib.closing(reopen_ledger(folder, to_write=True)) as ledger:
        if _is_text(path_of(file)):
            return spreadsheet.correct(ledger, path_of(file)), []
        incoming = read_labels(file)
        incoming.task.check_fits(task_of(folder), str(file), across_tasks)
        status = folder.read_status()
        merged = merge(ledger, incoming)
        folder.write_record(label_budget=(budget := status["label_budget"] + merged.new))
        folder.write_status(status | {"labels": len(ledger.labels), "label_budget": budget})
        return merged, incoming.task.doubts(str(file))


def _is_text(path: Path) -> bool:
    """A spreadsheet may have saved it under any name."""
    if path.suffix.lower() in WORKBOOKS:
        raise BadInputError(f"{path} is a workbook; save its sheet as CSV")
    return path.is_file() and path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path)


def label_stats(run: str) -> dict[str, Any]:
    with contextlib.closing(reopen_ledger(RunFolder.open(run))) as ledger:
        return stats.summarise(ledger.labels.values())


@dataclass(frozen=True, kw_only=True)
class LabelledPair(Label):
    segments: tuple[Segment, Segment]
    clips: tuple[Clip, ...]
    selector: str
    step: int


def load_labels(source: str | os.PathLike[str]) -> list[LabelledPair]:
    """The labels of a run or an exported file, oldest first, each with its pair."""
    labels = read_labels(source)
    pairs = {
        pair.id: {name: value for name, value in vars(pair).items() if name not in ("id", "agents")}
        for pair in labels.pairs
    }
    return [LabelledPair(**vars(label), **pairs[label.pair_id]) for label in labels.labels]
