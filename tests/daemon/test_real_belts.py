"""The shipped models and default settings, on videos of belts that they have not learnt from."""

import pytest

from tests.support.real_belts import COUNTS, MINERALS, VARIANTS, WITHOUT_MINERALS, pieces_by_run, real_belt


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("belt", COUNTS)
def test_the_count_is_exact_and_only_minerals_get_a_minerals_name(real_data, variants_folder, belt, variant):
    _, config = real_belt(real_data, belt, variant, variants_folder)
    names = [piece["material"] for piece in pieces_by_run(config)]
    assert len(names) == COUNTS[belt]
    assert belt not in WITHOUT_MINERALS or not set(names) & set(MINERALS)
