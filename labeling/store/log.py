"""What a back end has to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rayward_core.errors import RaywardError

FORMAT_VERSION = 2


class NotSavedError(RaywardError):
    """The write is not on disk. Repeating it is safe."""


@dataclass(frozen=True)
class Entry:
    """`text` is a small JSON record; `payload` is bulk that is read only on demand."""

    key: str
    text: str
    payload: bytes = b""


class Log(Protocol):
    def append(self, entries: Sequence[Entry]) -> None:
        """Stores all or none, and returns once they are on disk. A key that is there already is left as it is."""

    def count(self) -> int: ...

    def texts(self) -> dict[str, str]:
        """Every entry's text by its key, oldest first."""

    def payload(self, key: str) -> bytes: ...

    def close(self) -> None: ...
