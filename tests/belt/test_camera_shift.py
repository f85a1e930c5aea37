"""A camera that is knocked, over the twin's conveyor."""

import cv2
import numpy as np
import pytest

from pickline.belt.camera_shift import CameraShiftMonitor, forget_views
from pickline.belt.deadline import Deadline
from pickline.belt.follower import BeltFollower
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.config.schema import Config
from pickline.timing import no_timer
from pickline.twin.artefacts import Flicker
from pickline.twin.camera import Optics
from pickline.twin.scenario import Scenario, ScenarioSettings

SIZE = 512, 320
"""2 mm a pixel."""


@pytest.fixture(scope="module")
def scenario():
    return Scenario.of(ScenarioSettings(seconds=1), Optics(SIZE, delay_ms=0))


def window_of(scenario):
    return Window(scenario.camera.corners_px, 640, 512, SIZE)


def frame_at(scenario, time_s, spoil=None):
    picture = scenario.camera.picture(time_s)
    return Frame(Picture((spoil(picture) if spoil else picture,)), time_s, 0)


def monitor_with_a_view(scenario, folder):
    monitor = CameraShiftMonitor(window_of(scenario), str(folder))
    for time_s in (0, 2):
        monitor.watch(frame_at(scenario, time_s), belt_moves=True)
    return monitor


def knocked(down_px, right_px=0):
    return lambda picture: np.roll(picture, (down_px, right_px), axis=(0, 1))


def leant_over(picture):
    return cv2.ellipse(picture, (30, 160), (110, 190), 0, 0, 360, (90, 120, 160), -1)


@pytest.mark.parametrize("shift_px", [(3, 0), (15, 0), (0, 15), (45, 0), (0, 60)])
def test_a_knock_is_noticed_in_the_very_next_frame(scenario, tmp_path, shift_px):
    monitor = monitor_with_a_view(scenario, tmp_path)
    monitor.watch(frame_at(scenario, 2.03, knocked(*shift_px)), belt_moves=True)
    assert "The camera has moved" in monitor.doubt


@pytest.mark.parametrize(
    "spoil",
    [
        lambda picture: cv2.convertScaleAbs(picture, alpha=0.6),
        lambda picture: Flicker().applied_to(picture, 0),
        leant_over,
    ],
    ids=["less light", "flicker", "someone leans in"],
)
def test_what_is_no_knock_stops_no_picks(scenario, tmp_path, spoil):
    monitor = monitor_with_a_view(scenario, tmp_path)
    monitor.watch(frame_at(scenario, 4.1, spoil), belt_moves=True)
    assert monitor.doubt is None


def test_a_knock_outlasts_a_restart_but_not_a_calibration(scenario, tmp_path):
    def doubt_after_a_start():
        monitor = CameraShiftMonitor(window_of(scenario), str(tmp_path))
        monitor.watch(frame_at(scenario, 0, knocked(8)), belt_moves=True)
        return monitor.doubt

    monitor_with_a_view(scenario, tmp_path)
    assert "moved by about 16 mm" in doubt_after_a_start()
    forget_views(str(tmp_path))
    assert doubt_after_a_start() is None


def test_no_look_of_a_knocked_camera_can_lead_to_a_pick_even_once_it_is_back(scenario, tmp_path):
    monitor_with_a_view(scenario, tmp_path)
    config = Config.model_validate(scenario.config("twin", set_speed=True) | {"state_dir": str(tmp_path)})
    follower = BeltFollower(config, window_of(scenario), Deadline(), no_timer)
    spoilt_runs = set()
    for time_s in np.arange(0, 3, 1 / 15):
        is_knocked = 0.5 < time_s < 1.3
        request = follower.see(frame_at(scenario, time_s, knocked(0, 15) if is_knocked else None))
        if request and is_knocked:
            spoilt_runs.add(request.run_id)
        assert follower.present(time_s).doubt or follower.run_id not in spoilt_runs
    assert spoilt_runs
    assert (follower.present(3).doubt, follower.problem) == (None, None)


def test_a_view_is_kept_under_a_lamp_that_flickers_so_that_a_knock_is_noticed_there_too(scenario, tmp_path):
    def flickering(time_s, spoil=lambda picture: picture):
        return frame_at(scenario, time_s, lambda picture: spoil(Flicker(depth=0.4).applied_to(picture, time_s)))

    monitor = CameraShiftMonitor(window_of(scenario), str(tmp_path))
    for time_s in (0, 2.005, 4.013):
        monitor.watch(flickering(time_s), belt_moves=True)
    assert monitor.doubt is None
    monitor.watch(flickering(4.047, knocked(15)), belt_moves=True)
    assert "The camera has moved by about 30 mm" in monitor.doubt


def test_a_belt_that_runs_beside_a_plain_rail_is_not_taken_for_the_frame():
    grain = cv2.GaussianBlur(np.random.default_rng(0).integers(60, 200, (900, 512, 3), np.uint8), (0, 0), 1)
    monitor = CameraShiftMonitor(Window([(150, 0), (360, 0), (360, 320), (150, 320)], 640, 420, SIZE), None)
    for number in range(5):
        picture = grain[100 * number :][:320].copy()
        picture[:, :40] = 0
        monitor.watch(Frame(Picture((picture,)), 2 * number, 0), belt_moves=True)
        assert monitor.doubt is None
