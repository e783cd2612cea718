"""Whole-process seconds of each command and Python function, on finished preference runs of different sizes."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMANDS = (
    "--help",
    "status run",
    "train Cartpole-v1",
    "resume run",
    "labels stats run",
    "labels export run labels.zip",
    "labels import run labels.zip",
    "eval run --episodes 5",
    "eval run --episodes 1 --video clip.mp4",
    "export run policy.onnx",
    "report run",
)
FUNCTIONS = ("load_labels('run')", "load_policy('run')", "load_reward('run').preference(rayward.load_labels('run'))")
REFUSED = ("train Cartpole-v1", "resume run")


def seconds(arguments: list[str], folder: str, status: int) -> float:
    start = time.perf_counter()
    result = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    work = {command: ["-m", "rayward", *command.split()] for command in COMMANDS}
    work |= {call: ["-c", f"import rayward; rayward.{call}"] for call in FUNCTIONS}
    columns = []
    for run in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(run, Path(folder, "run"))
            columns.append([seconds(arguments, folder, 2 * (name in REFUSED)) for name, arguments in work.items()])
    for name, *times in zip(work, *columns, strict=True):
        print(f"{name:60}", *(f"{taken:6.2f}" for taken in times))


if __name__ == "__main__":
    main()
