"""Pairs and labels as log entries. docs/formats.md describes them."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from labeling.store.log import Entry
from rayward_core.errors import BadInputError
from rayward_core.preferences import Clip, Label, Pair, Segment
from rayward_core.specs import TaskSpec

SIDES = ("first", "second")


@dataclass(frozen=True)
class TaskRecord:
    """`name` is the Atari game or the Gymnasium id without its version; a factory has none."""

    name: str
    spec: TaskSpec

    def check_fits(self, other: "TaskRecord") -> None:
        if self.name and other.name and self.name != other.name:
            raise BadInputError(f"these labels are for {self.name}, not {other.name}")
        if self.spec != other.spec:
            raise BadInputError(f"these labels are for another task: they have {self.spec}, and it has {other.spec}")


@dataclass(frozen=True)
class ClipLayout:
    frames: int
    columns: int
    frames_per_second: float


@dataclass(frozen=True)
class PairRecord:
    """All of a pair but its arrays and pictures. `clips` is empty if it wasn't filmed."""

    id: str
    selector: str
    step: int
    steps: tuple[int, int]
    terminated: tuple[bool, bool]
    clips: tuple[ClipLayout, ClipLayout] | tuple[()]


@dataclass(frozen=True)
class Withdrawal:
    """An undo. The label itself stays in the log."""

    id: str
    time: float


Record = TaskRecord | PairRecord | ClipLayout | Label | Withdrawal
_KINDS: dict[type, str] = {
    TaskRecord: "task",
    PairRecord: "pair",
    ClipLayout: "clip",
    Label: "label",
    Withdrawal: "undo",
}
_ADAPTERS: dict[str, TypeAdapter] = {kind: TypeAdapter(record) for record, kind in _KINDS.items()}


def entry(name: str, record: Record, payload: bytes = b"") -> Entry:
    kind = _KINDS[type(record)]
    return Entry(f"{kind}/{name}", _ADAPTERS[kind].dump_json(record).decode(), payload)


def parse(key: str, text: str) -> Record:
    return _ADAPTERS[key.partition("/")[0]].validate_json(text)


def entries(pairs: Iterable[Pair], labels: Iterable[Label]) -> list[Entry]:
    """Each entry comes after those that it refers to."""
    result = []
    for pair in pairs:
        record = describe(pair)
        for side, layout, clip in zip(SIDES, record.clips, pair.clips, strict=False):
            result.append(entry(f"{pair.id}/{side}", layout, clip.sheet))
        result.append(entry(pair.id, record, zlib.compress(pack_segments(pair.segments), level=1)))
    return result + [entry(label.id, label) for label in labels]


def describe(pair: Pair) -> PairRecord:
    first, second = pair.segments
    layouts = [ClipLayout(clip.frames, clip.columns, clip.frames_per_second) for clip in pair.clips]
    steps, terminated = (len(first), len(second)), (first.terminated, second.terminated)
    return PairRecord(pair.id, pair.selector, pair.step, steps, terminated, (layouts[0], layouts[1]) if layouts else ())


def assemble(record: PairRecord, segments: tuple[Segment, Segment], sheet_of: Callable[[str], bytes]) -> Pair:
    clips = tuple(Clip(sheet_of(side), **vars(layout)) for side, layout in zip(SIDES, record.clips, strict=False))
    return Pair(record.id, segments, record.selector, record.step, clips)


def pack_segments(segments: tuple[Segment, Segment]) -> bytes:
    sides = zip(SIDES, segments, strict=True)
    return safetensors.numpy.save(
        {f"{side}.{name}": getattr(segment, name) for side, segment in sides for name in ("frames", "actions")}
    )


def unpack_segments(record: PairRecord, arrays: dict[str, np.ndarray]) -> tuple[Segment, Segment]:
    first, second = (
        Segment(arrays[f"{side}.frames"], arrays[f"{side}.actions"], terminated)
        for side, terminated in zip(SIDES, record.terminated, strict=True)
    )
    return first, second
