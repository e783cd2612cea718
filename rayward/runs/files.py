"""Writing files so that readers, a crash and a full disk never meet a part of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def path_of(typed: str | os.PathLike[str]) -> Path:
    """A shell leaves the ~ of `--out=~/run` as it is, and Python and TOML have no shell."""
    return Path(os.path.expanduser(typed)).absolute()


@contextmanager
def replacing(path: Path, durable: bool = True, mode: int = 0o666) -> Iterator[IO[bytes]]:
    scratch = path.parent / f".{path.name}.{secrets.token_hex(4)}"
    try:
        with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def append_whole(path: Path, record: bytes) -> None:
    """What a full disk cuts short is taken back, or the next record would be glued to it."""
    with path.open("ab", buffering=0) as file:
        end = file.tell()
        if file.write(record) < len(record):
            file.truncate(end)
