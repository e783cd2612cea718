"""Loading the user's functions, and reporting their failures."""

import hashlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from rayward_core.errors import BadInputError, RaywardError, unknown
from rayward_core.namesakes import is_ours, yielding_to

T = TypeVar("T")
FILES_VARIABLE = "RAYWARD_FILES"
"""On a cluster, the folder that stands for the root of the user's machine."""
_LIBRARIES = ("<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


def names_a_function(reference: str) -> bool:
    return ".py:" in reference


def anchored(reference: str) -> str:
    """FILE.py:FUNCTION with an absolute path, so that it means the same from any folder."""
    if not names_a_function(reference):
        return reference
    file, _, name = reference.rpartition(":")
    return f"{Path(file).expanduser().absolute()}:{name}"


def load_function(reference: str) -> Callable[..., Any]:
    """FILE.py:FUNCTION. The file runs once per process and can import its siblings."""
    file, _, name = anchored(reference).rpartition(":")
    path = Path(os.environ.get(FILES_VARIABLE, "") + file)
    if not path.is_file():
        raise BadInputError(f"there is no file {path}")
    # Named by its path, since the file's own name may be that of an installed package.
    module_name = "rayward_user_" + hashlib.sha256(file.encode()).hexdigest()[:12]
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec
        assert spec.loader
        sys.path.append(str(path.parent))
        sys.modules[module_name] = importlib.util.module_from_spec(spec)
        try:
            with yielding_to(path.parent), blaming(path.name):
                spec.loader.exec_module(sys.modules[module_name])
        except BadInputError:
            del sys.modules[module_name]
            raise
    functions = {key: value for key, value in vars(sys.modules[module_name]).items() if callable(value)}
    if name not in functions:
        raise unknown(f"function in {path.name}", name, functions)
    return functions[name]


def find_plug_in(kind: str, name: str, built_in: Mapping[str, T]) -> T | Callable[..., Any]:
    """A built-in function by its name, or the user's by FILE.py:FUNCTION."""
    if names_a_function(name):
        return load_function(name)
    if name.endswith(".py"):
        raise BadInputError(f"name the {kind}'s function too, as {name}:FUNCTION")
    if name not in built_in:
        raise unknown(kind, name, built_in)
    return built_in[name]


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turns an exception into one message with its cause and the user's own line."""
    try:
        yield
    except RaywardError:
        raise
    except Exception as error:
        places = [
            f" ({file.removeprefix(os.environ.get(FILES_VARIABLE, ''))}, line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if not (file := frame.f_code.co_filename).startswith(_LIBRARIES) and not is_ours(file)
        ]
        place = places[-1] if places else ""
        raise BadInputError(f"{culprit} raised {type(error).__name__}: {error}{place}") from error
