import numpy as np
import pytest

from labeling.sampler import Sampler
from labeling.selection import best_pairs, close, contrast, random_pairs
from labeling.settings import LabelingSettings
from labeling.teachers import SCRIPTED
from labeling.teachers.person import Person
from rayward_core.errors import BadInputError
from rayward_core.preferences import Candidate, Clip
from rayward_core.weights import Weights
from tests.support.samples import segment

FITTED = Weights(1, {})


class SplitOnSeven:
    """Two members who agree on every segment but the one whose frames are 7."""

    def load(self, weights):
        assert weights is FITTED

    def returns(self, segments):
        odd_one = np.array([segment.frames[0, 0] == 7 for segment in segments], float)
        return np.array([odd_one, -odd_one])

    def preferences(self, returns):
        return 1 / (1 + np.exp(returns[..., 0] - returns[..., 1]))


def sampler(segments, seed=0, **settings):
    made = Sampler(LabelingSettings(teacher="oracle", **settings), SplitOnSeven(), seed, SCRIPTED["oracle"])
    made.offer([Candidate(segment(number), np.array([number])) for number in range(segments)])
    return made


def numbers(pairs):
    return [int(shown.frames[0, 0]) for pair in pairs for shown in pair.segments]


def test_disagreement_finds_the_disputed_segment_and_random_pairs_do_not():
    def hits(selector):
        return sum(7 in numbers(sampler(10, seed, selector=selector).ask(1, 0, FITTED).pairs) for seed in range(400))

    assert hits("disagreement") / 400 == pytest.approx(1 - 0.8**10, abs=0.05)
    assert hits("random") / 400 == pytest.approx(0.2, abs=0.05)


def test_close_asks_about_a_gap_of_one_event_before_a_tie_or_a_foregone_answer():
    class Counting:
        """Its members agree on the events, and differ by a tenth on what one is worth."""

        def returns(self, segments):
            return np.outer([2.25, 2.5, 2.75], [segment.frames[0, 0] for segment in segments])

    segments = [segment(events) for events in (0, 0, 1, 4)]
    tie, one, four = close(Counting(), segments, np.array([[0, 1], [0, 2], [0, 3]]))
    assert one > 5 * max(tie, four)


def test_a_shortage_is_shared_among_segments_however_much_one_stands_out():
    pairs = random_pairs(100, 1500, rng := np.random.default_rng(0))
    chosen = best_pairs(pairs, rng.random(1500) + (pairs == 7).any(1), 150)
    assert len(chosen) == 150
    assert np.bincount(chosen.flat).max() <= 4


def test_fresh_segments_are_shown_once_and_only_the_latest_are_kept():
    made = sampler(100, pool=40)
    shown = numbers(made.ask(5, step=0).pairs + made.ask(5, step=0).pairs)
    assert len(set(shown)) == 20
    assert min(shown) >= 60


def test_a_shortage_reuses_segments_and_scripted_labels_say_what_they_are():
    asked = sampler(3).ask(6, 42, FITTED)
    pairs, labels = asked.pairs, asked.labels
    assert asked.fresh == 0
    assert [pair.step for pair in pairs] == [42] * 6
    for pair, label in zip(pairs, labels, strict=True):
        first, second = numbers([pair])
        assert first != second
        assert (label.pair_id, label.labeller, label.scripted) == (pair.id, "oracle", True)
        assert label.choice == ("first" if first > second else "second")


def filming(film, segments):
    made = Sampler(LabelingSettings(), SplitOnSeven(), 0, Person(), film)
    made.offer([Candidate(segment(number), np.array([]), scene=number) for number in range(segments)])
    return made


def test_a_blank_clip_is_never_put_to_a_person():
    made = filming(lambda scene, steps: Clip(b"", 1, 1, 1) if scene % 3 else None, 60)
    rounds = [made.ask(2, step=0) for _ in range(40)]
    assert {number % 3 for asked in rounds for number in numbers(asked.pairs)} == {1, 2}
    assert {len(pair.clips) for asked in rounds for pair in asked.pairs} == {2}
    assert sum(asked.blank for asked in rounds) <= 20, "each is thrown away once"


def test_nothing_but_blank_clips_ends_the_run_with_the_cause():
    with pytest.raises(BadInputError, match="blank clips in a row"):
        filming(lambda scene, steps: None, 300).ask(60, step=0)


def test_the_first_questions_are_between_segments_that_look_different_and_last():
    segments = [segment(0, 20), segment(0.1, 20), segment(5, 20), segment(0, 2, True), segment(5, 3, True)]
    segments.append(segment(0, 10, True))
    alike, unlike, both_brief, one_falls = contrast(segments, np.array([[0, 1], [0, 2], [3, 4], [0, 5]]))
    assert max(alike, both_brief) < min(unlike, one_falls) / 3
