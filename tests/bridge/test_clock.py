import itertools
import math
import time
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge.clock import MOST_LAG_S, RemoteClock
from pickline_bridge.controller import Controller, State
from tests.support.peers import a_pick


@given(st.floats(-0.008, 0.008), st.floats(-1e6, 1e6), st.integers(0, 1000))
def test_offset_and_drift_are_found_through_jitter_and_stalls(drift, offset_s, seed):
    rng = np.random.default_rng(seed)
    clock = RemoteClock()
    for remote_s in np.arange(0, 15, 0.02):
        true_s = offset_s + remote_s * (1 + drift)
        stalled_s = max(0.0, 9 - remote_s) if remote_s > 8 else 0
        fit = clock.fit(remote_s, true_s + rng.exponential(0.003) + stalled_s)
        if remote_s > 4:
            assert fit.host_s == pytest.approx(true_s, abs=0.0015)
    assert fit.drift == pytest.approx(drift, abs=1e-4)
    assert fit.to_remote(fit.to_host(20)) == pytest.approx(20)


@pytest.mark.parametrize("pause_s", [0.1, 0.3, 1, 20])
@pytest.mark.parametrize(("polled", "served_from_ms"), [(True, 7000), (False, 17_000)])
def test_a_controller_whose_clock_paused_gets_no_pick_until_it_is_measured_again(
    monkeypatch, pause_s, polled, served_from_ms
):
    controller = Controller(1, 0)
    served = []
    for clock_ms in range(0, served_from_ms + 1000, 10):
        now_s = 50 + clock_ms / 1000 + pause_s * (clock_ms > 5000)
        monkeypatch.setattr(time, "monotonic", lambda now_s=now_s: now_s)
        controller.hear(State(True, 1, clock_ms), now_s, now_s - 0.002 if polled else -math.inf)
        if not controller.refusal and not 5000 < clock_ms <= 5020:
            served.append(clock_ms)
            assert controller.moment_for(a_pick()).clock == pytest.approx(clock_ms, abs=10)
    assert served[-100:] == list(range(served_from_ms, served_from_ms + 1000, 10))


def held_up(delay_s, until_s, polled=False):
    """The true time of each reading of an encoder, and the reading. From 5 s on they come late, then catch up."""
    clock = RemoteClock()
    for true_s in np.arange(0, until_s + 5, 0.02):
        heard_s = min(true_s + delay_s, max(true_s, until_s + delay_s)) if true_s > 5 else true_s
        yield true_s, *clock.fit(true_s + 70, heard_s, true_s if polled else -math.inf).readings(0, boot=3)


@pytest.mark.parametrize("delay_s", [0.045, 0.1, 0.5, 3])
@pytest.mark.parametrize("polled", [False, True])
def test_readings_that_are_held_up_for_seconds_keep_their_times(delay_s, polled):
    for true_s, reading in held_up(delay_s, until_s=11, polled=polled):
        assert (reading.time_s, reading.boot) == (pytest.approx(true_s, abs=0.001), 3)


def test_a_delay_that_lasts_is_never_taken_for_a_halt_of_the_belt():
    errors_s = defaultdict(list)
    for true_s, reading in held_up(0.1, until_s=18):
        errors_s[reading.boot].append(reading.time_s - true_s)
    assert len(errors_s) == 3
    assert max(map(np.ptp, errors_s.values())) <= MOST_LAG_S + 1e-9


def test_a_host_that_gets_busy_just_after_the_start_does_not_take_that_for_drift():
    rng = np.random.default_rng(0)
    clock = RemoteClock()
    errors_s = {}
    for true_s in np.arange(0, 8, 0.02):
        busy_s = rng.uniform(0.01, 0.2) if 0.3 < true_s < 3 else 0
        for reading in clock.fit(true_s, true_s + busy_s).readings(0, 0):
            errors_s[true_s] = reading.time_s - true_s
    assert max(errors_s) > 7.9
    assert max(errors_s.values()) < 0.001


@pytest.mark.parametrize("reads_before_the_pause", range(8))
def test_a_pause_between_reading_two_clocks_shifts_no_command(monkeypatch, reads_before_the_pause):
    controller = Controller(1, 0)
    reads = itertools.count()
    controller.hear(State(True, 1, 0), 50)

    def now_s():
        return 50 + 0.3 * (next(reads) >= reads_before_the_pause)

    pick = a_pick().model_copy(update={"due_unix_ms": 1_000_900})
    with monkeypatch.context() as patched:
        patched.setattr(time, "monotonic", now_s)
        patched.setattr(time, "time_ns", lambda: (now_s() + 950) * 1e9)
        moment = controller.moment_for(pick)
    assert moment.to_clock(pick.due_unix_ms) == 900


def test_a_stop_that_is_over_before_anyone_asks_counts_once():
    controller = Controller(1, 0)
    for stopped in (True, False):
        controller.hear(State(True, 1, 0, stopped), time.monotonic())
    assert [controller.stopped, controller.stopped] == [True, False]
