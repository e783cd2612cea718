"""The pairs and labels that a log amounts to."""

import zlib
from collections.abc import Iterable, Sequence

import safetensors.numpy

from labeling.store import records
from labeling.store.log import Entry, Log
from labeling.store.records import PairRecord, Withdrawal
from rayward_core.preferences import DEMONSTRATION, SECOND_PREFERRED, Comparison, Label, Pair, Segment
from rayward_core.tasks import TaskRecord


class Ledger:
    """It changes only after the log has the change on disk. Callers take turns: it has no lock."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.task: TaskRecord | None = None
        self.pairs: dict[str, PairRecord] = {}
        self.labels: dict[str, Label] = {}
        """These are the labels that stand, oldest first."""
        self.changes: list[Label | Withdrawal] = []
        self.decisive = 0
        """Standing labels that prefer one side."""
        self._keys: set[str] = set()
        self._apply(log.texts().items())

    def _apply(self, texts: Iterable[tuple[str, str]]) -> None:
        for key, text in texts:
            if key in self._keys:
                continue
            self._keys.add(key)
            match record := records.parse(key, text):
                case TaskRecord():
                    self.task = record
                case PairRecord():
                    self.pairs[record.id] = record
                case Label():
                    self.labels[record.id] = record
                    self.changes.append(record)
                    self.decisive += record.choice in records.SIDES
                case Withdrawal():
                    self.changes.append(record)
                    self.decisive -= self.labels.pop(record.id).choice in records.SIDES

    def append(self, entries: Sequence[Entry]) -> None:
        self._log.append(entries)
        self._apply((entry.key, entry.text) for entry in entries)

    def close(self) -> None:
        self._log.close()

    def withdraw(self, label_id: str) -> None:
        self.append([records.withdrawal(label_id)])

    def replace(self, label_id: str, label: Label) -> None:
        self.append([records.withdrawal(label_id), records.entry(label.id, label)])

    def has_had(self, label_id: str) -> bool:
        return f"label/{label_id}" in self._keys

    def holds_other(self, pair: Pair) -> bool:
        """Whether the pair's id stands for other segments here."""
        if pair.id not in self.pairs:
            return False
        return records.pack_segments(self.segments(pair.id)) != records.pack_segments(pair.segments)

    def segments(self, pair_id: str) -> tuple[Segment, Segment]:
        arrays = safetensors.numpy.load(zlib.decompress(self._log.payload(f"pair/{pair_id}")))
        return records.unpack_segments(self.pairs[pair_id], arrays)

    def pair(self, pair_id: str) -> Pair:
        return records.assemble(self.pairs[pair_id], self.segments(pair_id), lambda side: self.sheet(pair_id, side))

    def sheet(self, pair_id: str, side: str) -> bytes:
        return self._log.payload(f"clip/{pair_id}/{side}")

    def comparisons(self, changes: Sequence[Label | Withdrawal]) -> tuple[list[Comparison], list[str]]:
        """What the fitter has to add and to withdraw for a stretch of `self.changes`."""
        added = [
            Comparison(
                label.id,
                label.pair_id,
                self.segments(label.pair_id),
                SECOND_PREFERRED[label.choice],
                self.pairs[label.pair_id].selector == DEMONSTRATION,
            )
            for label in changes
            if isinstance(label, Label) and label.choice in SECOND_PREFERRED
        ]
        return added, [change.id for change in changes if isinstance(change, Withdrawal)]
