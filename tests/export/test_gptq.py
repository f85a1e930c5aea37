import numpy as np
import pytest

from pickline_export.gptq import rounded


@pytest.mark.parametrize("seed", range(5))
def test_rounded_filters_are_on_the_levels_and_err_less_than_plainly_rounded_ones(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(500, 12)) @ rng.normal(size=(12, 40)) * rng.lognormal(0, 1, 40)
    filters = rng.normal(size=(8, 40))
    step = abs(filters).max(axis=1, keepdims=True) / 64
    new, plain = rounded(filters, np.cov(inputs.T), 64), np.round(filters / step) * step
    assert new / step == pytest.approx(np.round(new / step))
    assert abs(new).max(axis=1) == pytest.approx(abs(filters).max(axis=1))
    assert np.std(inputs @ (new - filters).T) < 0.6 * np.std(inputs @ (plain - filters).T)
