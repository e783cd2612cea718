"""Putting off what is slow to make, such as anything that loads torch."""

import functools
from collections.abc import Callable
from typing import Any


class Deferred:
    """It stands in for what `make` gives, and makes that at its first use."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._made = functools.cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._made(), name)

    def __call__(self, *arguments: Any) -> Any:
        return self._made()(*arguments)
