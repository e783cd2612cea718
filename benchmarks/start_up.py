"""The seconds from `rayward train` to its link, to the first question on its page, and to the fifth."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from teach_by_page import live_run

from rayward.server import client

QUESTIONS = 5


def measure(env: str) -> tuple[float, float, float]:
    """Each question is answered at once."""
    start, asked_at = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as out, live_run(Path(out), env) as (_, record):
        link_at = time.perf_counter() - start
        while len(asked_at) < QUESTIONS:
            if questions := client.request(record["url"], "state")["questions"]:
                asked_at.append(time.perf_counter() - start)
                client.request(record["url"], "answers", {"question": questions[0]["id"], "answer": "left"})
            else:
                time.sleep(0.1)
    return link_at, asked_at[0], asked_at[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=["Pendulum-v1", "Hopper-v5", "PongNoFrameskip-v4"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for env in options.envs:
        times = zip(*(measure(env) for _ in range(options.rounds)), strict=True)
        print(env, "link {:.1f} s, first question {:.1f} s, fifth {:.1f} s".format(*map(statistics.median, times)))
