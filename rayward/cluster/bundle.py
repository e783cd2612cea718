"""The archive that a job takes along: Rayward itself, the user's files, and the job."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import cloudpickle

from rayward.cluster.user_files import ADVICE, user_files, user_packages
from rayward.runs.folder import RunFolder
from rayward.supervisor.job import Job
from rayward.supervisor.surroundings import SHIPPED, Surroundings
from rayward_core.errors import BadInputError
from rayward_core.name_clashes import PACKAGES, ROOT

MOST_ZIPPED_BYTES = 100 << 20
"""Ray's dashboard takes no more."""
JOB_FILE, RECORD_FILE = "job.pickle", "run.json"


@contextlib.contextmanager
def bundle(job: Job | None = None, folder: RunFolder | None = None) -> Iterator[Path]:
    """With Rayward in it, the cluster needs the libraries alone, and runs the version that the user has.

    A run's `folder` can be of any size, so only its record is put in, by whose token the job knows the rest.
    """
    with tempfile.TemporaryDirectory() as scratch:
        with ZipFile(
            path := Path(scratch, "job.zip"), "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*")):
                if "__pycache__" not in file.parts:
                    archive.write(file, file.relative_to(ROOT))
            if job:
                _add_job(archive, job)
            if folder:
                archive.write(folder.record, RECORD_FILE)
        if (size := path.stat().st_size) >= MOST_ZIPPED_BYTES:
            raise BadInputError(
                f"the run's files and Python objects are {size >> 20} MB zipped, and a cluster takes less than "
                f"{MOST_ZIPPED_BYTES >> 20}: {ADVICE}"
            )
        yield path


def _add_job(archive: ZipFile, job: Job) -> None:
    for file in (files := user_files(job)):
        archive.write(file, f"{SHIPPED.name}{file}")
    surroundings = Surroundings(shipped=True, packages=user_packages(job, files))
    archive.writestr(f"{SHIPPED.name}{surroundings.folder}/the working folder", "")
    archive.writestr(JOB_FILE, cloudpickle.dumps(surroundings) + cloudpickle.dumps(job))
