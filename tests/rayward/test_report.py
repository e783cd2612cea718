import numpy as np
import pytest
from matplotlib.figure import Figure

from rayward.config import schema
from rayward.results.report.curves import draw_curves
from rayward.results.report.groups import Record, group_seeds, who_won
from rayward.results.report.page import write_report
from rayward.runs import hacking
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from rayward.runs.status import completed
from tests.support.browsing import visit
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
    names = ("predicted_return", "episode_return", "reward_fresh_accuracy", "env_steps")
    rows = (
        dict(zip(names, row, strict=True)) | {"episode_steps": 10}
        for row in zip(predicted + noise[0], true + noise[1], accuracy, 100 * RISING, strict=True)
    )
    warning = hacking.Watch(schema.build({"labeling.teacher": teacher}), rows).warning()
    assert sign in warning if sign else warning is None


@pytest.mark.parametrize("noise", [{"episode_steps": 200}, {"episode_return_std": 80}, {"episode_visible_return": 0}])
def test_a_fall_that_rests_on_few_episodes_or_on_luck_or_on_unseen_costs_is_no_alarm(noise):
    rows = [
        {"predicted_return": rising, "episode_return": peaking, "env_steps": 100 * rising, "episode_steps": 10}
        for rising, peaking in zip(RISING, PEAKING, strict=True)
    ]
    assert hacking.Watch(schema.build({}), rows).warning()
    assert hacking.Watch(schema.build({}), [row | noise for row in rows]).warning() is None


def test_a_frozen_model_that_is_exploited_is_flagged_and_the_same_task_with_labels_throughout_is_not(tmp_path):
    settings = {
        "labeling.teacher": "oracle",
        "labeling.labels": 120,
        "run.steps": 16_000,
        "pacer.samples_per_insert": 24,
    }
    # A line that is fitted to slow random play pays for speed without end.
    naive = {"labeling.upfront": 1, "actors.longest_repeat": 1, "reward_model.hidden": []}
    frozen = train_inline(f"{TASKS}:Throttle", tmp_path / "frozen", settings | naive)
    healthy = train_inline(f"{TASKS}:Throttle", tmp_path / "<i>healthy", settings)
    assert ("reward hacking" in frozen["notices"][0], healthy["notices"]) == (True, [])
    assert (frozen["verdict"]["level"], healthy["verdict"]["level"]) == ("doubtful", "good")
    assert frozen["eval_return"] < 0 < healthy["eval_return"]
    (warning,) = write_report(
        [RunFolder(frozen["run"]), RunFolder(healthy["run"])], Output.at(tmp_path / "report.html", "report")
    )
    page = (tmp_path / "report.html").read_text()
    assert warning.startswith("frozen: Likely reward hacking")
    assert ("Likely reward hacking" in page, "&lt;i&gt;healthy" in page, "<i>" in page) == (True, True, False)


def record(level, start=1, state="finished", **layer):
    history = [{"env_steps": steps, "episode_return": level * steps} for steps in (start, start + 9)]
    status = completed({"state": state, "eval_return": level, "label_budget": 0})
    return Record("run", RunFolder("run"), schema.build(layer), status, history)


def test_seeds_are_grouped_and_drawn_as_their_mean_within_an_interval_where_all_have_data():
    groups = group_seeds([record(1), record(3, **{"run.seed": 1}), record(9, **{"learner.gamma": 0.5})])
    sizes = {"people, learner.gamma=0.99": 2, "people, learner.gamma=0.5": 1}
    assert {name: len(records) for name, records in groups.items()} == sizes
    draw_curves(panel := Figure().subplots(), groups, "env_steps")
    assert panel.lines[2].get_ydata()[-1] == 20
    assert panel.collections[0].get_paths()[0].vertices[:, 1].max() == 30
    draw_curves(panel := Figure().subplots(), {"apart": [record(1), record(1, start=50)]}, "env_steps")
    assert [line.get_xdata().tolist() for line in panel.lines] == [[1, 10], [50, 59]]


def test_a_control_is_named_as_one_and_a_stopped_run_is_kept_apart():
    taught = {"labeling.teacher": "eye", "labeling.labels": 9}
    records = [record(1, **taught), record(1, state="stopped", **taught), record(1, **{"run.reward": "env"})]
    assert list(group_seeds(records)) == [
        "scripted: eye",
        "scripted: eye (run, stopped)",
        "control: the environment's reward",
    ]


def test_the_winner_is_named_with_its_interval_only_if_the_seeds_bear_it_out():
    groups = {
        name: list(map(record, scores))
        for name, scores in {"a": (9, 10, 11), "b": (1, 2, 3), "c": (7, 9, 11), "d": (0.5,)}.items()
    }
    assert who_won(groups) == [
        "“a” can't be told from “c”: it leads by 1.0 (95% interval -4.6 to 6.6).",
        "“a” beats “b”: it leads by 8.0 (95% interval 5.7 to 10.3).",
        "“a” leads “d” by 9.5, but with a single seed that may be luck.",
    ]


def test_on_a_phone_the_report_opens_with_the_verdicts_and_can_be_read(browser, tmp_path):
    settings = {"labeling.teacher": "oracle", "labeling.labels": 12, "run.steps": 1500, "run.eval_episodes": 2}
    runs = [train_inline("CartPole-v1", tmp_path / name / "seed1", settings)["run"] for name in "ab"]
    write_report(list(map(RunFolder, runs)), Output.at(tmp_path / "report.html", "report"))
    page = visit(browser, (tmp_path / "report.html").as_uri(), viewport={"width": 390, "height": 800})
    assert [one.split(":")[0] for one in page.locator("summary").all_inner_texts()] == [
        "Verdict for a/seed1",
        "Verdict for b/seed1",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(
        "[...document.images].filter(i => i.src.includes('svg')).every(i => i.width > 0.9 * i.naturalWidth)"
    )
    assert page.locator("figure").count() == page.locator("figcaption").count() > 5
    assert "pays the same for each of these steps" in page.inner_text("body")
