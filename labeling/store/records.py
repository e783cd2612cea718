"""Pairs and labels as log entries. docs/formats.md describes them."""

import json
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from labeling.store.log import Entry
from rayward_core.preferences import Clip, Label, Pair, Segment
from rayward_core.specs import Arrays, join_frames, split_frames, upgraded
from rayward_core.tasks import TaskRecord

SIDES = ("first", "second")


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
    agents: tuple[int, int] | None = None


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


def withdrawal(label_id: str) -> Entry:
    return entry(label_id, Withdrawal(label_id, time.time()))


def parse(key: str, text: str) -> Record:
    kind = key.partition("/")[0]
    if kind == "task":
        return _ADAPTERS[kind].validate_python(json.loads(text, object_hook=upgraded))
    return _ADAPTERS[kind].validate_json(text)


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
    clips: Any = tuple(layouts)
    return PairRecord(pair.id, pair.selector, pair.step, steps, terminated, clips, pair.agents)


def assemble(record: PairRecord, segments: tuple[Segment, Segment], sheet_of: Callable[[str], bytes]) -> Pair:
    clips = tuple(Clip(sheet_of(side), **vars(layout)) for side, layout in zip(SIDES, record.clips, strict=False))
    return Pair(record.id, segments, record.selector, record.step, clips)


def pack_segments(segments: tuple[Segment, Segment]) -> bytes:
    arrays: Arrays = {}
    for side, segment in zip(SIDES, segments, strict=True):
        arrays |= split_frames(f"{side}.frames", segment.frames) | {f"{side}.actions": segment.actions}
    return safetensors.numpy.save(arrays)


def unpack_segments(record: PairRecord, arrays: dict[str, np.ndarray]) -> tuple[Segment, Segment]:
    first, second = (
        Segment(join_frames(f"{side}.frames", arrays), arrays[f"{side}.actions"], terminated)
        for side, terminated in zip(SIDES, record.terminated, strict=True)
    )
    return first, second
