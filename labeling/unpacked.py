"""The files of an export, however it was unzipped or zipped again."""

import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

MANIFEST = "manifest.json"
MOST_UNPACKED_BYTES = 32 << 30
MOST_PART_BYTES = 256 << 20
P = TypeVar("P")
Read = Callable[[str], bytes]
"""Gives a part's content by its name in the export."""


def open_parts(path: Path) -> Read:
    """Raises ValueError, or the error of the ZIP file or the system, as does what it returns."""
    return _of_folder(path) if path.is_dir() else _of_zip(zipfile.ZipFile(path))


def _of_folder(folder: Path) -> Read:
    root = _only([*folder.glob(MANIFEST)] or [*folder.glob(f"*/{MANIFEST}")]).parent
    _check_sizes(
        [file.stat().st_size for pattern in (MANIFEST, "segments/*", "clips/*") for file in root.glob(pattern)]
    )
    return lambda name: (root / name).read_bytes()


def _of_zip(archive: zipfile.ZipFile) -> Read:
    _check_sizes([member.file_size for member in archive.infolist()])
    # Windows writes backslashes, and Finder adds a folder of metadata. Both put the parts inside a folder.
    members = {PurePosixPath(member.filename.replace("\\", "/")): member for member in archive.infolist()}
    root = _only([name for name in members if name.name == MANIFEST and "__MACOSX" not in name.parts]).parent
    return lambda name: archive.read(members.get(root / name, name))


def _only(manifests: list[P]) -> P:
    if len(manifests) != 1:
        raise ValueError(f"it should hold one {MANIFEST}, and holds {len(manifests)}")
    return manifests[0]


def _check_sizes(sizes: list[int]) -> None:
    if sum(sizes) > MOST_UNPACKED_BYTES or max(sizes, default=0) > MOST_PART_BYTES:
        raise ValueError("it unpacks to more than 32 GB, or has a part of more than 256 MB")
