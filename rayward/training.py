"""Starting a run and seeing it to its end."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle

from rayward import links, preflight
from rayward.config import schema
from rayward.config.compose import compose
from rayward.config.flags import layer_from_flags
from rayward.config.schema import Layer
from rayward.new_run import create_run
from rayward.progress import Display
from rayward.run_folder import LIVE_STATES, RunFolder, Status
from rayward.supervisor import local_ray
from rayward.supervisor.job import Surroundings
from rayward_core.errors import BadInputError, RaywardError

PathLike = str | os.PathLike[str]
REFRESH_SECONDS = 0.25


def train(
    env: PathLike,
    *,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    invite: Sequence[str] = (),
    quiet: bool = False,
    **flags: Any,
) -> Status:
    """Trains an agent, and returns what summary.json holds.

    `env` is a Gymnasium id, FILE.py:FACTORY or a TOML file. `flags` are those of `rayward train`: algo, preset,
    reward, teacher, labels, reward_from, labels_from, steps, actors, shards, seed, store and device. `settings`
    takes any other, as in `{"learner.gamma": 0.9}`. After Ctrl-C the run is saved and KeyboardInterrupt is raised.
    """
    summary, interrupted = launch(
        os.fspath(env), layer_from_flags(flags) | schema.flatten(settings or {}), out, invite, quiet
    )
    if interrupted:
        raise KeyboardInterrupt
    return summary


def launch(env: str, asked: Layer, out: PathLike | None, invite: Sequence[str], quiet: bool) -> tuple[Status, bool]:
    """The run's summary, and whether Ctrl-C stopped it."""
    started = time.time()
    config, task = compose(env, asked)
    job = preflight.check(config, task)
    links.check_names(invite)
    folder = create_run(job, out, started)
    links.invite(folder, list(invite))

    message = cloudpickle.dumps((folder, Surroundings())) + cloudpickle.dumps(job)
    with folder.log.open("ab") as log:
        # A session of its own keeps the terminal's Ctrl-C from Ray's processes, and marks them all as this run's.
        supervisor = subprocess.Popen(
            [sys.executable, "-c", "from rayward.supervisor.main import main; main()"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=local_ray.environment(),
            start_new_session=True,
        )
    try:
        with Display(folder, page=job.camera is not None, quiet=quiet) as display:
            interrupted = _accompany(supervisor, folder, message, display)
    finally:
        local_ray.end_session(supervisor.pid)
        supervisor.wait()
        summary = folder.read_status()
        if summary["state"] in LIVE_STATES:
            error = f"the supervisor ended with status {supervisor.returncode} (see {folder.log})"
            folder.write_status(summary := summary | {"state": "failed", "error": error, "processes": []})
    if summary["state"] == "failed":
        raise (BadInputError if summary.get("exit_status") == BadInputError.exit_status else RaywardError)(
            summary["error"]
        )
    return summary, interrupted


def _accompany(supervisor: "subprocess.Popen[bytes]", folder: RunFolder, message: bytes, display: Display) -> bool:
    """The first Ctrl-C asks for a stop, and a second one leaves at once."""
    assert supervisor.stdin
    try:
        with supervisor.stdin:
            supervisor.stdin.write(message)
            supervisor.stdin.flush()
            while supervisor.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    supervisor.wait(REFRESH_SECONDS)
                display.show(folder.read_status())
    except KeyboardInterrupt:
        display.say("Stopping and saving.")
        supervisor.wait()
        return True
    return False
