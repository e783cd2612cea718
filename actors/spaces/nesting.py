"""The spaces within a Dict or Tuple, and their values."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

Path = tuple[Any, ...]
"""The keys that lead to a space within others."""


def walk(space: Any, path: Path = ()) -> Iterator[tuple[Any, Path]]:
    """Yields the innermost spaces, in the order in which Gymnasium flattens them."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from walk(inner, (*path, key))
    else:
        yield space, path


def nested(space: spaces.Space, values: Iterator[Any]) -> Any:
    """The space's value, from those of its innermost spaces in that order."""
    if isinstance(space, spaces.Dict):
        return {key: nested(inner, values) for key, inner in space.items()}
    return tuple(nested(inner, values) for inner in space) if isinstance(space, spaces.Tuple) else next(values)


def at(value: Any, path: Path) -> Any:
    return functools.reduce(operator.getitem, path, value)


def dotted(*keys: Any) -> str:
    return ".".join(map(str, keys))
