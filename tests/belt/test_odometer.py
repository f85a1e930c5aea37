import cv2
import numpy as np
import pytest

from pickline.belt.odometer import Odometer
from pickline.belt.standstill import VisibleBoxes
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.camera.video import video_frames
from pickline.twin.truth import Drive
from tests.support.painted import LENGTH, WIDTH, Painter, block, run

WINDOW = Window([(0, 0), (0, WIDTH), (LENGTH, WIDTH), (LENGTH, 0)], LENGTH, WIDTH, (LENGTH, WIDTH))


@pytest.mark.parametrize("speed", [15, 80, 400, 1500, 3000])
def test_travel_is_measured_under_glare_and_a_bar_that_stand_still(speed):
    last = run(Painter(Drive.steady(speed), []), 3).positions[-1]
    assert last.doubt is None
    assert last.losses == 0
    assert last.travel_mm == pytest.approx(speed * last.time_s, rel=0.002, abs=1)
    assert last.speed_mm_s == pytest.approx(speed, rel=0.01, abs=2)


def test_travel_follows_changes_of_speed():
    drive = Drive(points=((0, 300), (1, 300), (2, 1200), (3, 1200), (3.5, 0), (4, 0), (5, 500)))
    positions = run(Painter(drive, []), 6).positions[3:]
    assert max(abs(p.travel_mm - drive.travel_at(p.time_s)) for p in positions) < 3
    assert not any(p.doubt for p in positions)


def test_a_featureless_belt_gives_no_speed_and_no_trust():
    positions = run(Painter(Drive.steady(600), [], wear=0, noise=4), 10).positions
    assert all(p.doubt and p.travel_mm == 0 for p in positions)


def test_a_set_speed_that_the_picture_bears_out_is_followed_exactly():
    positions = run(Painter(Drive.steady(600), [block(300)]), 5, speed_mm_s=600).positions
    assert all(p.doubt is None and p.travel_mm == pytest.approx(600 * p.time_s) for p in positions)


@pytest.mark.parametrize("true_speed", [400, 540, 680])
def test_a_wrong_set_speed_is_doubted_and_the_pieces_are_still_counted_right(true_speed):
    pieces = [block(200), block(500)]
    result = run(Painter(Drive.steady(true_speed), pieces), 3.2, speed_mm_s=600)
    assert all("but belt.speed_mm_s is 600" in p.doubt for p in result.positions[20:])
    assert result.each_once(), result.score


def test_travel_with_no_evidence_ends_at_the_stated_distance_and_opens_a_new_run():
    painter = Painter(Drive.steady(600), [block(50), block(2600)], wear=0)
    result = run(painter, 6, speed_mm_s=600, max_blind_mm=1000)
    first_doubt = next(p for p in result.positions if p.doubt)
    assert 600 * first_doubt.time_s == pytest.approx(50 + LENGTH + 1000, abs=100)
    assert (result.positions[-1].doubt, result.positions[-1].losses) == (None, 1)
    assert result.each_once(), result.score
    assert result.pieces[0].run_id != result.pieces[1].run_id


def test_a_change_of_speed_that_went_unseen_opens_a_new_run():
    drive = Drive(points=((0, 600), (1.5, 600), (1.6, 400)))
    result = run(Painter(drive, [block(50), block(1400)], wear=0), 5)
    assert result.pieces[0].run_id != result.pieces[1].run_id
    assert result.each_once(), result.score


@pytest.mark.parametrize(("pieces_in_view", "new_runs"), [(True, 1), (False, 0)])
def test_pieces_that_were_placed_by_a_guess_do_not_share_a_run_with_a_measured_travel(pieces_in_view, new_runs):
    smooth, worn = (Painter(Drive.steady(600), [], wear=wear, noise=4) for wear in (0, 1))
    odometer = Odometer(WINDOW, None, 1500)
    for number in range(15):
        frame = smooth.frame(number / 30)
        visible = VisibleBoxes([(100, 100, 140, 140)], frame.picture) if pieces_in_view else None
        guessed = odometer.read(frame, visible)
    measured = [odometer.read(worn.frame(number / 30)) for number in range(15, 45)][-1]
    assert guessed.doubt
    assert (measured.doubt, measured.losses - guessed.losses) == (None, new_runs)


