"""Each piece is reported once: frames go in, through the odometer, the looks and the tracks."""

import numpy as np
import pytest

from pickline.twin.truth import Drive
from pickline.vision.detections import Detections
from tests.support.painted import ColourDetector, Painter, block, config, line_for, pieces_in, run

SET_OR_MEASURED = pytest.mark.parametrize("speed", [600, None], ids=["set", "measured"])
WORN_OR_SMOOTH = pytest.mark.parametrize("wear", [1, 0], ids=["worn", "featureless"])
MIXED = [block(100, 60), block(130, 200, "tile"), block(420, 150, "concrete", 90, 70), block(700, 260)]


@SET_OR_MEASURED
@WORN_OR_SMOOTH
def test_pieces_are_reported_once_with_their_place(speed, wear):
    result = run(Painter(Drive.steady(600), MIXED, wear), 3, speed_mm_s=speed)
    assert result.each_once(), result.score
    assert len({piece.id for piece in result.pieces}) == 4


@SET_OR_MEASURED
def test_belt_mm_is_the_travel_at_which_the_centre_was_at_zero(speed):
    result = run(Painter(Drive.steady(600), [block(-580, 60), block(-200), block(500)]), 2.5, speed_mm_s=speed)
    assert [piece.belt_mm for piece in result.pieces] == pytest.approx([-580, -200, 500], abs=2)


def test_each_stretch_of_belt_gets_about_three_looks():
    result = run(Painter(Drive.steady(600), [block(400 * n) for n in range(1, 8)]), 6, speed_mm_s=600)
    assert 3 <= result.line.looks / (3600 / 640) < 4
    assert min(piece.looks for piece in result.pieces) >= 3


@pytest.mark.parametrize("hidden", range(3, 9))
def test_a_piece_hidden_for_one_look_is_reported_once(hidden):
    detector = ColourDetector(lambda look, found: found.above(1) if look == hidden else found)
    result = run(Painter(Drive.steady(600), MIXED), 3, detector=detector, speed_mm_s=600)
    assert result.each_once(), result.score


@SET_OR_MEASURED
@WORN_OR_SMOOTH
@pytest.mark.parametrize("ramp_s", [0.001, 0.5], ids=["abrupt", "ramped"])
def test_pieces_in_view_during_a_stop_of_30_s_are_reported_once(speed, wear, ramp_s):
    stop_s = 1.1 - ramp_s / 2
    drive = Drive(points=((0, 600), (stop_s, 600), (stop_s + ramp_s, 0), (32, 0), (32 + ramp_s, 600)))
    painter = Painter(drive, MIXED, wear)
    times = [*np.arange(0, 2, 1 / 30), *np.arange(2, 31.5, 0.25), *np.arange(31.5, 34.5, 1 / 30)]
    result = run(painter, 0, frames=map(painter.frame, times), speed_mm_s=speed)
    assert result.each_once(5), result.score
    assert not [time_s for time_s in result.looked_s if 2 < time_s < 32]
    assert result.line.looks <= 25
    assert len({piece.run_id for piece in result.pieces}) == 1
    assert [piece.belt_mm for piece in result.pieces] == pytest.approx([100, 130, 420, 700], abs=8)


@SET_OR_MEASURED
@WORN_OR_SMOOTH
def test_a_line_started_on_a_loaded_belt_at_rest_reports_each_piece_once(speed, wear):
    drive = Drive(points=((0, 0), (4, 0), (4.5, 600)))
    result = run(Painter(drive, [block(-500), block(-300, 80), block(-90, 240)], wear), 6, speed_mm_s=speed)
    assert result.each_once(5), result.score


@pytest.mark.parametrize("speed", [3000, None], ids=["set", "measured"])
def test_small_fast_pieces_are_reported_once(speed):
    pieces = [block(300 + 173 * n, 40 + 61 * (n % 5), length_mm=14, width_mm=12) for n in range(20)]
    result = run(Painter(Drive.steady(3000), pieces), 1.6, speed_mm_s=speed)
    assert result.each_once(), result.score


