import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from replay_server.sum_tree import SumTree


@given(st.integers(1, 70), st.lists(st.tuples(st.integers(0, 69), st.integers(0, 9)), min_size=1))
def test_it_finds_what_a_cumulative_sum_finds(size, writes):
    tree, weights = SumTree(size), np.zeros(size)
    for index, weight in [*writes, (0, 1)]:
        tree[np.array([index % size])] = weights[index % size] = weight
    marks = np.arange(weights.sum()) + 0.5
    assert tree.total == weights.sum()
    assert tree.find(marks / weights.sum()).tolist() == np.searchsorted(weights.cumsum(), marks).tolist()


def test_the_extreme_fractions_never_find_an_empty_leaf():
    tree = SumTree(16)
    tree[np.array([3, 4, 9])] = np.array([0.1, 0.2, 1e-17])
    assert set(tree.find(np.array([0.0, np.nextafter(1, 0), 1.0]))) <= {3, 4, 9}
