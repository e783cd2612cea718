"""The errors that users see as one short message."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class RaywardError(Exception):
    """A failure with a known cause."""

    exit_status = 1


class BadInputError(RaywardError, ValueError):
    """A setting, file, environment or teacher that can't be used as given."""

    exit_status = 2


def unknown(kind: str, name: str, valid: Iterable[str]) -> BadInputError:
    """The refusal of a name that doesn't exist, with the nearest one that does."""
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    hint = f"; the nearest is {by_lower_case[nearest[0]]!r}" if nearest else ""
    return BadInputError(f"unknown {kind} {name!r}{hint}")


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Puts the setting or file that a refusal is about before its message."""
    try:
        yield
    except BadInputError as error:
        raise BadInputError(f"{subject}: {error}") from None


def check_system() -> None:
    if sys.platform == "win32":
        raise RaywardError("Rayward runs on Linux and macOS, so on Windows please install it inside WSL.")