@SET_OR_MEASURED
@WORN_OR_SMOOTH
@pytest.mark.parametrize("spacing", [60, 80, 100, 200, 213])
def test_identical_evenly_spaced_pieces_are_reported_once(speed, wear, spacing):
    pieces = [block(40 + spacing * n, length_mm=40) for n in range(1500 // spacing)]
    result = run(Painter(Drive.steady(600), pieces, wear), 3.8, speed_mm_s=speed)
    assert result.each_once(), result.score


def test_looks_vote_on_the_material():
    def one_look_says_tile(look, found):
        return Detections(found.boxes, found.scores[:, ::-1]) if look == 4 else found

    result = run(
        Painter(Drive.steady(600), [block(100)]), 2, detector=ColourDetector(one_look_says_tile), speed_mm_s=600
    )
    assert [(piece.material, piece.score) for piece in result.pieces] == [("brick", pytest.approx(0.6, abs=0.01))]


def test_a_box_that_is_given_two_materials_is_one_piece():
    def doubled(look, found):
        return Detections(
            np.vstack([found.boxes, found.boxes + 1]), np.vstack([found.scores, found.scores[:, ::-1] * 0.95])
        )

    result = run(Painter(Drive.steady(600), [block(100)]), 2, detector=ColourDetector(doubled), speed_mm_s=600)
    assert result.each_once(), result.score


@pytest.mark.parametrize("length", [200, 450, 640, 900, 2200])
@pytest.mark.parametrize("start", [20, 110, 190])
def test_a_piece_cut_by_the_edge_or_longer_than_the_window_is_reported_once_and_whole(length, start):
    painter = Painter(Drive.steady(900), [block(start + length / 2, length_mm=length)])
    result = run(painter, (length + 1000) / 900, speed_mm_s=900)
    assert result.each_once(), result.score
    assert result.pieces[0].length_mm == pytest.approx(length, abs=6)


@pytest.mark.parametrize("haunted", range(1, 7))
def test_a_one_look_ghost_is_never_a_piece(haunted):
    ghost = Detections(np.array([[300.0, 20, 360, 70]]), np.array([[0, 0, 0.99]]))
    detector = ColourDetector(lambda look, found: ghost if look == haunted else found)
    assert run(Painter(Drive.steady(600), []), 2, detector=detector, speed_mm_s=600).pieces == []


def test_a_piece_that_rolled_is_reported_once_where_it_lies():
    before, after = (Painter(Drive.steady(600), [piece]) for piece in (block(100, 100), block(115, 165)))
    frames = [(before if n < 27 else after).frame(n / 30) for n in range(60)]
    result = run(after, 0, frames=frames, speed_mm_s=600)
    assert result.each_once(), result.score


def test_a_belt_that_runs_back_does_not_report_its_pieces_again():
    drive = Drive(points=((0, 600), (2, 600), (2.6, -600), (3.6, -600), (4.2, 600)))
    result = run(Painter(drive, [*MIXED, block(1100)]), 8)
    assert result.each_once(), result.score


def test_at_the_end_of_a_recording_the_remaining_pieces_are_reported():
    result = run(Painter(Drive.steady(600), [block(700), block(1120, 80)]), 2, speed_mm_s=600)
    assert result.each_once(), result.score


def test_the_last_look_comes_early_for_a_picker_close_to_the_camera():
    picker = {"name": "a", "url": "serial:///dev/null", "reach_mm": [650, 900], "cycle_s": 1, "lead_ms": 300}
    settings = config(speed_mm_s=600)
    line = line_for(settings.model_validate(settings.model_dump() | {"picker": [picker]}))
    painter = Painter(Drive.steady(600), [block(100 + 137 * n) for n in range(8)])
    pieces = pieces_in(line, painter.frames(3))
    assert len(pieces) == 8
    assert max(piece.x_mm for piece in pieces) <= 650 - 0.3 * 600
    assert min(piece.looks for piece in pieces) >= 3


def test_a_belt_too_fast_for_the_frame_rate_is_a_problem():
    assert "Raise the frame rate" in run(Painter(Drive.steady(2000), []), 2, fps=5, speed_mm_s=2000).line.problem


def test_a_false_box_that_stands_still_in_the_picture_is_never_a_piece():
    glare = Detections(np.array([[300.0, 20, 380, 90]]), np.array([[0, 0, 0.6]]))
    assert (
        run(Painter(Drive.steady(600), []), 3, detector=ColourDetector(lambda *_: glare), speed_mm_s=600).pieces == []
    )


def test_a_small_piece_on_a_slab_is_a_piece_of_its_own():
    detector = ColourDetector(lambda _, found: Detections(found.boxes, found.scores * [1, 1, 0.7]))
    painter = Painter(Drive.steady(600), [block(200, 160, "concrete", 250, 200), block(201)])
    assert sorted(p.material for p in run(painter, 3, detector=detector, speed_mm_s=600).pieces) == [
        "brick",
        "concrete",
    ]


@pytest.mark.parametrize(("part", "scores"), [([0, 0, -35, 0], [0, 0, 0.5]), ([0, 0, -29, 0], [0, 0.5, 0])])
def test_a_doubtful_box_on_part_of_a_piece_is_that_piece(part, scores):
    def with_a_part(_, found):
        whole = found.boxes[found.boxes[:, 2] - found.boxes[:, 0] > 55]
        return Detections(np.vstack([found.boxes, whole + part]), np.vstack([found.scores, *[scores] * len(whole)]))

    result = run(Painter(Drive.steady(600), [block(100)]), 2, detector=ColourDetector(with_a_part), speed_mm_s=600)
    assert result.each_once(), result.score


@SET_OR_MEASURED
def test_a_variable_frame_rate_gives_the_same_pieces(speed):
    painter, gaps_s = Painter(Drive.steady(600), MIXED), np.random.default_rng(0).choice([1, 2, 2, 4, 7], 60) / 60
    result = run(painter, 0, frames=map(painter.frame, [0, *gaps_s.cumsum().tolist()]), speed_mm_s=speed)
    assert result.each_once(), result.score
    assert [piece.belt_mm for piece in result.pieces] == pytest.approx([100, 130, 420, 700], abs=3)
    assert not any(position.doubt for position in result.positions[10:])
