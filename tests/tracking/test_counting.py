"""The count is exact on belts whose travel the picture shows badly, and with a detector that errs."""

import numpy as np
import pytest

from pickline.twin.truth import Drive
from pickline.vision.detections import Detections
from tests.support.painted import LENGTH, WIDTH, ColourDetector, Painter, block, config, line_for, run
from tests.support.painted_faults import (
    barrel_lens,
    detections,
    filmed,
    flawed_detector,
    red_box,
    reflections,
    shaking,
    slanting_view,
)

FPS = 15
SET_OR_MEASURED = pytest.mark.parametrize("speed", [400, None], ids=["set", "measured"])
STEADY = Drive.steady(400)
JERKY = Drive(points=((0, 400), (0.8, 400), (0.9, 0), (1.6, 0), (1.7, 700), (2.3, 150), (2.9, 0), (3.2, 0), (3.3, 600)))
SPARSE = [block(60, 70), block(330, 220, "tile", 90, 70), block(420, 90, "concrete", 30, 30), block(1100, 160)]
DENSE = [block(40 + 19 * n, 45 + 57 * (n * 2 % 5), length_mm=26 + n * 7 % 30, width_mm=30) for n in range(60)]
PIECE = np.array([0, 0, 0.9])


def count(pieces, *effects, drive=STEADY, seconds=5.0, wear=0, **line):
    painter = Painter(drive, pieces, wear)
    return len(run(painter, 0, frames=filmed(painter.frames(seconds, FPS), *effects), **line).pieces)


@SET_OR_MEASURED
@pytest.mark.parametrize("pieces", [SPARSE, DENSE], ids=["sparse", "dense"])
@pytest.mark.parametrize(
    "effect",
    [barrel_lens(), slanting_view(), shaking(5), reflections(-150), reflections(90), reflections(1100)],
    ids=["lens", "slant", "shaking", "reflections that go back", "slow reflections", "fast reflections"],
)
def test_a_picture_that_misleads_the_odometer_changes_no_count(speed, pieces, effect):
    assert count(pieces, effect, speed_mm_s=speed) == len(pieces)


@pytest.mark.parametrize("pieces", [SPARSE, DENSE], ids=["sparse", "dense"])
def test_stops_and_jerks_under_a_distorting_lens_and_a_shaking_camera_change_no_count(pieces):
    assert count(pieces, barrel_lens(), shaking(3), drive=JERKY, seconds=6) == len(pieces)


