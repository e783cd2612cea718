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
    # The roles are the parallelism; a pool of threads in each would fight the others.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Keeps the working folder off the import path.
    "PYTHONSAFEPATH": "1",
}
_DEFAULTS = {
    # By default glibc maps each large tensor afresh, and the page faults cost a fifth of an update.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    # Nothing is scheduled after the start, so ten reports a second would be wasted.
    "RAY_raylet_report_resources_period_milliseconds": "1000",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def environment() -> dict[str, str]:
    """For the supervisor's process. Ray and glibc read these as they load, which is why it is its own process."""
    # Packages installed with `pip --user` would otherwise be looked for under the private home of `running`.
    return _DEFAULTS | dict(os.environ) | KEEP_LOCAL | _FORCED | {"PYTHONUSERBASE": site.getuserbase()}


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
def running(roles: int, dashboard: bool) -> Iterator[str | None]:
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
            context = ray.init("local", num_cpus=roles, include_dashboard=dashboard, dashboard_host="127.0.0.1")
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
