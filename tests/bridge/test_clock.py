import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge.clock import RemoteClock


@given(st.floats(-0.008, 0.008), st.floats(-1e6, 1e6), st.integers(0, 1000))
def test_offset_and_drift_are_found_through_jitter_and_stalls(drift, offset_s, seed):
    rng, clock = np.random.default_rng(seed), RemoteClock()
    for remote_s in np.arange(0, 15, 0.02):
        true_s = offset_s + remote_s * (1 + drift)
        stalled_s = max(0.0, 9 - remote_s) if remote_s > 8 else 0
        fit = clock.fit(remote_s, true_s + rng.exponential(0.003) + stalled_s)
        if remote_s > 4:
            assert fit.host_s == pytest.approx(true_s, abs=0.0015)
    assert fit.drift == pytest.approx(drift, abs=1e-4)
    assert fit.to_remote(fit.to_host(20)) == pytest.approx(20)
