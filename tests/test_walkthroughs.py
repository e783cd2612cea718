"""Runs each walk-through's commands as they are written, but on few steps and labels and one seed."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import av

from rayward.server import client, links
from tests.support.processes import read_json

ROOT = Path(__file__).parents[1]
SECTIONS = re.split(r"^## ", (ROOT / "docs/walkthroughs.md").read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]
SHORTENING = """
set -e
rayward() {
  if [ "$1" != train ]; then command rayward "$@"; return; fi
  case "$*" in *"--labels 0"* | *"--reward env"*) labels=;; *) labels="--labels 12";; esac
  # Ray is started for people and for a head start. The other runs save its twenty seconds.
  case "$*" in
    *--policy-from*) how=rayward;;
    *--teacher* | *--reward* | *--labels-from*) how="python -m tests.support.inline";;
    *) how=rayward;;
  esac
  command $how "$@" $labels --steps 2500 --set run.dashboard=false
}
"""


def answer_what_is_asked(folder):
    for record in map(read_json, folder.glob("runs/*/run.json")):
        try:
            for token in record["invitations"].values() or [record["token"]] if record.get("url") else ():
                for question in client.request(link := links.link(record["url"], token), "state")["questions"]:
                    client.request(link, "answers", {"question": question["id"], "answer": "left"})
        except client.UnreachableError:
            pass


def follow(section, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment["PYTHONPATH"] = str(ROOT)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", section, flags=re.DOTALL):
        shell = ["bash", "-c", SHORTENING + code.replace("in 1 2 3", "in 1")]
        with subprocess.Popen(
            shell if language == "sh" else ["python", "-c", code], cwd=folder, env=environment
        ) as step:
            while step.poll() is None:
                answer_what_is_asked(folder)
                time.sleep(0.1)
        assert step.returncode == 0, code


def test_a_robot_with_no_reward_function(tmp_path):
    follow(SECTIONS[0], tmp_path)
    with av.open(tmp_path / "arm.mp4") as video:
        assert sum(1 for _ in video.decode()) == 60


def test_a_labelling_study(tmp_path):
    follow(SECTIONS[1], tmp_path)
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 1 + 12
    assert read_json(tmp_path / "runs/again/summary.json")["labels"] == 12


def test_comparing_methods(tmp_path):
    follow(SECTIONS[2], tmp_path)
    page = (tmp_path / "compare.html").read_text()
    assert "labeling.selector=plug_ins.py:closest" in page
    assert [source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', page)].count("data:image/webp") == 6
    assert "http" not in re.sub(r'"data:.*?"', "", page)


def test_teaching_an_agent_something_else(tmp_path):
    follow(SECTIONS[3], tmp_path)
    assert read_json(tmp_path / "runs/high/summary.json")["labels"] == 12
    assert read_json(tmp_path / "high-hops/data/metadata.json")["total_episodes"] == 2
