import pytest

from labeling.progress import UNTRAINED, Match, Standing, chance_of, clearly_better, next_opponent
from labeling.store.records import PairRecord


def test_a_coins_chances_are_binomial():
    assert [chance_of(5, 5), chance_of(7, 8), chance_of(0, 0)] == pytest.approx([1 / 32, 9 / 256, 1])


@pytest.mark.parametrize(
    ("agents", "choice", "result"),
    [((0, 90), "second", 1), ((90, 0), "second", -1), ((90, 0), "first", 1), ((0, 90), "skip", 0)],
)
def test_the_later_agent_wins_on_whichever_side_it_is(agents, choice, result):
    assert Match.of(PairRecord("p", "progress", 90, (3, 3), (False, False), (), agents), choice) == (0, 90, result)


def test_an_agent_that_is_ahead_is_met_again_and_otherwise_they_take_turns():
    earlier = [UNTRAINED, 10, 20, 40]
    assert next_opponent(earlier, {}, 0) == 20
    assert next_opponent(earlier, {20: Standing(0, 1)}, 1) == 20
    assert next_opponent(earlier, {20: Standing(1, 1)}, 2) == UNTRAINED
    assert next_opponent(earlier, {20: Standing(1, 0), UNTRAINED: Standing(0, 2)}, 3) == 10


@pytest.mark.parametrize(
    ("standing", "kept"), [(Standing(0, 5), 20), (Standing(0, 4, 3), None), (Standing(2, 8), None)]
)
def test_only_a_clear_loss_to_an_earlier_agent_brings_that_one_back(standing, kept):
    assert clearly_better({20: standing, UNTRAINED: Standing(9, 0)}) == kept
