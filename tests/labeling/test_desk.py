import pytest

from labeling import stats
from labeling.desk import Desk, is_swapped
from labeling.settings import LabelingSettings
from labeling.store.ledger import Ledger
from labeling.store.sqlite import SqliteLog
from rayward_core.errors import BadInputError
from rayward_core.preferences import Label
from tests.support.samples import pair


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def open_desk(tmp_path, clock):
    def open_desk(pairs=0, budget=1000, **settings):
        desk = Desk(Ledger(SqliteLog(tmp_path / "labels")), LabelingSettings(**settings), budget, lambda: clock[0])
        desk.post([pair(number) for number in range(pairs)])
        return desk

    return open_desk


def held(desk, labeller):
    return [question.id for question in desk.questions_for(labeller)]


def test_labellers_get_their_own_questions_and_keep_them_on_reload(open_desk):
    desk = open_desk(4)
    assert [held(desk, name) for name in "aba"] == [["p0", "p1"], ["p2", "p3"], ["p0", "p1"]]
    assert held(desk, "c") == ["p1"], "a reserve goes to someone who has nothing"


def test_an_abandoned_question_returns_and_a_late_answer_is_kept(open_desk, clock):
    desk = open_desk(1)
    assert (held(desk, "a"), held(desk, "b")) == (["p0"], [])
    clock[0] += 61
    assert held(desk, "b") == ["p0"]
    desk.answer("a", "p0", "tie", 61, "request")
    assert (desk.tally().answered, held(desk, "b")) == (1, [])


def test_sides_are_random_and_answers_are_turned_back(open_desk):
    desk = open_desk(100)
    for number in range(100):
        desk.answer("a", f"p{number}", "left", 1, "request")
    labels = desk.ledger.labels.values()
    assert 35 < sum(label.swapped for label in labels) < 65
    assert all(label.choice == ("second" if is_swapped(label.pair_id, "a") else "first") for label in labels)


def test_a_repeat_is_harmless_even_after_an_undo_and_a_contradiction_is_refused(open_desk):
    desk = open_desk(2)
    desk.answer("a", "p0", "left", 1, "one")
    desk.answer("a", "p0", "left", 1, "two")
    with pytest.raises(BadInputError, match="already"):
        desk.answer("a", "p0", "right", 1, "three")
    count, latest = desk.history_of("a")
    label_id = latest.id
    desk.undo("someone else", label_id)
    assert count == desk.tally().answered == 1

    desk.undo("a", label_id)
    desk.undo("a", label_id)
    desk.answer("a", "p0", "left", 1, "one")
    assert (desk.tally().answered, held(desk, "a")) == (0, ["p0", "p1"])
    assert desk.changes_since(1) == (2, [], [label_id])


def test_a_skip_is_an_answer_that_is_not_trained_on_and_the_queue_outlives_the_process(open_desk):
    open_desk(2).answer("a", "p0", "skip", 1, "request")
    desk = open_desk()
    assert (desk.tally().answered, desk.tally().open, held(desk, "b")) == (1, 1, ["p1"])
    assert desk.changes_since(0) == (1, [], [])


def work(desk, labeller):
    while questions := held(desk, labeller):
        desk.answer(labeller, questions[0], "left", 1, "request")


def test_overlap_asks_another_labeller_within_the_budget(open_desk):
    desk = open_desk(100, budget=120, overlap=0.5)
    work(desk, "a")
    assert (desk.tally().answered, desk.tally().open) == (100, 0)
    work(desk, "b")
    assert stats.summarise(desk.ledger.labels.values())["agreement"]["pairs"] == 20


def test_krippendorffs_alpha_on_a_hand_computed_case():
    # Of 8 answers 5 are a and 3 are b; one unit disagrees: 1 - 7 * 2 / (2 * 5 * 3).
    assert stats.krippendorff_alpha(["aa", "aa", "ab", "bb"]) == pytest.approx(8 / 15)
    assert stats.krippendorff_alpha(["aa", "bbb"]) == 1
    assert stats.krippendorff_alpha(["aa"]) is None


def test_pace_and_side_bias_are_per_labeller():
    labels = [
        Label("p0", "first", "a", seconds=1),
        Label("p1", "second", "a", swapped=True, seconds=2),
        Label("p2", "tie", "a", seconds=90),
        Label("p0", "skip", "b"),
    ]
    summary = stats.summarise(labels)
    own = summary["labellers"]["a"]
    assert (summary["labels"], own["labels"], own["median_seconds"], own["left_share"]) == (4, 3, 2, 1)
    assert summary["agreement"] == {"alpha": None, "pairs": 0}


def test_the_budget_keeps_room_for_second_opinions_only_if_someone_could_give_them(open_desk):
    desk = open_desk(pairs=6, overlap=1.0)
    desk.answer("Ada", held(desk, "Ada")[0], "left", 1, "r")
    assert (desk.tally().second_opinions, desk.tally().open_twice) == (0, 0)
    desk.has_several_labellers = True
    assert (desk.tally().second_opinions, desk.tally().open_twice) == (1, 5)


def test_a_correction_replaces_an_answer_for_the_fitter_once_and_lasts(open_desk):
    desk = open_desk(pairs=2)
    desk.answer("Ada", "p0", "left", 1, "r")
    (slip,) = desk.labels_of("Ada")
    for _ in range(2):
        desk.correct("Ada", "p0", "right")
    _, (added,), withdrawn = desk.changes_since(1)
    assert (added.second_preferred, withdrawn) == (float(not is_swapped("p0", "Ada")), [slip.id])
    assert (desk.tally().answered, desk.tally().last_correction) == (1, 3)
    assert [label.corrects for label in open_desk().labels_of("Ada")] == [slip.id]
    with pytest.raises(BadInputError, match="no answer"):
        desk.correct("Bo", "p0", "tie")
