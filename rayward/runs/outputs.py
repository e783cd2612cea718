"""Files that the user names for a command to write. One that exists is replaced only if that command made it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rayward.runs.files import path_of, replacing
from rayward.runs.folder import RunFolder
from rayward_core.errors import BadInputError

MARKED_BYTES = 1 << 16
"""A mark lies this near to its file's start or end."""


def mark_of(command: str) -> str:
    return f"Written by `rayward {command}`"


@dataclass(frozen=True)
class Output:
    """Its writer puts `mark` into the file, where the format has room for a comment."""

    path: Path
    mark: str

    @classmethod
    def at(cls, typed: str | os.PathLike[str], command: str, mark: str | None = None) -> "Output":
        """Refuses at once, so that no slow work is done for a file that can't be written."""
        output = cls(Path(os.path.realpath(path_of(typed))), mark or mark_of(command))
        if any(RunFolder(parent).claims(output.path) for parent in output.path.parents):
            raise BadInputError(f"{typed} is one of a run's own files; write to another")
        if not output.path.parent.is_dir():
            raise BadInputError(f"can't write {typed}: there is no folder {output.path.parent}")
        if output.path.exists() and not output._may_replace():
            raise BadInputError(f"{typed} exists, and `rayward {command}` didn't make it; move it or write to another")
        return output

    def _may_replace(self) -> bool:
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            start = file.read(MARKED_BYTES)
            file.seek(max(0, self.path.stat().st_size - MARKED_BYTES))
            return not start or self.mark.encode() in start + file.read()

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        try:
            with replacing(self.path) as file:
                yield file
        except OSError as error:
            raise BadInputError(f"can't write {self.path}: {error.strerror}") from None
