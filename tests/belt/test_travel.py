"""Belts and cameras that mislead the eye. Each pick is held against the truth, and refusing to pick does not pass."""

import pytest

from pickline.belt.odometer import DRIVE_OFF, UNSEEN
from pickline.camera.frame import Frame, Picture
from pickline.twin.artefacts import Artefacts, Flicker
from pickline.twin.truth import Drive
from tests.support.hard_cameras import HardPainter, pick_from, scattered_blocks
from tests.support.painted import block, config, line_for

BLOCKS = scattered_blocks(1000, height_mm=25)
FAST = Drive.steady(1200)
SECONDS = 1.75
"""Until the last of BLOCKS has reached the arm."""
STOP = Drive(points=((0, 1200), (0.75, 1200), (0.85, 0), (1.3, 0), (1.4, 1200)))
"""The belt stops when a piece at 100 mm has left the window, and has not reached an arm at 1,400."""


def assert_all_picked(result, pieces=BLOCKS, within_mm=5):
    assert len(result.errors_mm) == len(pieces), result.doubts
    assert result.worst_mm < within_mm


@pytest.mark.parametrize(("pitch_mm", "speed", "wear"), [(30, 1200, 1), (40, 1500, 1), (60, 1200, 1), (30, 1200, 0)])
def test_no_rib_passes_for_the_next(pitch_mm, speed, wear):
    result = pick_from(HardPainter(Drive.steady(speed), BLOCKS, wear, pitch_mm), SECONDS)
    assert_all_picked(result)
    assert result.line.position.speed_mm_s == pytest.approx(speed, rel=0.01)


def test_ribs_alone_give_no_speed_since_they_fit_several():
    result = pick_from(HardPainter(FAST, [], 0, 31), 0.5)
    assert result.line.position.doubt == UNSEEN


def test_a_set_speed_that_fits_the_ribs_and_not_the_belt_is_found_out():
    result = pick_from(HardPainter(FAST, BLOCKS, 1, 30), 1, speed_mm_s=300)
    assert "but belt.speed_mm_s is 300" in result.line.position.doubt
    assert result.line.position.speed_mm_s == pytest.approx(1200, rel=0.01)


@pytest.mark.parametrize("speed", [1050, 2000])
def test_identical_pieces_on_a_regular_grid_are_picked_where_they_lie(speed):
    grid = [block(-385 + 105 * row, 60 + 100 * lane) for row in range(11) for lane in range(3)]
    assert_all_picked(pick_from(HardPainter(Drive.steady(speed), grid, wear=0), 1800 / speed, speed_mm_s=speed), grid)


def test_bands_of_flicker_do_not_hide_the_belts_grain():
    assert_all_picked(pick_from(HardPainter(FAST, BLOCKS), SECONDS, Artefacts(flicker=Flicker(sideways=True))))


def test_a_stop_shows_under_a_flickering_lamp():
    painter = HardPainter(Drive(points=((0, 600), (0.4, 600), (0.6, 0))), [block(-200), block(0, 60)], wear=0)
    result = pick_from(painter, 1.2, Artefacts(flicker=Flicker(sideways=True)), speed_mm_s=600)
    assert (result.line.position.doubt, result.line.position.losses) == ("The belt stands still.", 0)


@pytest.mark.parametrize("encoder", [None, float], ids=["set speed", "encoder"])
def test_a_clean_and_empty_belt_through_x264_is_no_frozen_camera(encoder):
    pieces = [block(100), block(1200)]
    painter = HardPainter(FAST, pieces, wear=0)
    result = pick_from(painter, 2.3, Artefacts(crf=23), arm_mm=1500, encoder=encoder, speed_mm_s=1200)
    assert_all_picked(result, pieces)
    assert not result.problems


@pytest.mark.parametrize(
    ("sensor_fps", "settings"), [(25, {"speed_mm_s": 1200}), (25, {"encoder": float}), (24, {}), (20, {})]
)
def test_a_stream_that_repeats_frames_gives_the_right_picks(sensor_fps, settings):
    pieces = [each.model_copy(update={"belt_mm": each.belt_mm + 500}) for each in BLOCKS]
    result = pick_from(HardPainter(FAST, pieces), SECONDS + 0.45, Artefacts(sensor_fps=sensor_fps), **settings)
    assert_all_picked(result, pieces)


@pytest.mark.parametrize("factor", [0.95, 0.97, 1.03])
def test_an_encoder_that_is_a_little_off_is_overruled_by_the_grain_before_the_first_pick(factor):
    result = pick_from(HardPainter(FAST, BLOCKS), SECONDS, encoder=lambda travel_mm: travel_mm * factor)
    assert result.errors_mm == []
    assert "The encoder disagrees" in result.line.position.doubt


@pytest.mark.parametrize(
    ("height_mm", "distortion"), [(50, 0), (0, -0.25)], ids=["tall pieces", "a lens that is not in the config"]
)
def test_pieces_that_seem_to_go_at_another_pace_do_not_overrule_a_right_encoder(height_mm, distortion):
    pieces = scattered_blocks(1000, 400, height_mm)
    result = pick_from(HardPainter(FAST, pieces, wear=0), SECONDS, Artefacts(distortion=distortion), encoder=float)
    assert (result.doubts, len(result.errors_mm)) == (set(), len(pieces))


