"""The painted belt, with an encoder that is read fifty times a second."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.belt.encoder_buffer import EncoderBuffer
from pickline.twin.score import Report, score
from pickline.twin.truth import Drive
from pickline_bridge.link import Reading
from tests.support.painted import Painter, Result, block, config, line_for, pieces_in

PIECES = [block(100 + 170 * number, 60 + 100 * (number % 3)) for number in range(9)]
STEADY = Drive.steady(600)


def run(drive=STEADY, meddle=lambda time_s, count: count, frame_at=lambda time_s: time_s, seconds=4.5, **painting):
    dark = painting.pop("dark", (0, 0))
    painter = Painter(drive, painting.pop("pieces", PIECES), **painting)
    line = line_for(config(encoder={"url": "modbus://plc?register=0", "mm_per_count": 0.5, "bits": 16}))
    pieces, positions, ticks = [], [], iter(np.arange(-0.3, seconds + 1, 0.02))
    for time_s in np.arange(0, seconds, 1 / 30):
        for tick_s in ticks:
            if (count := meddle(tick_s, round(drive.travel_at(tick_s) * 2) + 65_000)) is not None:
                line.belt.encoder_buffer.take([Reading(tick_s, count % 2**16)])
            if tick_s > time_s:
                break
        frame = painter.frame(frame_at(time_s))
        frame.picture.planes[0][:] //= 40 if dark[0] < time_s < dark[1] else 1
        pieces += pieces_in(line, [type(frame)(frame.picture, time_s, 0)])
        positions.append(line.belt.present(time_s))
    pieces += line.finish()
    reports = [Report(piece.material, piece.time_s, piece.x_mm, piece.y_mm) for piece in pieces]
    return Result(line, pieces, positions, score(painter.truth, reports))


def doubts(result):
    return " ".join({position.doubt or "" for position in result.positions})


@given(st.floats(-3000, 3000), st.sampled_from([0.1, -0.25, 2]), st.sampled_from([16, 32]), st.integers(-500, 500))
def test_the_buffer_follows_a_ramp_through_wraps_in_either_direction(speed, mm_per_count, bits, first):
    encoder_buffer, drive = EncoderBuffer(mm_per_count, bits), Drive(points=((0, 0), (1, 0), (2, speed)))
    for time_s in np.arange(0, 12, 0.02):
        encoder_buffer.take([Reading(time_s, (first + round(drive.travel_at(time_s) / mm_per_count)) % 2**bits)])
        if time_s > 0.1:
            count = encoder_buffer.at(time_s - 0.05)
            travel_mm = (count.counts - first % 2**bits) * mm_per_count
            assert (travel_mm, count.resets) == (pytest.approx(drive.travel_at(time_s - 0.05), abs=1.2), 0)
    assert count.speed_mm_s == pytest.approx(speed, abs=15)
    assert encoder_buffer.at(13) is None


def test_a_belt_that_stops_runs_back_and_goes_on_shows_each_piece_once():
    drive = Drive(points=((0, 600), (1.2, 600), (1.6, -400), (2.2, -400), (2.6, 700)))
    result = run(drive, seconds=5.5)
    assert result.each_once()
    assert doubts(result).strip() == "The belt runs backwards, by the encoder."
    last = result.positions[-1]
    assert last.count_at(last.travel_mm) == pytest.approx((drive.travel_at(last.time_s) * 2 + 65_000) % 2**16, abs=1)


def test_an_empty_featureless_belt_keeps_its_position_for_any_distance():
    result = run(Drive.steady(2000), wear=0, pieces=[])
    assert (doubts(result), result.positions[-1].losses) == ("", 0)
    assert result.positions[-1].travel_mm == pytest.approx(2000 * result.positions[-1].time_s, abs=1)


@pytest.mark.parametrize(
    "meddle",
    [lambda t, count: count - 66_800 * (t > 1.5) + 9000 * (t <= 1.5), lambda t, count: None if 1 < t < 2 else count],
)
def test_a_reset_or_a_silence_that_the_picture_bridges_loses_nothing(meddle):
    result = run(meddle=meddle)
    assert result.each_once(5)
    assert "gives no count" in doubts(result)
    assert (result.positions[-1].doubt, result.positions[-1].losses) == (None, 0)


def test_a_reset_during_a_silence_opens_a_new_run():
    result = run(meddle=lambda t, count: None if 1 < t < 2 else count - 30_000 * (t > 1))
    assert (result.positions[-1].doubt, result.positions[-1].losses) == (None, 1)


@pytest.mark.parametrize("factor", [0, -1, 0.9, 1.1, 2])
def test_an_encoder_that_disagrees_with_the_picture_allows_no_pick_while_pieces_are_still_counted(factor):
    result = run(meddle=lambda t, count: round(count * factor))
    assert all("disagrees with the picture" in position.doubt for position in result.positions[45:])
    assert (result.score.found, result.score.doubled) == (len(PIECES), 0)


def test_a_wheel_that_slips_for_a_moment_is_trusted_again_in_a_new_run():
    result = run(meddle=lambda t, count: count - round(1200 * np.clip(t - 1, 0, 0.3)))
    assert "disagrees" in doubts(result)
    assert (result.positions[-1].doubt, result.positions[-1].losses) == (None, 1)


def test_a_dark_picture_is_not_taken_for_a_wrong_encoder():
    result = run(dark=(1.5, 2.1))
    assert (doubts(result), result.score.doubled, result.score.ghosts) == ("", 0, 0)


def test_a_frozen_picture_is_not_taken_for_a_wrong_encoder():
    result = run(frame_at=lambda t: 1.5 if 1.5 < t < 2.1 else t, noise=0)
    assert (doubts(result), result.score.doubled, result.score.ghosts) == ("", 0, 0)


def test_a_hard_stop_in_a_clean_picture_is_no_frozen_camera():
    assert run(Drive(points=((0, 600), (1.5, 600), (1.7, 0))), seconds=3, noise=0).line.problem is None
