"""The real belt `glossy`, whose lens makes a piece seem half as fast at the picture's edge as in its middle."""

import itertools

import numpy as np
import pytest

from pickline.belt.deadline import Deadline
from pickline.belt.follower import BeltFollower
from pickline.camera.video import video_frames
from pickline.config.file import read_config
from pickline.config.schema import Config
from pickline.daemon.start import window_of
from pickline.timing import no_timer
from pickline.trial.finder import find_lens
from pickline.twin.truth import Drive
from pickline_bridge.link import Reading
from tests.support.hard_cameras import ENCODER

SIZE = 640, 480
DRIVE = Drive(points=((0, 0), (3.2, 0), (3.6, 63)))
"""As the stain on the belt shows it in the middle of the picture, model-labelled."""


@pytest.fixture(scope="module")
def frames(real_data):
    """The first piece's passage, at 10 fps."""
    return list(itertools.islice(video_frames(real_data / "real-belts/glossy.mp4", 1), 0, 560, 3))


def follower_for(real_data, lens=None, encoder=None):
    config = read_config(real_data / "real-belts/glossy.toml")
    config = Config.model_validate(config.model_dump() | {"encoder": encoder})
    return BeltFollower(config, window_of(config.belt, SIZE, lens), Deadline(), no_timer)


def test_the_picture_does_not_overrule_a_right_encoder(real_data, frames):
    follower = follower_for(real_data, encoder=ENCODER)
    for frame in frames:
        ticks_s = frame.time_s + np.array([0.02, 0.07] if frame.time_s else [-0.05, 0.02, 0.07])
        follower.encoder_buffer.take(Reading(at, round(2 * DRIVE.travel_at(at))) for at in ticks_s)
        follower.see(frame)
        assert follower.present(frame.time_s).doubt is None
    assert follower.position.losses == 0


def test_with_the_estimated_lens_the_speed_at_the_pictures_edge_is_the_belts(real_data, frames):
    def edge_over_belt(lens):
        """The stain shows the belt's speed before the brick comes. The brick's foot is the last thing to leave."""
        follower = follower_for(real_data, lens)
        speeds = {}
        for frame in frames:
            follower.see(frame)
            speeds[frame.time_s] = follower.position.speed_mm_s
        belt_mm_s = np.mean([speed for time_s, speed in speeds.items() if 4 < time_s < 6])
        return np.mean([speed for time_s, speed in speeds.items() if time_s > 16.5]) / belt_mm_s

    assert edge_over_belt(None) < 0.75
    assert edge_over_belt(find_lens(frames, SIZE).as_setting) == pytest.approx(1, abs=0.15)
