"""The seconds from a signal to `rayward train` until the run is saved and the last of its processes has ended."""

import argparse
import signal
import time

from live import live_run

from rayward.runs.folder import RunFolder
from rayward.supervisor.local_ray import is_alive


def measure(env: str, number: signal.Signals) -> float:
    with live_run(f"{env} --teacher oracle") as (run, supervisor):
        command = supervisor.parent()
        processes, start = [command, *command.children(recursive=True)], time.perf_counter()
        command.send_signal(number)
        while any(map(is_alive, processes)):
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        assert RunFolder(run).read_status()["state"] == "stopped"
        return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=["Pendulum-v1", "Hopper-v5"])
    for env in parser.parse_args().envs:
        print(env, *(f"{number.name} {measure(env, number):.1f} s" for number in (signal.SIGTERM, signal.SIGKILL)))
