import math

import numpy as np
import pytest

from pickline.belt.cadence import Cadence


def errors_s(sensor_fps, stream_fps, kept=lambda number: True):
    """For each new picture of 4 s, how far its worked-out time is from the true one."""
    cadence = Cadence()
    errors = []
    latest = None
    for number in filter(kept, range(round(4 * stream_fps))):
        stamp_s = number / stream_fps
        picture = math.floor(stamp_s * sensor_fps + 1e-6)
        if picture == latest:
            cadence.note_repeat(stamp_s)
        else:
            errors.append(cadence.time_of_new(stamp_s) - picture / sensor_fps)
        latest = picture
    return np.array(errors)


@pytest.mark.parametrize(("sensor_fps", "stream_fps"), [(25, 30), (24, 30), (15, 30), (18, 30), (25, 60), (23.976, 30)])
def test_the_rhythm_of_the_repeats_gives_the_true_times(sensor_fps, stream_fps):
    errors = errors_s(sensor_fps, stream_fps)
    assert abs(errors[len(errors) // 2 :]).max() < 0.25 / stream_fps, "untimed, they are up to a whole frame off"


def test_frames_that_are_dropped_do_not_upset_the_rhythm():
    assert abs(errors_s(25, 30, lambda number: number < 30 or number % 7)[30:]).max() < 0.004


def test_a_link_that_stutters_has_no_rhythm():
    cadence = Cadence()
    for number in range(120):
        if number in (10, 13, 30, 39, 70):
            cadence.note_repeat(number / 30)
        else:
            assert cadence.time_of_new(number / 30) == number / 30


def test_the_rhythm_is_dropped_when_the_repeats_end():
    cadence = Cadence()
    for number in range(90):
        if number < 30 and number % 6 == 1:
            cadence.note_repeat(number / 30)
        else:
            time_s = cadence.time_of_new(number / 30)
    assert (cadence.is_known, time_s) == (False, 89 / 30)
