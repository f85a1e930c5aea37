"""The camera's clock, on simulated time."""

from dataclasses import dataclass

import numpy as np
import pytest

from pickline.camera.clock import StreamClock

SEEDS = range(3)


@dataclass
class Timed:
    """For each frame: when it was taken, the error of its capture time (NaN if left out), and any doubt."""

    taken_s: np.ndarray
    error_s: np.ndarray
    doubts: np.ndarray
    clock: StreamClock

    def trusted(self, from_s=0, to_s=np.inf):
        return (~np.isnan(self.error_s) & (self.doubts == ""))[(self.taken_s >= from_s) & (self.taken_s < to_s)]

    def worst_s(self, from_s=0):
        return abs(self.error_s[self.taken_s >= from_s][self.trusted(from_s)]).max()

    def doubted(self, words):
        return any(words in doubt for doubt in self.doubts)


def timed(seconds, stamp=lambda t: t, delay=lambda t: 0 * t, fps=25, jitter_s=0.003, seed=0, waited=lambda t: True):
    taken = np.arange(round(seconds * fps)) / fps
    jitter = np.random.default_rng(seed).exponential(jitter_s, len(taken))
    arrived = np.maximum.accumulate(taken + delay(taken) + jitter)
    clock = StreamClock()
    errors = []
    doubts = []
    for taken_s, stamp_s, arrived_s in zip(taken, stamp(taken) + 47_000, arrived + 5000, strict=True):
        time_s = clock.capture_time(float(stamp_s), float(arrived_s), waited(taken_s))
        errors.append(np.nan if time_s is None else time_s - 5000 - taken_s)
        doubts.append(clock.doubt or "")
    errors = np.array(errors)
    assert (np.diff((taken + errors)[~np.isnan(errors)]) > 0).all()
    return Timed(taken, errors, np.array(doubts), clock)


@pytest.mark.parametrize("seed", SEEDS)
def test_capture_times_are_even_however_unevenly_frames_arrive(seed):
    result = timed(120, lambda t: t / 1.0002, jitter_s=0.02, seed=seed)
    assert result.worst_s(4) < 0.005
    assert result.worst_s() < 0.015
    assert result.trusted(4).mean() > 0.85
    assert not result.doubted(".")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("stamped", [25 / 30, 30 / 25, 0.5, 0.99, 1.02, 1 / 1.001])
def test_a_clock_of_the_wrong_rate_is_measured_and_no_frame_is_trusted_before(stamped, seed):
    result = timed(20, lambda t: t * stamped, seed=seed)
    assert result.worst_s() < 0.005
    assert result.trusted(3).mean() > 0.97
    assert result.clock.rate * stamped == pytest.approx(1, abs=1e-4)


def test_29_97_stamped_as_30_does_not_drift_in_half_an_hour():
    result = timed(1800, lambda t: t * 29.97 / 30, fps=5)
    assert result.worst_s(5) < 0.004
    assert not result.doubted(".")


@pytest.mark.parametrize("stamped", [1, 25 / 30])
@pytest.mark.parametrize("step_s", [-3600, -0.3, -0.04, -0.025, 0.025, 0.3, 3600])
def test_a_step_of_the_stamps_costs_a_few_frames_and_no_accuracy(step_s, stamped):
    result = timed(20, lambda t: t * stamped + step_s * (t >= 10))
    assert result.worst_s() < 0.005
    assert result.trusted(10.4).mean() > 0.97
    assert set(result.doubts[result.taken_s > 3]) == {""}
    assert result.clock.steps == 1


@pytest.mark.parametrize("speed_up", [3, 100])
@pytest.mark.parametrize("old_s", [0.4, 2])
def test_the_burst_with_which_a_stream_begins_is_not_trusted(old_s, speed_up):
    result = timed(10, delay=lambda t: np.maximum(old_s + t / speed_up - t, 0))
    assert result.worst_s() < 0.005
    assert result.trusted(6).mean() > 0.97


def test_a_stall_on_the_network_changes_no_time_and_raises_no_doubt():
    result = timed(20, delay=lambda t: np.where(t >= 10, np.maximum(0.4 - (t - 10) / 3, 0), 0))
    assert result.worst_s() < 0.005
    assert result.trusted(10.2).mean() > 0.95
    assert not result.doubted(".")


@pytest.mark.parametrize("lost_s", [0.04, 0.3])
def test_frames_that_the_camera_lost_without_stamping_the_gap_are_doubted_until_it_is_measured_again(lost_s):
    result = timed(20, delay=lambda t: lost_s * (t >= 10))
    assert not result.trusted(10, 13).any()
    assert result.doubted("later than their timestamps say")
    assert result.clock.lost
    assert result.trusted(15).mean() > 0.97
    assert np.nanmax(abs(result.error_s[result.taken_s > 15] - lost_s)) < 0.005


@pytest.mark.parametrize(("before", "after"), [(1, 25 / 30), (25 / 30, 1)])
def test_a_camera_that_changes_its_frame_rate_and_not_its_stamps_is_followed(before, after):
    result = timed(40, lambda t: np.where(t < 20, t * before, 20 * before + (t - 20) * after))
    assert result.worst_s() < 0.02
    assert result.worst_s(28) < 0.005
    assert result.trusted(28).mean() > 0.97


def test_a_decoder_that_cannot_keep_up_is_not_taken_for_a_slow_clock():
    result = timed(15, delay=lambda t: 0.2 * t, waited=lambda t: False)
    assert not result.trusted().any()
    assert result.doubted("faster than this computer decodes")
    assert result.clock.lost


def test_a_network_that_cannot_carry_the_stream_is_not_taken_for_a_slow_clock():
    def queued(taken):
        sizes = np.where(np.arange(len(taken)) % 25 == 0, 8.0, 0.9)
        return np.cumsum(sizes) / 25 - taken

    result = timed(30, delay=queued)
    assert not result.trusted().any()
    assert result.doubted("check the network's load")


@pytest.mark.parametrize("stamp", [lambda t: 0 * t, lambda t: -t])
def test_stamps_that_do_not_advance_are_doubted_and_the_frames_still_count(stamp):
    result = timed(5, stamp)
    assert not result.trusted().any()
    assert result.doubted("jump or stand still")
    assert not np.isnan(result.error_s[-50:]).any()


def test_a_stream_without_stamps_goes_by_its_arrivals():
    assert StreamClock().capture_time(None, 7.0) == 7.0


@pytest.mark.parametrize("seed", range(20))
def test_after_any_mix_of_faults_it_finds_the_clock_again(seed):
    rng = np.random.default_rng(seed)
    count = 40 * 25
    upset = (rng.random(count) < 0.02) & (np.arange(count) < count / 2)
    steps = np.cumsum(upset * rng.choice([0, -0.04, -0.3, 0.1, 5], count))
    stalls = upset * rng.choice([0, 0.1, 1.5], count)
    rate = rng.choice([1, 25 / 30, 1.001, 2])
    result = timed(40, lambda t: t * rate + steps, lambda t: stalls, seed=seed)
    assert result.worst_s(30) < 0.005
    assert result.trusted(30).mean() > 0.97
