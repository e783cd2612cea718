"""Training from Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rayward.config import schema
from rayward.config.flags import layer_from_flags
from rayward.launch.launcher import Launcher, PathLike
from rayward.runs.status import Status
from rayward.server.display import Callback

Code = Callable[..., Any] | str


def train(
    env: Code | PathLike,
    *,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    invite: Sequence[str] = (),
    address: str | None = None,
    pip: Sequence[str] = (),
    detach: bool = False,
    quiet: bool = False,
    **flags: Any,
) -> Status:
    """Trains an agent, and returns what summary.json holds.

    `env` is a Gymnasium id, a class or factory, MODULE:NAME, FILE.py:NAME or a TOML file. `flags` are algo, preset,
    reward, teacher, selector, loss, encoder, labels, reward_from, labels_from, policy_from, demos, across_tasks,
    steps, actors, shards, seed, reproducible, store and device.
    `settings` takes any other, as in `{"learner.gamma": 0.9}`.

    `callback` gets the metrics about once a second, and stops the run by returning False. After Ctrl-C the run is
    saved and KeyboardInterrupt is raised.
    """
    asked = layer_from_flags(flags) | schema.flatten(settings or {})
    return Launcher(address, detach, quiet, callback, pip).start(env, asked, out, invite)


def resume(
    run: PathLike,
    *,
    steps: int | None = None,
    labels: int | None = None,
    actors: int | None = None,
    callback: Callback | None = None,
    address: str | None = None,
    pip: Sequence[str] = (),
    detach: bool = False,
    quiet: bool = False,
    **objects: Code,
) -> Status:
    """Goes on from a run's checkpoint, as `train` would have. The numbers are new totals.

    `objects` gives again what the run had as Python objects: env, teacher, selector, loss and encoder.
    """
    changes = layer_from_flags({"steps": steps, "labels": labels, "actors": actors})
    return Launcher(address, detach, quiet, callback, pip).resume(run, changes, **objects)
