"""The default line on simulated belts that are hard to count."""

import pytest

from tests.support import hard_belts


def test_real_photos_are_counted_and_seldom_misnamed_with_every_length_times_four(real_data):
    score, wrong = hard_belts.counted(hard_belts.scrolled_photos(real_data), times=4)
    assert score.found >= 0.98 * score.pieces > 500
    assert score.doubled == 0
    assert wrong <= 0.025 * score.pieces


def test_pieces_the_size_of_a_fist_are_found_on_a_wide_belt(real_data):
    score, _ = hard_belts.counted(hard_belts.wide_belt(real_data, seconds=4))
    assert score.found >= 0.95 * score.pieces > 80
    assert score.doubled == 0


def test_touching_pieces_of_one_material_are_counted_apart(real_data):
    score, _ = hard_belts.counted(hard_belts.touching_rows(real_data))
    assert score.found >= 19
    assert (score.pieces, score.doubled, score.ghosts) == (20, 0, 0)


@pytest.mark.parametrize("kind", hard_belts.BARE)
def test_nothing_is_counted_on_a_bare_belt(kind):
    assert hard_belts.on_bare_belt(kind) == 0
