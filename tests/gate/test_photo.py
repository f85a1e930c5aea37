import pytest

from pickline.gate.photo import Inspector
from tests.support.colour_models import GREEN, RED, YELLOW, photo_of


def test_a_class_agnostic_segmenters_regions_are_named_and_an_unknown_one_may_be_of_either_kind(colour_models):
    surface = Inspector.of("segmenter", None).inspect(photo_of([RED, RED, GREEN, YELLOW])[0])
    assert surface.shares == pytest.approx({"brick": 0.5, "concrete": 0.25, "tile": 0, "unknown": 0.25}, abs=0.01)
    assert surface.inert == pytest.approx((0.75, 1), abs=0.01)
