"""Memory and spilling while four Pong actors feed a learner that is suspended nine tenths of the time."""

import argparse
import time
from pathlib import Path

import psutil
from live import live_run

from rayward.launch import control

RUN = (
    "PongNoFrameskip-v4 --teacher oracle --labels 200 --steps 5000000 --actors 4 --shards 2 --set replay.capacity=20000"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    minutes = parser.parse_args().minutes
    with live_run(RUN) as (run, supervisor):
        learner = next(psutil.Process(p["pid"]) for p in control.status(run)["processes"] if p["role"] == "learner")
        raylet = next(process for process in supervisor.children() if process.name() == "raylet")
        session = next(Path(word.partition("=")[2]) for word in raylet.cmdline() if word.startswith("--session_dir="))
        for minute in range(1, minutes + 1):
            for _ in range(60):
                learner.suspend()
                time.sleep(0.9)
                learner.resume()
                time.sleep(0.1)
            memory = sum(
                process.memory_full_info().pss for process in (supervisor, *supervisor.children(recursive=True))
            )
            spills = (session / "logs" / "raylet.out").read_text().count(":info_message:Spilled")
            spilled = sum(1 for _ in session.glob("ray_spilled_objects*/*"))
            status = control.status(run)
            print(
                f"{minute} min: {memory / 1e6:,.0f} MB, {spills + spilled} spills, {status['env_steps']:,} steps, "
                f"bottleneck {status['bottleneck']}",
                flush=True,
            )


if __name__ == "__main__":
    main()
