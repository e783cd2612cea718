"""Labels as one portable ZIP file. docs/formats.md describes it."""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from labeling.store import records
from labeling.store.ledger import Ledger
from labeling.store.records import SIDES, PairRecord
from labeling.unpacked import MANIFEST, Read, open_parts
from rayward_core.errors import BadInputError
from rayward_core.preferences import Label, Pair, Segment
from rayward_core.specs import TaskSpec, upgraded
from rayward_core.tasks import TaskRecord

FORMAT = "rayward-labels"
FORMAT_VERSION = 4
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class _Header:
    format: str
    version: int


@dataclass(frozen=True)
class _Manifest(_Header):
    task: TaskRecord
    pairs: list[PairRecord]
    labels: list[Label]


@dataclass(frozen=True)
class LabelSet:
    """`pairs` reads as it goes, and raises BadInputError on reaching a damaged part."""

    task: TaskRecord
    pairs: Iterator[Pair]
    labels: list[Label]

    @classmethod
    def of(cls, ledger: Ledger) -> "LabelSet":
        """The labels that stand, with their pairs."""
        assert ledger.task
        labels = list(ledger.labels.values())
        return cls(ledger.task, map(ledger.pair, dict.fromkeys(label.pair_id for label in labels)), labels)


def write_archive(labels: LabelSet, file: IO[bytes], comment: str) -> None:
    described = []
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = comment.encode()
        for pair in labels.pairs:
            described.append(records.describe(pair))
            archive.writestr(f"segments/{pair.id}.safetensors", records.pack_segments(pair.segments))
            for side, clip in zip(SIDES, pair.clips, strict=False):
                archive.writestr(f"clips/{pair.id}-{side}.webp", clip.sheet, zipfile.ZIP_STORED)
        manifest = _Manifest(FORMAT, FORMAT_VERSION, labels.task, described, labels.labels)
        archive.writestr(MANIFEST, TypeAdapter(_Manifest).dump_json(manifest))


_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    SafetensorError,
    ValueError,
    TypeError,
    KeyError,
    EOFError,
    RuntimeError,
    OSError,
)


def read_archive(path: Path) -> LabelSet:
    if not path.exists():
        raise BadInputError(f"there is no file or run {path}")
    try:
        read = open_parts(path)
        content = json.loads(read(MANIFEST), object_hook=upgraded)
        header = TypeAdapter(_Header).validate_python(content)
        if header.format != FORMAT:
            raise ValueError(f"its format is {header.format[:40]!r}")
        if not 1 <= header.version <= FORMAT_VERSION:
            raise ValueError(f"it has format version {header.version}, and this Rayward reads up to {FORMAT_VERSION}")
        manifest = TypeAdapter(_Manifest).validate_python(content)
        _check_labels(manifest)
    except _FAULTS as error:
        raise _refusal(path, error) from None

    def pairs() -> Iterator[Pair]:
        try:
            yield from (_read_pair(read, record, manifest.task.spec) for record in manifest.pairs)
        except _FAULTS as error:
            raise _refusal(path, error) from None

    return LabelSet(manifest.task, pairs(), manifest.labels)


def _refusal(path: Path, error: Exception) -> BadInputError:
    cause = str(error)
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, ('manifest', *fault['loc'])))}: {fault['msg']}"
    return BadInputError(f"{path} is damaged, or not from `rayward labels export`: {cause}")


def _check_labels(manifest: _Manifest) -> None:
    pair_ids, label_ids = {pair.id for pair in manifest.pairs}, {label.id for label in manifest.labels}
    answers = {label.corrects or label.id for label in manifest.labels}
    if len(pair_ids) < len(manifest.pairs) or min(len(label_ids), len(answers)) < len(manifest.labels):
        raise ValueError("an id is used twice")
    if not all(map(_ID.fullmatch, pair_ids | label_ids | answers)):
        raise ValueError("an id is not 1 to 64 letters, digits, - or _")
    if pair_ids != {label.pair_id for label in manifest.labels}:
        raise ValueError("its labels and pairs don't match")
    if not all(math.isfinite(label.seconds) and 0 <= label.time < 1e11 for label in manifest.labels):
        raise ValueError("a label has an impossible time")


def _read_pair(read: Read, record: PairRecord, spec: TaskSpec) -> Pair:
    segments = records.unpack_segments(record, safetensors.numpy.load(read(f"segments/{record.id}.safetensors")))
    for segment, steps in zip(segments, record.steps, strict=True):
        if not _fits(segment, steps, spec):
            raise ValueError(f"a segment of pair {record.id} does not fit the task")
    return records.assemble(record, segments, lambda side: read(f"clips/{record.id}-{side}.webp"))


def _fits(segment: Segment, steps: int, spec: TaskSpec) -> bool:
    frames, actions = segment.frames, segment.actions
    if steps < 1 or frames.shape[:1] != (steps + spec.stack,) or not spec.can_hold(frames):
        return False
    if (actions.shape, actions.dtype) != ((steps, *spec.action_shape), spec.action_dtype):
        return False
    return bool(np.isfinite(actions).all() if spec.continuous else 0 <= actions.min() <= actions.max() < spec.actions)