@pytest.mark.parametrize("factor", [0, 1.2])
def test_pieces_overrule_an_encoder_that_they_contradict_all_across_the_window(factor):
    result = pick_from(HardPainter(FAST, BLOCKS, wear=0), 1.1, encoder=lambda travel_mm: travel_mm * factor)
    assert "The encoder disagrees" in result.line.position.doubt


def test_with_no_set_speed_no_pick_is_sent_on_a_guess():
    result = pick_from(HardPainter(STOP, [block(100)], wear=0), 2, arm_mm=1400)
    assert (len(result.pieces), result.errors_mm, result.line.position.doubt) == (1, [], UNSEEN)


@pytest.mark.parametrize(
    ("drive", "signal", "picks"),
    [(FAST, lambda _: True, 1), (STOP, lambda time_s: not 0.75 < time_s < 1.3, 0), (STOP, lambda _: None, 0)],
    ids=["running", "stopped unseen", "unknown"],
)
def test_the_drives_run_signal_says_whether_an_empty_featureless_belt_may_be_picked(drive, signal, picks):
    def note_signal(line, time_s):
        line.belt.note_run_signal(signal(time_s))

    painter = HardPainter(drive, [block(100)], wear=0)
    result = pick_from(painter, 2, arm_mm=1400, before_frame=note_signal, speed_mm_s=1200)
    assert (len(result.pieces), len(result.errors_mm)) == (1, picks)
    assert result.worst_mm < 5
    assert (DRIVE_OFF in result.doubts) == (signal(1) is False)


def test_pieces_that_were_seen_before_a_signalled_stop_are_picked_after_it_if_the_picture_followed_the_belt():
    def note_signal(line, time_s):
        line.belt.note_run_signal(not 0.75 < time_s < 1.3)

    drive = Drive(points=((0, 1200), (0.75, 1200), (1.15, 0), (1.3, 0), (1.7, 1200)))
    pieces = [block(300), block(600, 60)]
    result = pick_from(HardPainter(drive, pieces), 2.6, arm_mm=1700, before_frame=note_signal, speed_mm_s=1200)
    assert_all_picked(result, pieces)


def test_ribs_do_not_hide_how_far_the_belt_went_while_the_picture_was_frozen():
    painter = HardPainter(FAST, scattered_blocks(2000), ribs_mm=45)
    live = painter.picture
    frozen = live(0.8)
    painter.picture = lambda time_s: frozen if 0.79 < time_s < 1.25 else live(time_s)
    result = pick_from(painter, 2.4, arm_mm=1500, speed_mm_s=1200)
    assert result.line.position.losses > 0
    assert result.line.position.doubt is None
    assert result.worst_mm < 5
    before_the_freeze_mm = result.line.belt.total_travel_mm - result.line.position.travel_mm
    assert 0.7 * 1200 < before_the_freeze_mm < 1.3 * 1200


def test_no_rib_is_skipped_while_the_belt_brakes_and_starts_again():
    drive = Drive(points=((0, 400), (0.7, 400), (1.1, 0), (1.5, 0), (1.9, 400)))
    pieces = [block(-400), block(-250, 60), block(0, 260)]
    assert_all_picked(pick_from(HardPainter(drive, pieces, ribs_mm=30), 3.6, arm_mm=1100), pieces)


def test_ribs_show_up_an_encoder_that_begins_to_count_short():
    def slipping(travel_mm):
        return travel_mm - 0.05 * max(travel_mm - 1000, 0)

    result = pick_from(HardPainter(FAST, BLOCKS, wear=0, ribs_mm=45), 1.5, encoder=slipping)
    assert "The encoder disagrees" in result.line.position.doubt


def test_the_speed_that_picks_go_by_does_not_lag_behind_a_belt_that_brakes():
    drive = Drive(points=((0, 1200), (0.4, 1200), (1.4, 200)))
    follower = pick_from(HardPainter(drive, []), 1).line.belt
    position = follower.present(1)
    assert position.speed_mm_s == pytest.approx(drive.speed_at(position.time_s), abs=25)


@pytest.mark.parametrize("doubted_until", range(9, 13))
def test_no_piece_that_was_seen_at_a_doubtful_time_can_be_picked(doubted_until):
    follower = line_for(config(speed_mm_s=300)).belt
    painter = HardPainter(Drive.steady(300), [])
    first_run = follower.run_id
    for number in range(14):
        doubt = "The clock has stepped." if 5 < number < doubted_until else None
        follower.see(Frame(Picture((painter.picture(number / 30),)), number / 30, 0, doubt))
        assert number <= 5 or follower.present(number / 30).doubt or follower.run_id != first_run


@pytest.mark.parametrize("later_mm_s", [700, 1050, 1350])
def test_a_smooth_belt_that_comes_back_into_sight_at_another_speed_has_none_of_its_earlier_pieces_picked(later_mm_s):
    drive = Drive(points=((0, 1200), (0.7, 1200), (0.8, later_mm_s), (1.7, later_mm_s), (1.8, 1200)))
    pieces = [block(100), *(block(1400 + 200 * number, 60) for number in range(5))]
    result = pick_from(HardPainter(drive, pieces, wear=0), 2.9, arm_mm=3000, speed_mm_s=1200)
    assert result.pieces[0].run_id != result.line.run_id
    assert result.errors_mm == []