def test_pieces_in_view_when_the_position_is_lost_are_counted_once():
    painter = Painter(STEADY, DENSE, wear=0)
    frames = [frame for frame in painter.frames(5, FPS) if not 1.5 < frame.time_s < 2.1]
    result = run(painter, 0, frames=filmed(frames, lambda image, time_s: image // 40 if 3 < time_s < 3.3 else image))
    assert len({piece.run_id for piece in result.pieces}) > 1
    assert len(result.pieces) == len(DENSE)


def test_a_piece_that_is_tossed_on_from_downstream_is_counted_once():
    toss = red_box(
        (1, (640, 130, 700, 180)), (1.4, (90, 200, 150, 250)), (1.45, (90, 200, 150, 250)), (2.95, (690, 200, 750, 250))
    )
    assert count([], toss, seconds=3.5) == 1


@pytest.mark.parametrize("wear", [0, 1])
@pytest.mark.parametrize("drive", [STEADY, Drive.steady(0)], ids=["running", "at rest"])
@pytest.mark.parametrize(
    "waypoints",
    [
        ((1, (450, 320, 510, 330)), (1.6, (420, 150, 480, 330)), (2.4, (470, 320, 530, 330))),
        ((1, (680, 120, 760, 180)), (1.6, (380, 120, 760, 180)), (2.4, (680, 150, 760, 210))),
        (
            (1, (250, 320, 310, 330)),
            (1.2, (260, 200, 320, 330)),
            (2, (500, 190, 560, 330)),
            (2.2, (510, 320, 570, 330)),
        ),
    ],
    ids=["from the side", "from downstream", "sweeping along"],
)
def test_a_hand_that_reaches_in_is_no_piece(wear, drive, waypoints):
    assert count([], red_box(*waypoints), drive=drive, seconds=3, wear=wear) == 0


@SET_OR_MEASURED
def test_clutter_that_stands_in_the_window_is_no_piece_and_hides_none(speed):
    boxes = [(0, 0, 640, 12), (0, 285, 50, 320), (200, 290, 260, 318), (450, 280, 520, 310), (590, 275, 640, 300)]
    clutter = [red_box((0, box), (9, box)) for box in boxes]
    assert count(SPARSE, *clutter, shaking(2), speed_mm_s=speed) == len(SPARSE)


@SET_OR_MEASURED
def test_stretches_of_a_rail_that_the_detector_finds_by_turns_are_no_piece(speed):
    def stretch(look, _):
        return detections([((20 + look * 187 % 561, 0, 100 + look * 187 % 561, 12), PIECE)])

    rail = red_box((0, (0, 0, 640, 14)), (9, (0, 0, 640, 14)))
    assert count([], rail, wear=1, detector=ColourDetector(stretch), speed_mm_s=speed) == 0


def test_another_surface_that_comes_into_view_at_the_end_is_no_piece():
    assert count([block(60), block(1500, WIDTH / 2, "tile", 1500, WIDTH)], seconds=2.6) == 1


@SET_OR_MEASURED
@pytest.mark.parametrize("turn", range(3))
def test_a_block_that_some_looks_show_in_two_parts_is_one_piece(speed, turn):
    def halved(look, found):
        halves = [
            (half, PIECE)
            for x0, y0, x1, y1 in found.boxes
            for half in ((x0, y0, x1, (y0 + y1) / 2), (x0, (y0 + y1) / 2, x1, y1))
        ]
        return detections(halves) if look % 3 == turn else found

    painter = Painter(STEADY, [block(150, 160, "brick", 180, 160)])
    (piece,) = run(painter, 3, FPS, ColourDetector(halved), speed_mm_s=speed).pieces
    assert (piece.y_mm, piece.width_mm) == pytest.approx((160, 160), abs=3)


@pytest.mark.parametrize("joined_look", range(3, 7))
def test_two_pieces_that_one_look_shows_as_one_are_two(joined_look):
    def joined(look, found):
        if look != joined_look or len(found) < 2:
            return found
        return detections([((*found.boxes[:, :2].min(axis=0), *found.boxes[:, 2:].max(axis=0)), PIECE)])

    pieces = [block(100, 130), block(104, 184)]
    assert count(pieces, seconds=2.5, wear=1, detector=ColourDetector(joined), speed_mm_s=400) == 2


@pytest.mark.parametrize("seed", range(4))
def test_a_detector_that_misses_splits_and_imagines_pieces_still_counts_right(seed):
    detector = flawed_detector(seed, missed=0.15, split=0.1, ghosts=0.7, jitter_px=2)
    assert count(SPARSE, barrel_lens(), detector=detector) == len(SPARSE)


@pytest.mark.parametrize("effect", [barrel_lens(), slanting_view()], ids=["lens", "slant"])
def test_a_piece_longer_than_the_window_is_one_piece_under_any_lens(effect):
    assert count([block(500, 160, "brick", 900), block(700, 60)], effect) == 2


@pytest.mark.parametrize("speed", [100, 400])
def test_pieces_in_view_at_the_first_and_the_last_frame_are_counted(speed):
    pieces = [block(-540), block(-200, 60), block(1.5 * speed - 90, 250)]
    assert count(pieces, drive=Drive.steady(speed), seconds=1.5) == 3


@pytest.mark.parametrize("factor", [0.2, 4])
@SET_OR_MEASURED
def test_the_count_and_the_places_hold_at_any_scale(speed, factor):
    sizes = {"length_mm": LENGTH * factor, "width_mm": WIDTH * factor, "speed_mm_s": speed and speed * factor}
    result = run(Painter(STEADY, DENSE), 5, FPS, flawed_detector(0, jitter_px=1), **sizes)
    assert sorted(piece.belt_mm / factor for piece in result.pieces) == pytest.approx([p.belt_mm for p in DENSE], abs=3)
    assert not any(position.doubt for position in result.positions[8:])


def test_what_is_clearly_shorter_than_the_smallest_piece_that_matters_is_no_piece():
    pieces = [block(100, 60, "brick", 15, 15), block(100, 160, "tile", 32, 8), block(100, 260, "concrete", 25, 25)]
    result = run(Painter(STEADY, pieces), 2.5, FPS, line=line_for(config(speed_mm_s=400), min_piece_mm=30))
    assert sorted(piece.material for piece in result.pieces) == ["concrete", "tile"]


def test_looks_go_by_distance_once_the_pieces_have_borne_out_a_measured_travel():
    result = run(Painter(STEADY, [block(60 + 150 * n) for n in range(20)]), 8)
    assert 3 <= len([time_s for time_s in result.looked_s if time_s > 3.2]) / (4.8 * 400 / LENGTH) < 3.7


def test_an_empty_featureless_belt_gets_about_a_look_a_second():
    assert run(Painter(STEADY, [], wear=0), 8, FPS).line.looks <= 12


def test_a_fixture_beside_a_belt_that_never_moves_is_no_piece():
    glare = Detections(np.array([[300.0, 20, 380, 90]]), np.array([PIECE]))
    assert count([], shaking(3), drive=Drive.steady(0), wear=1, detector=ColourDetector(lambda *_: glare)) == 0


def test_the_labels_on_a_doubtful_piece_are_not_pieces_though_they_are_found_more_surely():
    def with_labels(_, found):
        rows = [(box, PIECE * 0.5) for box in found.boxes]
        rows += [(box + cut, PIECE * 0.7) for box in found.boxes for cut in ([0, 0, 0, -70], [0, 70, 0, 0])]
        return detections(rows)

    painter = Painter(STEADY, [block(100, 160, "brick", 80, 120)])
    (piece,) = run(painter, 2.5, FPS, ColourDetector(with_labels), speed_mm_s=400).pieces
    assert piece.width_mm == pytest.approx(120, abs=2)


@pytest.mark.parametrize(("score", "looks"), [(0.9, range(2, 4)), (0.5, range(5, 12))], ids=["sure", "doubtful"])
def test_a_doubtful_piece_on_a_slow_belt_gets_further_looks(score, looks):
    detector = ColourDetector(lambda _, found: Detections(found.boxes, found.scores / 0.9 * score))
    (piece,) = run(Painter(Drive.steady(120), [block(60)]), 6, 10, detector, speed_mm_s=120).pieces
    assert piece.looks in looks


@pytest.mark.parametrize("second_mm", range(1200, 1500, 60))
def test_a_piece_that_has_left_does_not_pass_for_the_next_when_the_empty_belt_seems_to_run_back(second_mm):
    going_back = reflections(-1000)

    def for_a_while(image, time_s):
        return going_back(image, time_s) if 1.9 < time_s < 2.9 else image

    assert count([block(60), block(second_mm)], for_a_while, seconds=5.4) == 2


def test_a_stain_that_few_of_many_looks_take_for_a_piece_is_none_though_a_stop_adds_to_them():
    def seen_early(_, found):
        early = found[np.flatnonzero(found.boxes[:, 2] < 290).tolist()]
        return Detections(early.boxes, early.scores * 0.4)

    drive = Drive(points=((0, 0), (2, 0), (2.1, 400)))
    assert count([block(-100)], shaking(2), drive=drive, seconds=4, detector=ColourDetector(seen_early)) == 0
