"""Living beside a user's own learner.py or actors/, though Python has one place for each name.

Rayward's package is loaded whole, since a loaded `learner.dqn` is found without asking `learner`. The plain name can
then go to the user's module.
"""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Collection, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("rayward", "actors", "labeling", "learner", "reward_model", "replay_server", "rayward_nets", "rayward_core")
_COMMON_NAMES = [name for name in PACKAGES if not name.startswith("rayward")]
_loaded_whole: set[str] = set()


def is_ours(file: str | None) -> bool:
    return bool(file and file.startswith(tuple(f"{ROOT / package}/" for package in PACKAGES)))


def claim_names() -> None:
    """Before Rayward's packages are first imported, where the user's folder may lead the import path."""
    specs = {name: importlib.util.find_spec(name) for name in _COMMON_NAMES}
    _load_whole([name for name, spec in specs.items() if spec and not is_ours(spec.origin)])


@contextlib.contextmanager
def yielding_to(folder: Path) -> Iterator[None]:
    """Imports in this block get the folder's own modules of those names."""
    names = [name for name in _COMMON_NAMES if folder != ROOT and PathFinder.find_spec(name, [str(folder)])]
    _load_whole(names)
    with _looking_in(folder, names):
        yield


def _load_whole(names: Collection[str]) -> None:
    with _looking_in(ROOT, missing := set(names) - _loaded_whole):
        for name in missing:
            for file in (ROOT / name).rglob("[!_]*.py"):
                importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
    _loaded_whole.update(missing)


@contextlib.contextmanager
def _looking_in(folder: Path, names: Collection[str]) -> Iterator[None]:
    class Finder:
        def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
            return PathFinder.find_spec(name, [str(folder)]) if name in names else None

    ours = {
        key: is_ours(getattr(module, "__file__", None))
        for key, module in list(sys.modules.items())
        if key.partition(".")[0] in names
    }
    hidden = {key: sys.modules.pop(key) for key in ours if ours[key] != (folder == ROOT)}
    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.modules |= {key: hidden[key] for key in hidden if key not in sys.modules or ours[key] == ("." in key)}
