"""A script teaches CartPole through the page's HTTP interface alone, at a person's pace, with a break halfway."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rayward.launch import control
from rayward.runs.folder import RunFolder
from rayward.server import client


@contextmanager
def live_run(out: Path, *arguments: str) -> Iterator[tuple["subprocess.Popen[bytes]", dict[str, Any]]]:
    """`rayward train`, and its run.json once the page is up."""
    with subprocess.Popen([sys.executable, "-m", "rayward", "train", *arguments, "--out", str(out)]) as process:
        try:
            while not ((out / "run.json").exists() and "url" in (record := RunFolder(out).read_record())):
                assert process.poll() is None, "the run has ended"
                time.sleep(0.1)
            yield process, record
        finally:
            process.terminate()


def judge(question: dict[str, Any]) -> str:
    """The pole that stays up longer wins, which is what the page shows."""
    left, right = ((question[place]["frames"], not question[place]["ended"]) for place in ("left", "right"))
    return "tie" if left == right else "left" if left > right else "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/taught-by-page"))
    parser.add_argument("--seconds", type=float, default=3.0, help="per label")
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()
    with live_run(options.out, "CartPole-v1", "--labels", "200", "--seed", options.seed) as (process, record):
        link, done = record["url"], 0
        while done < 200:
            questions = client.request(link, "state")["questions"]
            time.sleep(options.seconds if questions else 0.3)
            if questions:
                answer = {"question": questions[0]["id"], "answer": judge(questions[0]), "seconds": options.seconds}
                done = client.request(link, "answers", answer)["done"]
            for _ in range(2 if questions and done == 100 else 0):
                time.sleep(60)
                status = control.status(link)
                print("break:", *(status[name] for name in ("state", "waiting_for", "env_steps")), flush=True)
        process.wait()
    print("score:", json.loads((options.out / "summary.json").read_text())["eval_return"])


if __name__ == "__main__":
    main()
