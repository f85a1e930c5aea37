"""The twin's faulty cameras do what they say, so that the tests which use them can fail."""

import numpy as np
import pytest

from pickline.twin.artefacts import Artefacts, BadClock, Flicker, distorted, lens_of
from pickline.twin.cargo import rib_levels

TIMES_S = np.arange(30) / 30


def clock_face(time_s):
    """A picture whose level is the time, in 240ths of a second."""
    return np.full((48, 64, 3), round(time_s * 240), np.uint8)


def filmed(view=clock_face, **faults):
    return [picture for _, picture in Artefacts(**faults).film(view, TIMES_S, 30)]


def test_a_stream_of_25_pictures_in_30_frames_repeats_every_sixth():
    levels = [picture[0, 0, 0] for picture in filmed(sensor_fps=25)]
    assert np.flatnonzero(np.diff(levels) == 0).tolist() == [0, 6, 12, 18, 24]


def test_the_odd_rows_of_an_interlaced_frame_are_half_a_frame_later():
    assert filmed(interlaced=True)[3][:4, 0, 0].tolist() == [24, 28, 24, 28]


@pytest.mark.parametrize("sideways", [False, True])
def test_flicker_makes_bands_that_roll(sideways):
    first, second, *_ = filmed(lambda _: clock_face(0.5), flicker=Flicker(0.25, sideways=sideways))
    assert (first.min(), first.max()) == (90, 150)
    assert not np.ptp(first, axis=0 if sideways else 1).any()
    assert (first != second).any()


def test_compression_gives_every_frame_back_without_the_faint_noise():
    rng = np.random.default_rng(0)
    pictures = filmed(lambda _: rng.normal(60, 2, (48, 64, 3)).astype(np.uint8), crf=28)
    assert len(pictures) == len(TIMES_S)
    assert pictures[-1].mean() == pytest.approx(60, abs=2)
    assert np.std(pictures[-1].astype(int) - pictures[-2]) < 1, "it is 2.8 in the raw frames"


@pytest.mark.parametrize("k1", [-0.05, -0.25])
def test_a_spot_is_shown_where_the_lens_says(k1):
    picture = np.full((200, 300, 3), 26, np.uint8)
    picture[20:26, 30:36] = 255
    rows, columns = np.nonzero(distorted(picture, k1)[..., 0] > 140)
    expected = lens_of((300, 200), k1).distort(np.array([[33.0, 23.0]]))[0]
    assert [columns.mean() + 0.5, rows.mean() + 0.5] == pytest.approx(expected, abs=0.5)


def test_a_bad_clock_runs_slow_and_steps():
    assert [BadClock(0.5, -0.3, 2).stamp(time_s) for time_s in (1, 3)] == pytest.approx([0.5, 1.2])


def test_ribs_repeat_at_their_pitch():
    levels = rib_levels(np.arange(120.0), 30)
    assert np.ptp(levels) > 40
    assert levels[:90] == pytest.approx(levels[30:])
