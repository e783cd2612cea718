"""The page's speed: from a key press to the next pair while Pong trains, and with 200 and 20,000 labels stored."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from teach_by_page import live_run

from labeling.desk import Desk
from labeling.settings import LabelingSettings
from labeling.store.ledger import Ledger
from labeling.store.sqlite import SqliteLog
from rayward.launch import control
from rayward_core.preferences import Clip, Label, Pair, Segment
from rayward_core.specs import TaskSpec
from reward_model.network.fitter import NetworkFitter
from reward_model.settings import RewardModelSettings

# Resolves at the first animation frame after another pair has been drawn.
PRESS = """key => new Promise(resolve => {
  const stage = document.getElementById("stage"), before = stage.dataset.question, start = performance.now();
  const look = () => ["", before].includes(stage.dataset.question)
    ? requestAnimationFrame(look) : resolve(performance.now() - start);
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  requestAnimationFrame(look);
})"""


def key_to_next_pair(folder: Path, presses: int = 60) -> None:
    # With no margin the agent never waits, so every press competes with training.
    flags = ["--labels", "1100", "--set", "pacer.label_margin=0", "--set", "labeling.upfront=0.01"]
    with live_run(folder / "run", "PongNoFrameskip-v4", *flags) as (_, record), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(record["url"])
        delays = []
        while len(delays) < presses:
            page.wait_for_timeout(1000)
            if page.locator("#stage").get_attribute("data-question"):
                training = control.status(record["url"])["updates"] > 0
                delay = page.evaluate(PRESS, "ArrowLeft")
                delays += [delay] * training
    print("key to next pair, ms (median, 95th percentile, worst):", *np.percentile(delays, [50, 95, 100]).round())


def with_stored(folder: Path, stored: int, more: int = 48) -> None:
    rng = np.random.default_rng(0)

    def pair(number: int) -> Pair:
        first, second = (Segment(rng.random((51, 4), np.float32), np.zeros(50, np.int32), False) for _ in range(2))
        return Pair(str(number), (first, second), "random", 0, (Clip(bytes(10_000), 51, 8, 50.0),) * 2)

    desk = Desk(Ledger(SqliteLog(folder / f"{stored}.sqlite")), LabelingSettings(), stored + more)
    labels = [Label(str(number), "first", "script", scripted=True) for number in range(stored)]
    desk.post([pair(number) for number in range(stored + more)], labels)
    fitter = NetworkFitter(
        TaskSpec.plain("vector", (4,), 2), RewardModelSettings(first_epochs=0.01), centred=False, seed=0
    )
    position, added, _ = desk.changes_since(0)
    fitter.fit(added)
    answering, fitting = [], []
    for count in range(1, more + 1):
        start = time.perf_counter()
        question = desk.questions_for("script")[0].id
        desk.ledger.sheet(question, "first")
        desk.answer("script", question, "left", 1.0, "request")
        answering.append(time.perf_counter() - start)
        if count % 8 == 0:
            start = time.perf_counter()
            position, added, _ = desk.changes_since(position)
            fitter.fit(added)
            fitting.append((time.perf_counter() - start) / 8)
    answer, refit = 1e3 * np.median(answering), 1e3 * np.median(fitting)
    print(f"{stored:,} labels stored: answer {answer:.2f} ms, refit {refit:.1f} ms a label")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with_stored(Path(scratch), 200)
        with_stored(Path(scratch), 20_000)
        key_to_next_pair(Path(scratch))
