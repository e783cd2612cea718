import numpy as np
import pytest
from matplotlib.figure import Figure

from rayward.config import schema
from rayward.results.report.curves import Record, draw_curves, group_seeds
from rayward.results.report.page import write_report
from rayward.runs import hacking
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from tests.support.inline import train_inline
from tests.support.samples import TASKS

RISING, PEAKING, FLAT = np.linspace(0, 100, 80), 100 - abs(np.linspace(-100, 70, 80)), np.full(80, 5.0)
UNKNOWN = np.full(80, np.nan)


@pytest.mark.parametrize(
    ("predicted", "true", "accuracy", "teacher", "sign"),
    [
        (RISING, RISING, UNKNOWN, "oracle", None),
        (RISING, PEAKING, UNKNOWN, "oracle", "own return falls"),
        (PEAKING, PEAKING, UNKNOWN, "oracle", None),
        (RISING, PEAKING, UNKNOWN, "own.py:aims", None),
        (RISING, UNKNOWN, np.linspace(0.9, 0.45, 80), "human", "fresh labels"),
        (RISING, RISING, np.linspace(0.9, 0.45, 80), "human", None),
        (RISING, FLAT, UNKNOWN, "human", None),
    ],
)
def test_hacking_is_a_climbing_prediction_with_a_falling_truth(predicted, true, accuracy, teacher, sign):
    noise = np.random.default_rng(0).normal(0, 2, (2, 80))
    names = ("predicted_return", "episode_return", "reward_fresh_accuracy", "updates")
    rows = (
        dict(zip(names, row, strict=True))
        for row in zip(predicted + noise[0], true + noise[1], accuracy, FLAT, strict=True)
    )
    warning = hacking.Watch(schema.build({"labeling.teacher": teacher}), rows).warning()
    assert sign in warning if sign else warning is None


def test_a_frozen_model_that_is_exploited_is_flagged_and_the_same_task_with_labels_throughout_is_not(tmp_path):
    settings = {
        "labeling.teacher": "oracle",
        "labeling.labels": 120,
        "run.steps": 16_000,
        "pacer.samples_per_insert": 24,
    }
    frozen = train_inline(f"{TASKS}:Throttle", tmp_path / "frozen", settings | {"labeling.upfront": 1})
    healthy = train_inline(f"{TASKS}:Throttle", tmp_path / "<i>healthy", settings)
    assert ("reward hacking" in frozen["notices"][0], healthy["notices"]) == (True, [])
    assert frozen["eval_return"] < 0 < healthy["eval_return"]
    (warning,) = write_report(
        [RunFolder(frozen["run"]), RunFolder(healthy["run"])], Output.at(tmp_path / "report.html", "report")
    )
    page = (tmp_path / "report.html").read_text()
    assert warning.startswith("frozen: Likely reward hacking")
    assert ("Likely reward hacking" in page, "&lt;i&gt;healthy" in page, "<i>" in page) == (True, True, False)


def test_seeds_are_grouped_and_drawn_as_their_mean_within_an_interval():
    def record(level, **layer):
        history = [{"env_steps": steps, "episode_return": level * steps} for steps in (1, 10)]
        return Record(RunFolder("run"), schema.build(layer), {}, history)

    groups = group_seeds([record(1), record(3, **{"run.seed": 1}), record(9, **{"learner.gamma": 0.5})])
    assert {name: len(records) for name, records in groups.items()} == {"learner.gamma=0.99": 2, "learner.gamma=0.5": 1}
    draw_curves(panel := Figure().subplots(), groups, "env_steps")
    assert panel.lines[0].get_ydata()[-1] == 20
    assert panel.collections[0].get_paths()[0].vertices[:, 1].max() == 30
