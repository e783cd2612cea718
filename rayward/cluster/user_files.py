"""What a run needs of the user's machine: files, which are sent, and packages, which are only named."""

import ast
import importlib.metadata
import operator
import os
import pickletools
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

import cloudpickle

from rayward.config.schema import USER_CODE
from rayward.supervisor.job import Job
from rayward.supervisor.packages import Packages
from rayward_core.errors import BadInputError
from rayward_core.name_clashes import is_ours
from rayward_core.user_code import Given, module_of, names_a_file

MOST_BYTES = 200 << 20
MOST_FILES = 20_000
ADVICE = "keep your environment and teacher in a folder of their own"
_NOT_SOURCES = {"pyvenv.cfg", "conda-meta", "run.json"}
"""A folder that holds one of these is an installation or a run."""


def user_files(job: Job) -> list[Path]:
    files: dict[Path, int] = {}
    size = 0
    for source in _sources(job):
        if not source.exists():
            raise BadInputError(f"run.ship names {source}, which doesn't exist")
        for file in _files_in(source) if source.is_dir() else [source]:
            if file not in files:
                size += files.setdefault(file, file.stat().st_size)
            if size > MOST_BYTES or len(files) > MOST_FILES:
                raise BadInputError(
                    f"{source} would be sent to the cluster, and that takes at most {MOST_BYTES >> 20} MB in "
                    f"{MOST_FILES:,} files: {ADVICE}"
                )
    return list(files)


def _sources(job: Job) -> Iterator[Path]:
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    yield from (file.parent for file in _named_files(job))
    for module in _named_modules(job):
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and not file.startswith(installed) and not is_ours(file):
            yield Path(file).absolute().parent
    yield from map(Path, job.config.run.ship)


def _named_files(job: Job) -> list[Path]:
    references = operator.attrgetter(*USER_CODE)(job.config)
    return [Path(reference.rpartition(":")[0]) for reference in filter(names_a_file, references)]


def _named_modules(job: Job) -> list[str]:
    references = operator.attrgetter(*USER_CODE)(job.config)
    modules = [*job.task.modules, *map(module_of, references), *_modules_named_by(references)]
    return [module.partition(".")[0] for module in modules if module]


def _modules_named_by(references: Iterable[str]) -> Iterator[str]:
    """An object travels as its code, but what that code takes from other modules travels by their names."""
    for given in references:
        if isinstance(given, Given):
            texts = (argument for _, argument, _ in pickletools.genops(cloudpickle.dumps(given.target)))
            yield from (text for text in texts if isinstance(text, str) and text in sys.modules and text != "__main__")


def _files_in(folder: Path) -> Iterator[Path]:
    """Hidden files stay behind, since that is where keys and passwords live."""
    for parent, folders, files in os.walk(folder):
        if parent != str(folder) and _NOT_SOURCES & {*folders, *files}:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        yield from filter(Path.is_file, (Path(parent, name) for name in files if not name.startswith(".")))


def user_packages(job: Job, files: Iterable[Path]) -> Packages:
    """Of the `files`, only those count that the run names or has loaded."""
    loaded = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    in_use = [*_named_files(job), *(file for file in files if file.suffix == ".py" and str(file) in loaded)]
    providers = importlib.metadata.packages_distributions()
    versions = {found.name: found.version for found in reversed([*importlib.metadata.distributions()])}
    return Packages(
        {module: f"{name}=={versions[name]}".partition("+")[0] for module, (name, *_) in providers.items()},
        frozenset([*_named_modules(job), *(module for file in in_use for module in _imports_of(file))]),
    )


def _imports_of(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
