"""Declaring a setting, so that packages own their settings without importing a validator."""

import copy
import dataclasses
from typing import Any, TypeVar

T = TypeVar("T")
Layer = dict[str, Any]
"""Some settings, by their dotted names."""


def setting(default: T, description: str, **bounds: float) -> T:
    """A dataclass field with its help text and its bounds (`ge`, `gt`, `le`, `lt`)."""
    return dataclasses.field(
        default_factory=lambda: copy.copy(default), metadata={"description": description, **bounds}
    )
