"""Labels that were made or mended outside Rayward."""

import csv
import io
import shutil

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rayward
from labeling.desk import Desk
from labeling.settings import LabelingSettings
from rayward.runs import labels
from rayward.runs.folder import RunFolder
from tests.support.inline import UNPROBED, train_inline
from tests.support.sights import Side
from tests.support.stopped_run import stopped_run


def test_saved_labels_teach_a_run_and_other_choices_correct_them(tmp_path):
    rng = np.random.default_rng(0)
    pairs = [
        [(rng.integers(2, size=(n, 1)), rng.integers(2, size=n)) for n in rng.integers(4, 9, 2)] for _ in range(150)
    ]
    scores = np.array([[(2 * (seen[:, 0] == acted) - 1).sum() for seen, acted in pair] for pair in pairs])
    choices = (np.sign(np.diff(scores))[:, 0] + 1) / 2
    rayward.save_labels(file := tmp_path / "mine.zip", Side, pairs, choices, scripted=True, settings=UNPROBED)
    settings = {"run.labels_from": file, "labeling.labels": 0, "run.steps": 3000, "pacer.warmup_steps": 300}
    assert train_inline(Side, run := tmp_path / "run", settings)["eval_return"] == 20
    rayward.save_labels(file, Side, pairs, [None, *choices[1:]], scripted=True, settings=UNPROBED)
    assert str(labels.import_labels(run, file)[0]) == "0 new labels, 1 changed"


def test_steps_are_stored_as_the_agent_would_have_seen_them(tmp_path):
    seen = np.arange(9.0).reshape(3, 3) / 10
    pair = (seen, [[-2.0], [1.0]], True), {"observations": seen, "actions": [[0.0]] * 3}
    env = gymnasium.make("Pendulum-v1")
    rayward.save_labels(tmp_path / "mine.zip", env, [pair], ["Second"], labeller="Zoë", settings={"env.frame_stack": 2})
    (label,) = rayward.load_labels(tmp_path / "mine.zip")
    first, second = label.segments
    assert (label.choice, label.labeller, first.terminated, second.terminated) == ("second", "Zoë", True, False)
    np.testing.assert_allclose(first.frames, seen[[0, 0, 1, 2]])
    np.testing.assert_allclose(second.frames, seen[[0, 0, 1, 2, 2]])
    assert first.actions.tolist() == [[-1], [0.5]]


@pytest.mark.parametrize(
    ("features", "choices", "cause"),
    [(5, [0], r"pair 0: observation has the shape \(5,\)"), (4, ["left"], "the choice 'left'"), (4, [], "0 choices")],
)
def test_bad_labels_are_refused(tmp_path, features, choices, cause):
    with pytest.raises(rayward.BadInputError, match=cause):
        rayward.save_labels(tmp_path / "mine.zip", "CartPole-v1", [[(np.zeros((2, features)), [0, 1])] * 2], choices)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    answers = [("=1+1", "first"), ('Zoë; "Z",\tZ', "tie"), ("Bo", "skip")]
    run = stopped_run(tmp_path_factory.mktemp("answers") / "run", questions=3, answers=answers)
    labels.export_labels(run, run.with_suffix(".csv"))
    return run


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def rows_of(original, *choices):
    header, *rows = csv.reader(original.with_suffix(".csv").open(encoding="utf-8-sig", newline=""))
    return [header, *([*row[:2], choice, *row[3:]] for row, choice in zip(rows, choices, strict=True))]


def imported(run, rows, encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    (file := run.with_suffix(".csv")).write_bytes(text.getvalue().encode(encoding))
    return str(labels.import_labels(run, file)[0])


def answers_in(run):
    return [label.choice for label in sorted(rayward.load_labels(run), key=lambda label: label.labeller)]


@settings(max_examples=25)
@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "mac_roman"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.permutations(range(10)),
    st.sampled_from([[], [["sep=;"]], [["My study"], []]]),
)
def test_a_csv_corrects_however_it_was_saved(original, encoding, delimiter, ending, quoting, order, title):
    run = shutil.copytree(original, original.with_name("copy"), dirs_exist_ok=True)
    header, *rows = ([row[column] for column in order] for row in rows_of(original, " Second", "TIE", "first"))
    rows = [*title, [name.title() for name in header], *rows[::-1], [""] * 10, ["Total"]]
    assert imported(run, rows, encoding, delimiter=delimiter, lineterminator=ending, quoting=quoting).endswith(
        "2 changed"
    )
    assert answers_in(run) == ["second", "first", "tie"]


def test_an_edit_can_be_taken_back_but_a_row_that_was_left_alone_undoes_nothing(original, run):
    ledger = labels.reopen_ledger(RunFolder(run), to_write=True)
    Desk(ledger, LabelingSettings(), 3).correct("Bo", list(ledger.labels.values())[2].pair_id, "tie")
    ledger.close()
    edited = rows_of(original, "second", "tie", "skip")
    assert [imported(run, edited) for _ in range(2)] == ["0 new labels, 1 changed", "0 new labels"]
    assert imported(run, rows_of(original, "first", "tie", "skip")) == "0 new labels, 1 changed"
    assert answers_in(run) == ["first", "tie", "tie"]


@pytest.mark.parametrize(
    ("last_row", "cause"),
    [
        (lambda row: [*row[:2], "left"], "line 4: the choice 'left' should be"),
        (lambda row: [*row[:2], ""], "line 4: the choice '' should be"),
        (lambda row: ["1.2E+31", *row[1:]], "line 4: this run has no label '1.2E\\+31'"),
    ],
)
def test_a_csv_with_a_wrong_row_changes_nothing(original, run, last_row, cause):
    *rows, last = rows_of(original, "second", "tie", "skip")
    with pytest.raises(rayward.BadInputError, match=cause):
        imported(run, [*rows, last_row(last)])
    assert answers_in(run) == answers_in(original)
