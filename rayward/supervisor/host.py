"""The Ray actor that a role, which is a plain object, lives in."""

import contextlib
import gc
import os
import random
import socket
import time
from typing import Any

import cloudpickle
import numpy as np
import ray

from actors.watchdog import watchdog
from rayward.runs.status import Process
from rayward.supervisor.surroundings import Surroundings
from rayward.supervisor.workers import Build
from rayward_core.errors import RaywardError
from rayward_core.streams import forgive_standard_streams


class RoleError(Exception):
    """It names the process that raised it, since it can surface in a call to the one that was to take the result."""


def _built(build: Build, job: Any, number: int) -> Any:
    # The user's environment, teacher or selector may draw from these.
    random.seed(seed := job.config.seed(f"{build.__name__}'s globals", number, job.first_step))
    np.random.seed(seed)
    # Loading torch makes many objects and no garbage, and collecting meanwhile adds a tenth to its time.
    gc.disable()
    try:
        return build(job, number)
    finally:
        gc.enable()


class Host:
    """A reply is the first result, the processor's time for it, and the time spent working since the last reply."""

    def start(self, build: Build, surroundings: Surroundings, job: bytes, name: str, number: int) -> Any:
        self._name = name
        forgive_standard_streams()
        watchdog.may_exit = True
        # The job may name the user's modules, so it is unpacked only once they can be found.
        surroundings.enter()
        self._packages = surroundings.packages
        with self._packages.naming_the_missing():
            self._role = _built(build, cloudpickle.loads(job), number)
        self._worked, self._folder = 0.0, os.getcwd()
        node = ray.get_runtime_context().get_node_id()
        return Process(role=build.__name__, pid=os.getpid(), node=node, host=socket.gethostname()), 0, 0

    def work(self, method: str, results: int, *arguments: Any) -> Any:
        start = time.process_time()
        result = self.pass_on(method, *arguments)
        times, self._worked = (time.process_time() - start, self._worked), 0.0
        return (result, *times) if results == 1 else ((result[0], *times), *result[1:])

    def pass_on(self, method: str, *arguments: Any) -> Any:
        # Where nodes share a disk, each new one deletes the job's files, and takes a moment to unpack them again.
        with contextlib.suppress(FileNotFoundError):
            os.chdir(self._folder)
        start = time.perf_counter()
        try:
            with self._packages.naming_the_missing():
                result = getattr(self._role, method)(*arguments)
        except RaywardError:
            raise
        except Exception as error:
            raise RoleError(self._name, f"{type(error).__name__}: {error}") from error
        self._worked += time.perf_counter() - start
        return result

    def ping(self, line: str) -> Any:
        if line:
            print(line, flush=True)
        return None, 0, 0
