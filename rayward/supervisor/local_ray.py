"""A Ray instance that keeps to this machine: it listens on loopback alone and calls nobody."""

import contextlib
import ctypes
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from rayward.run_folder import replacing
from rayward.supervisor.job import ROLE_DEFAULTS, ROLE_VARIABLES

_PR_SET_CHILD_SUBREAPER = 36
KEEP_LOCAL = {
    # Without this Ray binds the LAN address on Linux, even when it is told 127.0.0.1.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_FORCED = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # The learner picks its device itself.
    "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
}
_DEFAULTS = {
    # Little is scheduled after the start, so ten reports a second would be wasted.
    "RAY_raylet_report_resources_period_milliseconds": "1000",
}


def environment() -> dict[str, str]:
    """For the supervisor's process. Ray and glibc read these as they load, which is why it is its own process."""
    # Packages installed with `pip --user` would otherwise be looked for under the private home of `running`.
    return (
        ROLE_DEFAULTS
        | _DEFAULTS
        | dict(os.environ)
        | KEEP_LOCAL
        | ROLE_VARIABLES
        | _FORCED
        | {"PYTHONUSERBASE": site.getuserbase()}
    )


def _keep_usual_token() -> None:
    """Ray's own tools, such as `ray get-auth-token`, look in the real home."""
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        path = Path.home() / ".ray" / "auth_token"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with replacing(path, mode=0o600) as file:
                file.write(secrets.token_hex(32).encode())
        os.environ["RAY_AUTH_TOKEN"] = path.read_text().strip()


@contextlib.contextmanager
def private_home() -> Iterator[str]:
    """Even with usage statistics off, Ray's head asks the clouds' metadata servers, unless its home has this file."""
    with tempfile.TemporaryDirectory(prefix="rayward-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield home


@contextlib.contextmanager
def running(roles: int, dashboard: bool, metrics_port: int = 0) -> Iterator[str | None]:
    """Starts Ray and gives its dashboard's address. The caller must lead a session of its own."""
    import ray

    _keep_usual_token()
    if sys.platform == "linux":
        # Orphans come to this process, which can then reap them before the command ends.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with private_home() as private:
        os.environ["HOME"] = private
        # Ray puts the working folder first on each worker's import path.
        os.chdir(private)
        try:
            context = ray.init(
                "local",
                num_cpus=roles,
                include_dashboard=dashboard,
                dashboard_host="127.0.0.1",
                _metrics_export_port=metrics_port or None,
            )
            yield f"http://{context.dashboard_url}" if context.dashboard_url else None
        finally:
            end_session(os.getsid(0))
            psutil.wait_procs(psutil.Process().children(recursive=True), timeout=2)


def end_session(session: int) -> None:
    """Kills every other process of the supervisor's session. Ray's processes hold nothing that needs saving."""
    while members := [process for process in psutil.process_iter() if _is_live_member(process, session)]:
        for process in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _is_live_member(process: psutil.Process, session: int) -> bool:
    try:
        in_session = process.pid != os.getpid() and os.getsid(process.pid) == session
        return in_session and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
