"""The shipped models, with default settings, on photos of plants that they have not learnt from."""

from tests.support.other_plants import predicted


def test_another_plants_demolition_waste_is_found_and_named_or_left_unknown(real_data):
    outcome = predicted(real_data / "stacked-belt")
    assert outcome.found >= 0.9
    assert outcome.findings_a_label <= 1.3
    assert outcome.called_mineral({"wood", "rubber"}) <= 0.05
    assert outcome.right({"brick", "concrete"}) >= 0.6
    assert outcome.wrong({"brick", "concrete"}) <= 0.1


def test_packaging_is_found_and_is_no_mineral(real_data):
    outcome = predicted(real_data / "packaging-belt")
    assert outcome.found >= 0.8
    assert outcome.called_mineral() <= 0.02
