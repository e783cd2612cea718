"""The edge with Ray's Jobs API."""

import contextlib
import json
import logging
import os
import secrets
import shlex
import time
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ray.exceptions import RayError
from ray.job_submission import JobSubmissionClient

from rayward_core.errors import BadInputError, RaywardError

REPORT_MARK = "RAYWARD-REPORT "
POLL_SECONDS = 0.2
START_SECONDS = 300
INSTALL_SECONDS = 600
"""Ray gives up on an installation after this long."""
_VARIABLES = {"RAY_JOB_STOP_WAIT_TIME_S": "120"}
"""`ray job stop` would kill a run after three seconds of saving."""


@contextlib.contextmanager
def _speaking_to(address: str, error_type: type[RaywardError] = RaywardError) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise error_type(f"the Ray cluster at {address} can't be used: {cause}") from None


class Cluster:
    def __init__(self, address: str, pip: Sequence[str] = ()) -> None:
        """Ray installs the requirements in `pip` for each job, on each node."""
        self.pip = [pip] if isinstance(pip, str) else list(pip)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        # Ray would put these before the address that the user gave.
        usual = {name: os.environ.pop(name) for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS") if name in os.environ}
        try:
            with _speaking_to(address, BadInputError):
                self._client = JobSubmissionClient(address if "://" in address else f"http://{address}")
        finally:
            os.environ |= usual
        self.address = self._client.get_address()
        self.host = urllib.parse.urlsplit(self.address).hostname or ""

    def submit(self, bundle: Path, variables: dict[str, str], errand: str, name: str, *arguments: str) -> str:
        """Returns the job's id."""
        command = ["python", "-c", "from rayward.cluster.entry import main; main()", errand, name, *arguments]
        installing = {"pip": self.pip} if self.pip else {}
        with _speaking_to(self.address):
            return self._client.submit_job(
                entrypoint=shlex.join(command),
                submission_id=f"rayward-{errand}-{name}-{secrets.token_hex(2)}",
                runtime_env={"working_dir": str(bundle), "env_vars": variables | _VARIABLES, **installing},
            )

    def has_ended(self, job: str) -> bool:
        """A job has also ended if the cluster doesn't know it, after a restart."""
        with _speaking_to(self.address):
            return not any(
                other.submission_id == job and not other.status.is_terminal() for other in self._client.list_jobs()
            )

    def stop(self, job: str) -> None:
        with _speaking_to(self.address):
            self._client.stop_job(job)

    def log(self, job: str) -> str:
        with _speaking_to(self.address), contextlib.suppress(RuntimeError):
            return self._client.get_job_logs(job)
        return ""

    def reports(self, job: str) -> dict[str, Any]:
        lines = [line for line in self.log(job).splitlines(keepends=True) if line.startswith(REPORT_MARK)]
        whole = [json.loads(line.removeprefix(REPORT_MARK)) for line in lines if line.endswith("\n")]
        return {key: value for report in whole for key, value in report.items()}

    def port_of(self, job: str, listener: str) -> int:
        """Waits until the job reports that listener's port, or fails with the job's own reason."""
        patience = START_SECONDS + INSTALL_SECONDS * bool(self.pip)
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            ended, reports = self.has_ended(job), self.reports(job)
            if listener in reports:
                return reports[listener]
            if ended:
                last_line = self.log(job).strip().rpartition("\n")[2] or self._client.get_job_info(job).message
                cause = reports.get("error") or reports.get("status", {}).get("error") or last_line
                raise RaywardError(f"the job {job} could not start: {cause}")
            time.sleep(POLL_SECONDS)
        self.stop(job)
        raise RaywardError(f"the job {job} has not started after {patience} s")
