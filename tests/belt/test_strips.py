import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.belt.strips import Strips
from pickline.vision.detections import Detections

PIECES = st.lists(st.tuples(st.floats(0, 0.95), st.floats(0.02, 1)), max_size=6)
"""Each in a lane of its own: its tail and its length, as shares of the window."""


def seen_between(boxes, start, stop):
    """As a perfect detector sees them. Each piece has a material of its own."""
    boxes = np.clip(boxes, (start, 0, start, 0), (stop, np.inf, stop, np.inf))
    shown = boxes[:, 2] - boxes[:, 0] > 1
    return Detections(boxes[shown], np.eye(6)[: len(boxes)][shown])


@given(st.integers(230, 2400), PIECES)
def test_two_strips_show_each_piece_once_and_whole(length, pieces):
    strips = Strips.of((length, 300))
    rows = [(tail * length, 50 * n, min(tail + size, 1) * length, 50 * n + 40) for n, (tail, size) in enumerate(pieces)]
    boxes = np.reshape(rows, (-1, 4))
    upstream, downstream = seen_between(boxes, 0, strips.columns), seen_between(boxes, strips.start, length)
    joined = strips.join(upstream, downstream)
    assert joined.boxes[joined.materials.argsort()] == pytest.approx(boxes)
    alone = boxes[:, 2] < strips.start, boxes[:, 0] > strips.columns
    for found, strip, only_there in zip((upstream, downstream), strips.in_order(0), alone, strict=True):
        settled = strips.settled(found, strip)
        assert settled.boxes == pytest.approx(boxes[settled.materials])
        assert set(np.flatnonzero(only_there)) <= set(settled.materials)


@pytest.mark.parametrize(("tail", "front"), [(20, 360), (100, 375), (150, 378), (5, 230)])
def test_a_long_lath_that_lies_aslant_across_both_strips_is_one_piece(tail, front):
    def seen(start, stop):
        x0, x1 = max(tail, start), min(front, stop)
        return Detections(np.array([[x0, x0, x1, x1 + 4]], float), np.ones((1, 1)))

    strips = Strips.of((380, 400))
    joined = strips.join(seen(0, strips.columns), seen(strips.start, 380))
    assert joined.boxes.tolist() == [[tail, tail, front, front + 4]]


@pytest.mark.parametrize(("ends", "begins"), [(212, 160), (224, 172)])
def test_a_long_piece_keeps_both_ends_though_a_box_stops_short_of_the_cut(ends, begins):
    parts = (Detections(np.array([[x0, 0, x1, 50.0]]), np.ones((1, 1))) for x0, x1 in ((120, ends), (begins, 280)))
    assert Strips.of((380, 304)).join(*parts).boxes.tolist() == [[120, 0, 280, 50]]


def test_a_short_window_is_taken_whole():
    assert Strips.of((224, 600)) is None
