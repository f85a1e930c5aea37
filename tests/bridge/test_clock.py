import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge.clock import RemoteClock
from pickline_bridge.controller import Controller, State
from tests.support.peers import a_pick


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


@pytest.mark.parametrize("pause_s", [0.1, 0.3, 1, 20])
def test_a_controller_whose_clock_paused_gets_no_pick_until_it_is_measured_again(monkeypatch, pause_s):
    controller, served = Controller(1, 0), []
    for clock_ms in range(0, 8000, 10):
        now_s = 50 + clock_ms / 1000 + pause_s * (clock_ms > 5000)
        monkeypatch.setattr(time, "monotonic", lambda now_s=now_s: now_s)
        controller.hear(State(True, 1, clock_ms), now_s)
        if not controller.refusal and not 5000 < clock_ms <= 5020:
            served.append(clock_ms)
            assert controller.moment_for(a_pick()).clock == pytest.approx(clock_ms, abs=10)
    assert served[-100:] == list(range(7000, 8000, 10))


def test_a_stop_that_is_over_before_anyone_asks_counts_once():
    controller = Controller(1, 0)
    for stopped in (True, False):
        controller.hear(State(True, 1, 0, stopped), time.monotonic())
    assert [controller.stopped, controller.stopped] == [True, False]
