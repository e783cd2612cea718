"""What a job takes along: Rayward itself, the user's files, and the run folder."""

import dataclasses
import operator
import os
import pickletools
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

import cloudpickle

from rayward.config.schema import USER_CODE
from rayward.supervisor.job import Job
from rayward.supervisor.surroundings import SHIPPED, Surroundings
from rayward_core.errors import BadInputError
from rayward_core.name_clashes import PACKAGES, ROOT, is_ours
from rayward_core.user_code import Given, module_of, names_a_file

MOST_BYTES = 200 << 20
MOST_FILES = 20_000
JOB_FILE = "job.pickle"
_NOT_SOURCES = {"pyvenv.cfg", "conda-meta", "run.json"}
"""A folder that holds one of these is an installation or a run."""


def add_rayward(bundle: Path) -> None:
    """With Rayward in the bundle, the cluster needs the libraries alone, and runs the version that the user has."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, bundle / package, ignore=shutil.ignore_patterns("__pycache__"))


def add_job(bundle: Path, job: Job) -> None:
    surroundings = dataclasses.replace(Surroundings(), shipped=True)
    root = bundle / SHIPPED.name
    for file in user_files(job):
        (copy := root / file.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    (working := root / surroundings.folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    (working / "empty folders are not sent").touch()
    (bundle / JOB_FILE).write_bytes(cloudpickle.dumps(surroundings) + cloudpickle.dumps(job))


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
                    f"{MOST_FILES:,} files: keep your environment and teacher in a folder of their own"
                )
    return list(files)


def _sources(job: Job) -> Iterator[Path]:
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    references = operator.attrgetter(*USER_CODE)(job.config)
    yield from (Path(reference.rpartition(":")[0]).parent for reference in filter(names_a_file, references))
    for module in [*job.task.modules, *map(module_of, references), *_modules_named_by(references)]:
        file = getattr(sys.modules.get(module.partition(".")[0]), "__file__", None)
        if file and not file.startswith(installed) and not is_ours(file):
            yield Path(file).absolute().parent
    yield from map(Path, job.config.run.ship)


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
