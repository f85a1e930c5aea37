import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from pickline.union_find import UnionFind

COUNT = 12
NUMBERS = st.integers(0, COUNT - 1)


@given(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=15))
def test_the_sets_are_the_connected_components(edges):
    sets = UnionFind(COUNT)
    adjacency = np.zeros((COUNT, COUNT))
    for first, second in edges:
        sets.join(first, second)
        adjacency[first, second] = 1
    count, components = connected_components(adjacency, directed=False)
    assert sets.groups() == sorted(np.flatnonzero(components == each).tolist() for each in range(count))
    assert len({sets.group_of(number)[0] for number in range(COUNT)}) == count


def test_a_join_can_be_refused_for_what_the_sets_hold():
    sets = UnionFind(4)
    for first in range(3):
        sets.join(first, first + 1, lambda small, large: len(small) + len(large) <= 2)
    assert sets.groups() == [[0, 1], [2, 3]]
    assert not sets.together(1, 2)
