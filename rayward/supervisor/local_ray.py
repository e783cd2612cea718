"""A Ray instance that keeps to this machine: it listens on loopback alone and calls nobody."""

import contextlib
import ctypes
import functools
import os
import secrets
import shutil
import site
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from rayward.runs.files import replacing
from rayward.supervisor.surroundings import ROLE_DEFAULTS, ROLE_VARIABLES

_PR_SET_CHILD_SUBREAPER = 36
LONGEST_TEMPORARY_FOLDER = 20
"""Ray's sockets lie deep inside it, and a socket's path has about a hundred bytes."""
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
    # At Ray's usual 15, any other program on the machine starves the roles.
    "RAY_worker_niceness": "0",
}


def environment() -> dict[str, str]:
    """Ray and glibc read these as they load, which is why the supervisor is a process of its own."""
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
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with replacing(path, mode=0o600) as file:
                file.write(secrets.token_hex(32).encode())
        os.environ["RAY_AUTH_TOKEN"] = path.read_text().strip()


@contextlib.contextmanager
def private_home() -> Iterator[str]:
    """Even with usage statistics off, Ray's head asks the clouds' metadata servers, unless its home has this file."""
    usual = tempfile.gettempdir()
    parent = os.environ.get("RAY_TMPDIR") or (usual if len(os.fsencode(usual)) <= LONGEST_TEMPORARY_FOLDER else "/tmp")
    with tempfile.TemporaryDirectory(prefix="rayward-", dir=parent, ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield home


@contextlib.contextmanager
def running(home: str, roles: int, metrics_port: int = 0) -> Iterator[Callable[[], str | None]]:
    """Starts Ray, with all its files in a `private_home`. Gives a function that starts its dashboard.

    The caller must lead a session of its own.
    """
    import ray

    _keep_usual_token()
    if sys.platform == "linux":
        # Orphans come to this process, which can then reap them before the command ends.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.environ["HOME"] = os.environ["TMPDIR"] = home
    # Ray puts the working folder first on each worker's import path.
    os.chdir(home)
    # No argument sets these. The dashboard's agent would take one fixed port, and a second run's would have no logs.
    # The monitor is the autoscaler, which here only reports to the dashboard, and so starts with that.
    parameters = ray._private.parameter
    parameters.RayParams = functools.partial(parameters.RayParams, dashboard_agent_listen_port=0, no_monitor=True)  # type: ignore[misc, assignment]
    try:
        # Ray would wait two seconds for its dashboard, before it starts anything else.
        node: Any = ray._private.node.Node
        start_server, node.start_api_server = node.start_api_server, lambda *_, **__: None
        ray.init(
            "local",
            num_cpus=roles,
            dashboard_host="127.0.0.1",
            _metrics_export_port=metrics_port or None,
            _temp_dir=home,
        )
        yield functools.partial(_start_dashboard, start_server, ray._private.worker._global_node)
    finally:
        end_session(os.getsid(0))
        psutil.wait_procs(psutil.Process().children(recursive=True), timeout=2)
        # The command that made the home may have been killed.
        shutil.rmtree(home, ignore_errors=True)


def _start_dashboard(start_server: Callable[..., None], node: Any) -> str | None:
    """Gives its address, unless it has failed. It ends with the thread that starts it."""
    node.start_monitor()
    start_server(node, include_dashboard=True, raise_on_failure=False)
    return node.webui_url and f"http://{node.webui_url}"


def vital_processes() -> dict[str, psutil.Process]:
    """Finds the children of this process that Ray can't do without."""
    children = {child.as_dict(["name"])["name"]: child for child in psutil.Process().children()}
    return {name: child for name, child in children.items() if name in ("raylet", "gcs_server")}


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def end_session(session: int) -> None:
    """Kills every other process of the supervisor's session. Ray's processes hold nothing that needs saving."""
    while members := [process for process in psutil.process_iter() if _is_live_member(process, session)]:
        for process in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _is_live_member(process: psutil.Process, session: int) -> bool:
    try:
        return process.pid != os.getpid() and os.getsid(process.pid) == session and is_alive(process)
    except (OSError, psutil.Error):
        return False
