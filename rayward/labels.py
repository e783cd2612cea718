"""A run's labels: opening them, and moving them between runs and files."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labeling import archive, stats
from labeling.archive import LabelSet
from labeling.store import records
from labeling.store.ledger import Ledger
from labeling.store.log import Entry
from labeling.store.mirror import MirroredLog
from labeling.store.records import TaskRecord
from labeling.store.sqlite import SqliteLog
from rayward.run_folder import RunFolder, writing
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip, Label, Segment

SQLITE = "sqlite"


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
    if not to_write and folder.labels.exists():
        return open_ledger(folder)
    store = folder.read_record()["store"]
    if not folder.labels.exists():
        if store == SQLITE:
            raise BadInputError(f"{folder.path} has no labels")
        check_store(store)
    return open_ledger(folder, store)


def _read(source: str | os.PathLike[str]) -> LabelSet:
    path = Path(source)
    return LabelSet.of(reopen_ledger(RunFolder.open(path))) if path.is_dir() else archive.read_archive(path)


def read_source(source: str | os.PathLike[str], task: TaskRecord) -> list[Entry]:
    """All labels of a run or an exported file, checked whole, and ready to append."""
    labels = _read(source)
    labels.task.check_fits(task)
    return records.entries(labels.pairs, labels.labels)


def export_labels(run: str, file: Path) -> int:
    folder = RunFolder.open(run)
    folder.check_free(file)
    with contextlib.closing(reopen_ledger(folder)) as ledger, writing(file) as output:
        if file.suffix.lower() == ".csv":
            archive.write_csv(ledger, output)
        else:
            archive.write_archive(LabelSet.of(ledger), output)
        return len(ledger.labels)


def import_labels(run: str, file: Path) -> int:
    folder = RunFolder.open(run)
    with folder.owned(), contextlib.closing(reopen_ledger(folder, to_write=True)) as ledger:
        assert ledger.task
        before = len(ledger.labels)
        ledger.append(read_source(file, ledger.task))
        if new := len(ledger.labels) - before:
            status = folder.read_status()
            folder.write_status(status | {"labels": before + new, "label_budget": status["label_budget"] + new})
        return new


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
    labels = _read(source)
    pairs = {pair.id: {name: value for name, value in vars(pair).items() if name != "id"} for pair in labels.pairs}
    return [LabelledPair(**vars(label), **pairs[label.pair_id]) for label in labels.labels]
