"""Whether two looks show a piece lying the same way, so that its outline and its heights still hold."""

from types import SimpleNamespace

import pytest

from pickline.tracking.placement import lies_alike
from pickline.vision.sighting import Sighting

LOOK = SimpleNamespace(size_mm=(640, 512))


def seen(x_mm, y_mm, length_mm, width_mm):
    box = x_mm - length_mm / 2, y_mm - width_mm / 2, x_mm + length_mm / 2, y_mm + width_mm / 2
    return Sighting(LOOK, 0, *box, tail_cut=False, front_cut=False, scores=[1], presence=1)


@pytest.mark.parametrize(
    ("later", "alike"),
    [
        pytest.param(seen(520, 250, 100, 60), True, id="carried along"),
        pytest.param(seen(520, 250, 108, 60), True, id="showing a side face 200 mm on"),
        pytest.param(seen(330, 250, 108, 60), False, id="as much longer with hardly any travel"),
        pytest.param(seen(520, 250, 65, 60), False, id="tipped onto its end"),
        pytest.param(seen(520, 250, 60, 100), False, id="turned"),
        pytest.param(seen(520, 258, 100, 60), False, id="rolled across"),
    ],
)
def test_a_side_face_is_told_from_a_piece_that_has_moved(later, alike):
    first = seen(320, 250, 100, 60)
    assert (lies_alike(later, first), lies_alike(first, later)) == (alike, alike)


def test_a_thin_rod_that_has_turned_a_little_is_not_taken_to_show_a_side_face():
    across = seen(120, 250, 12, 150)
    assert lies_alike(seen(520, 250, 15, 150), across)
    assert not lies_alike(seen(520, 250, 27, 150), across)
