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
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from rayward_core.errors import BadInputError, RaywardError, unknown
from rayward_core.name_clashes import is_ours, yielding_to

T = TypeVar("T")
FILES_VARIABLE = "RAYWARD_FILES"
"""On a cluster, the folder that stands for the root of the user's machine."""
_LIBRARIES = ("<frozen", "<string>", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


class Given(str):
    """A setting that is a Python object with no name to import it by. It reads, and is stored, as <NAME>."""

    target: Callable[..., Any]

    def __deepcopy__(self, _: object) -> "Given":
        return self


def reference_to(target: Callable[..., Any]) -> str:
    """MODULE:NAME if another process can import it by that, and otherwise the object itself, as a `Given`."""
    module, name = sys.modules.get(getattr(target, "__module__", "")), getattr(target, "__qualname__", "")
    if module and module.__name__ != "__main__":
        package = module.__name__.partition(".")[0]
        if not any(finder.find_spec(package, None) for finder in sys.meta_path):
            # Loaded from a path, as a test runner does. Other processes get its code and not its name.
            cloudpickle.register_pickle_by_value(module)
        elif getattr(module, name, None) is target:
            return f"{module.__name__}:{name}"
    given = Given(f"<{getattr(getattr(target, 'func', target), '__name__', type(target).__name__).strip('<>')}>")
    given.target = target
    return given


def names_an_object(reference: str) -> bool:
    return reference.startswith("<") and reference.endswith(">")


def names_a_file(reference: str) -> bool:
    return ".py:" in reference


def names_a_function(reference: str) -> bool:
    return ":" in reference or names_an_object(reference)


def module_of(reference: str) -> str:
    """The MODULE of MODULE:NAME, and nothing for any other reference."""
    return "" if names_a_file(reference) else reference.rpartition(":")[0]


def short_name(reference: str) -> str:
    """The reference without the folder, which says nothing on another machine."""
    return reference.rpartition("/")[2]


def bare_name(reference: str) -> str:
    """A name that is the same whether the function was given by its file or by its module."""
    home, colon, name = short_name(reference).rpartition(":")
    return home.removesuffix(".py").rpartition(".")[2] + colon + name.strip("<>")


def anchored(reference: str) -> str:
    """FILE.py:FUNCTION with an absolute path, so that it means the same from any folder."""
    if not names_a_file(reference):
        return reference
    file, _, name = reference.rpartition(":")
    return f"{Path(os.path.expanduser(file)).absolute()}:{name}"


def import_module(name: str) -> ModuleType:
    """The working folder counts too, as it does for `python -m`."""
    if name not in sys.modules and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    with blaming(f"importing {name}"):
        return importlib.import_module(name)


def load_function(reference: str) -> Callable[..., Any]:
    """FILE.py:NAME, MODULE:NAME, or a `Given`."""
    if isinstance(reference, Given):
        return reference.target
    if names_an_object(reference):
        raise BadInputError(f"{reference} was a Python object, so only a Python program can give it again")
    home, _, name = anchored(reference).rpartition(":")
    module = _run_file(home) if names_a_file(reference) else import_module(home)
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise unknown(f"function in {short_name(home)}", name, functions)
    return functions[name]


def _run_file(file: str) -> ModuleType:
    """The file runs once per process, and can import its siblings."""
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
    return sys.modules[module_name]


def find_plug_in(kind: str, name: str, built_in: Mapping[str, T]) -> T | Callable[..., Any]:
    """A built-in function by its name, or the user's by a reference."""
    if names_a_function(name):
        return load_function(name)
    if name.endswith(".py"):
        raise BadInputError(f"name the {kind}'s function too, as {name}:FUNCTION")
    if name.lower() not in built_in:
        raise unknown(kind, name, built_in)
    return built_in[name.lower()]


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turns an exception into one message with its cause and the user's own line."""
    try:
        yield
    except RaywardError:
        raise
    except Exception as error:
        raise BadInputError(f"{culprit} raised {describe_error(error)}") from error


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, RaywardError) else f"{type(error).__name__}: {error}{place_of(error)}"


def place_of(error: BaseException) -> str:
    """The last line of the user's own that the error passed through, in brackets, if there is one."""
    places = [
        f" ({file.removeprefix(os.environ.get(FILES_VARIABLE, ''))}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not (file := frame.f_code.co_filename).startswith(_LIBRARIES) and not is_ours(file)
    ]
    return places[-1] if places else ""
