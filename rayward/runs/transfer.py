"""A run folder as a tar file. Replay stays behind: it is large, and a run can do without it."""

import contextlib
import shutil
import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from rayward.runs.folder import RunFolder

BLOCK_BYTES = 1 << 20


def _copy_run(folder: RunFolder, target: Path) -> None:
    """It may be live: every file is replaced whole or only grows, and SQLite makes its own copy."""
    left_out = shutil.ignore_patterns(".*", f"{folder.labels.name}*", folder.replay.name)
    target.mkdir(parents=True)
    for part in filter(Path.exists, folder.parts):
        if part.is_dir():
            shutil.copytree(part, target / part.name, ignore=left_out)
        elif part != folder.labels:
            shutil.copy(part, target)
        else:
            with (
                contextlib.closing(sqlite3.connect(part)) as labels,
                contextlib.closing(sqlite3.connect(target / part.name)) as copy,
            ):
                labels.backup(copy)


def move_in(source: Path, folder: RunFolder) -> None:
    """The copy's files take the place of the folder's, with the summary last."""
    for journal in folder.path.glob(f"{folder.labels.name}-*"):
        journal.unlink()
    for file in sorted(filter(Path.is_file, source.rglob("*")), key=lambda file: file.name == folder.summary.name):
        target = folder.path / file.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def packed(folder: RunFolder) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        _copy_run(folder, copy := Path(scratch, "run"))
        with open(shutil.make_archive(str(copy), "tar", copy), "rb") as archive:
            while block := archive.read(BLOCK_BYTES):
                yield block


def extract(stream: IO[bytes], target: Path) -> None:
    """Takes plain files alone, and none outside the target. Before Python 3.11.4 tarfile has no filter for that."""
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            file = (target / member.name).resolve()
            if member.isfile() and file.is_relative_to(target.resolve()) and (content := archive.extractfile(member)):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch(member.mode & 0o666)
                with file.open("wb") as copy:
                    shutil.copyfileobj(content, copy, BLOCK_BYTES)
    # The stream's own end tells a whole archive from one that was cut between two files.
    stream.read()


def unpack(stream: IO[bytes], folder: RunFolder) -> None:
    """Nothing changes until all has arrived. Of run.json only the invitations are taken."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.path) as scratch:
        copy = RunFolder(scratch)
        extract(stream, copy.path)
        folder.write_record(invitations=copy.read_record()["invitations"])
        copy.record.unlink()
        move_in(copy.path, folder)
