"""Trying a user's environment in processes apart, where a crash or a second copy can do the command no harm."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from actors.copies import UNREPEATABLE, Witness, trouble_between
from actors.environments.family import Family
from actors.instance import Instance
from actors.survey import Survey, survey_and_keep
from actors.watchdog import watchdog
from rayward.supervisor.surroundings import ROLE_DEFAULTS, ROLE_VARIABLES, Surroundings
from rayward_core.errors import BadInputError
from rayward_core.settings import Layer
from rayward_core.user_code import blaming, load_function

LIMITS = {"env.instances", "env.per_process"}
"""A user who states either is not probed."""
FEWEST_STEPS, MOST_STEPS = 5, 20
TRIAL_SECONDS = 0.25
LEAST_PATIENCE = 5
"""A second copy that takes this many seconds, and as many times what the first did, is waiting for the first."""


def probe(family: Family, render: bool) -> tuple[Survey, Layer]:
    """Gives the survey, and the limits on copies that the trial calls for."""
    if not family.registration:
        # What comes back may be of the user's own classes.
        load_function(family.settings.id)
    with _Apart(family, 0) as first:
        found: Survey = first.survey(render)
        measures = found.measures
        steps = min(MOST_STEPS, max(FEWEST_STEPS, int(TRIAL_SECONDS / measures.step_cost)))
        patience = LEAST_PATIENCE * max(1, measures.opening_cost, measures.step_cost)
        try:
            within = first.trouble_within(steps, patience)
        except BadInputError as error:
            within = f"with a second copy, {error}"
    if not within:
        return found, {}
    with _Apart(family, 0) as first, _Apart(family, 1, 2 * patience) as second:
        across = trouble_between(first, second, steps)
    if across in (None, UNREPEATABLE):
        name, effect = "env.per_process", f"Each actor has one copy of the environment: in one process, {within}"
    else:
        name, effect = "env.instances", f"One copy of the environment serves for everything: in two processes, {across}"
    measures.notices = (f"{effect}. --set {name}=1 skips this trial, and 0 lifts the limit.",)
    return found, {name: 1}


class _Trial:
    """This is what lives in the other process."""

    def __init__(self, family: Family, number: int, patience: float) -> None:
        self._family, self._opened = family, list[Instance]()
        self._own = Witness(self._instance(number, patience))
        self.start, self.step = self._own.start, self._own.step

    def _instance(self, number: int, patience: float) -> Instance:
        self._opened.append(instance := Instance(self._family, number=number))
        if patience:
            instance.timeout = instance.opening_timeout = patience
        return instance

    def survey(self, render: bool) -> Survey:
        found, instance = survey_and_keep(self._family, render, thorough=True)
        self._opened.append(instance)
        self._own = Witness(instance)
        return found

    def trouble_within(self, steps: int, patience: float) -> str | None:
        return trouble_between(self._own, Witness(self._instance(1, patience)), steps)

    def close(self) -> None:
        for instance in reversed(self._opened):
            instance.close()


class _Apart(contextlib.AbstractContextManager["_Apart"]):
    """It has the methods of a `_Trial`, and carries them out in a process of its own."""

    def __init__(self, family: Family, number: int, patience: float = 0) -> None:
        with blaming("packing the run's Python objects for its other processes"):
            messages = [cloudpickle.dumps(one) for one in (Surroundings(), (family, number, patience))]
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                env=ROLE_DEFAULTS | dict(os.environ) | ROLE_VARIABLES,
                pass_fds=[theirs.fileno()],
            )
        for message in messages:
            self._connection.send_bytes(message)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            self._connection.send((method, arguments))
            result = cloudpickle.loads(self._connection.recv_bytes())
        except (EOFError, ConnectionError):
            status = self._process.wait()
            cause = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the status {status}"
            raise BadInputError(f"the environment ended its process, with {cause}") from None
        if isinstance(result, BadInputError):
            raise result
        return result

    def __exit__(self, kind: object, *_: object) -> None:
        self._connection.close()
        if kind is KeyboardInterrupt:
            self._process.terminate()
        self._process.wait()


def serve(descriptor: int) -> None:
    """It carries out calls until the command hangs up or ends it, and then closes its copies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watchdog.may_exit, connection = True, Connection(descriptor)
    connection.recv().enter()
    trial = _Trial(*cloudpickle.loads(connection.recv_bytes()))
    with contextlib.closing(trial), contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            method, arguments = connection.recv()
            try:
                result = getattr(trial, method)(*arguments)
                with blaming("packing the environment's spaces and observations"):
                    reply = cloudpickle.dumps(result)
            except BadInputError as error:
                reply = cloudpickle.dumps(error)
            connection.send_bytes(reply)
