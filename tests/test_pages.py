import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.pages import Axis, html_chart


@pytest.mark.parametrize(
    ("largest", "labels"),
    [
        (1728, ["0", "500", "1,000", "1,500", "2,000"]),
        (1, ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]),
        (0.03, ["0", "0.01", "0.02", "0.03"]),
        (2.4e6, ["0", "0.5 M", "1.0 M", "1.5 M", "2.0 M", "2.5 M"]),
    ],
)
def test_an_axis_has_round_labels_in_plain_numbers(largest, labels):
    chart = html_chart("", {"": [(0, 0), (1, largest), (2, float("nan"))]})
    assert re.findall(r'text-anchor="end">([^<]*)<', chart) == labels


@given(st.floats(1e-4, 1e9))
def test_an_axis_holds_its_largest_value_under_a_few_distinct_labels(largest):
    axis = Axis.reaching(largest)
    assert 0.5 < axis.place(largest, 0, 1) <= 1 + 1e-6
    assert 3 <= len({label for _, label in axis.ticks()}) == axis.steps + 1 <= 6
