"""The packages on the user's machine, so that a node that lacks some can say what to install."""

import contextlib
import importlib.util
import socket
from collections.abc import Iterator
from dataclasses import dataclass, field

from rayward_core.errors import BadInputError


@dataclass(frozen=True)
class Packages:
    requirements: dict[str, str] = field(default_factory=dict)
    """These are pip's names and versions, by the names that they are imported under."""
    imported: frozenset[str] = frozenset()
    """The user's own code imports these, though it may do without some."""

    @contextlib.contextmanager
    def naming_the_missing(self) -> Iterator[None]:
        """Once an import fails, all are looked for, so that the user doesn't learn of them one run at a time."""
        try:
            yield
        except Exception as error:
            if (failed := _missing_module(error)) not in self.requirements:
                raise
            modules = {failed} | {name for name in self.imported if not importlib.util.find_spec(name)}
            missing = sorted({self.requirements[name] for name in modules if name in self.requirements})
            raise BadInputError(
                f"the cluster's node {socket.gethostname()} lacks {', '.join(missing)}: install what is missing there, "
                f"or have Ray do it with {' '.join(f'--pip {requirement}' for requirement in missing)}"
            ) from error


def _missing_module(error: BaseException | None) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (error.name or "").partition(".")[0]
    return _missing_module(error.__cause__ or error.__context__) if error else ""