@pytest.mark.parametrize("speed", [600, None])
def test_a_frozen_picture_does_not_leave_the_run_with_a_wrong_travel(speed):
    painter = Painter(Drive.steady(600), [block(200 * n) for n in range(1, 4)])
    frames = [Frame(painter.frame(1 if 30 <= n < 90 else n / 30).picture, n / 30, 0) for n in range(120)]
    positions = run(painter, 0, frames=frames, speed_mm_s=speed).positions
    assert all(p.doubt or p.speed_mm_s == 0 for p in positions[40:90])
    assert not any(p.losses == 0 and p.doubt is None and p.speed_mm_s for p in positions[90:])


def test_noise_alone_is_never_taken_for_travel():
    rng = np.random.default_rng(0)
    odometer = Odometer(WINDOW, None, 1500)
    for index in range(300):
        dark = rng.integers(0, 30, (WIDTH, LENGTH, 1), np.uint8).repeat(3, axis=2)
        assert odometer.read(Frame(Picture((dark,)), index / 10, 0)).doubt


def test_a_real_smooth_belt_is_measured_as_its_bolt_shows(real_data):
    frames = list(video_frames(real_data / "bolts-belt/bolts.gif", 1))
    odometer = Odometer(Window([(0, 0), (0, 270), (480, 270), (480, 0)], 480, 270, (480, 270)), None, 1500)
    positions = [odometer.read(frame) for frame in frames]
    bolt_x = [np.flatnonzero(frames[n].picture.planes[0][25:35].mean(axis=(0, 2)) > 170).mean() for n in (4, 18)]
    assert positions[18].travel_mm - positions[4].travel_mm == pytest.approx(bolt_x[1] - bolt_x[0], rel=0.03)
    with_the_bolt = positions[2:22]
    assert not any(p.doubt or p.losses for p in with_the_bolt)
    assert all(270 < p.speed_mm_s < 370 for p in with_the_bolt)
    assert all(p.doubt or 240 < p.speed_mm_s < 370 for p in positions[22:])


@pytest.mark.parametrize("true_speed", [575, 592, 630])
def test_a_set_speed_that_is_a_little_off_is_trimmed_to_the_belts_grain(true_speed):
    positions = run(Painter(Drive.steady(true_speed), [block(300), block(1500)]), 5, speed_mm_s=600).positions[45:]
    assert not any(p.doubt for p in positions)
    assert np.ptp([p.travel_mm - true_speed * p.time_s for p in positions]) < 5


def test_corners_in_the_wrong_order_are_named():
    assert "upstream corners come first" in run(Painter(Drive.steady(-600), []), 1).positions[-1].doubt


@pytest.mark.parametrize("speed", [600, None])
@pytest.mark.parametrize(("gap_s", "wear", "losses"), [(0.3, 1, 0), (0.8, 0, 1), (2.2, 1, 1)])
def test_a_gap_in_the_frames_opens_a_new_run_unless_the_pictures_bridge_it(speed, gap_s, wear, losses):
    painter = Painter(Drive.steady(600), [block(200 * n) for n in range(20)], wear)
    frames = (painter.frame(n / 30) for n in range(150) if not 1.5 < n / 30 < 1.5 + gap_s)
    last = run(painter, 0, frames=frames, speed_mm_s=speed).positions[-1]
    assert (last.losses, last.doubt) == (losses, None)
    assert losses or last.travel_mm == pytest.approx(600 * last.time_s, abs=3)


@pytest.mark.parametrize("speed", [600, None])
@pytest.mark.parametrize("wear", [0, 1])
def test_a_hand_over_a_belt_at_rest_is_not_travel(speed, wear):
    painter = Painter(Drive(points=((0, 0), (3, 0), (3.2, 600))), [block(-500), block(-300, 80), block(-90, 140)], wear)

    def with_a_hand(frame):
        if 1 < frame.time_s < 2:
            cv2.circle(frame.picture.planes[0], (int(frame.time_s * 500) - 440, 300), 70, (170, 170, 170), -1)
        return frame

    result = run(painter, 0, frames=map(with_a_hand, painter.frames(5)), speed_mm_s=speed)
    assert result.each_once(5), result.score
    assert abs(result.positions[80].travel_mm) < 1
