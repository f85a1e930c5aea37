"""`pickline run --video`."""

import json
import threading

import cv2
import numpy as np
import pytest

from pickline.annotation.worker import Worker
from pickline.camera.scaling import resized
from pickline.camera.video import video_frames
from pickline.twin.camera import Optics
from pickline.twin.clip import truth_file
from pickline.twin.truth import Truth
from tests.cli.test_run import config_for, with_picker
from tests.support.peers import Client, pickline


def images_of(video):
    return [resized(frame.picture, frame.picture.size) for frame in video_frames(video, 1)]


def true_outlines(clip, number):
    """In the pixels of this frame, of the pieces that are wholly in it. The belt runs down, and y to the right."""
    truth = Truth.model_validate_json(truth_file(clip).read_text())
    travel_mm = truth.drive.travel_at(number / 30 - 0.04)
    for piece in truth.pieces:
        x_mm, y_mm = (np.array(piece.outline_mm) + np.array([travel_mm - piece.belt_mm, piece.y_mm])).T
        parallax = Optics().height_mm / (Optics().height_mm - piece.height_mm)
        outline = (512, 320) + np.column_stack([y_mm - 256, x_mm - 320]) * parallax
        if outline[:, 1].min() > 10 and outline[:, 1].max() < 630:
            yield outline.astype(int)


def test_every_piece_is_outlined_in_every_frame_though_no_recipe_wants_it(clip, tmp_path):
    result = pickline("run", config_for(clip, tmp_path), "--video", tmp_path / "out.mp4", "--json")
    status = json.loads(result.stdout)
    assert status["states"] == {"not_wanted": status["pieces"]}
    shares = []
    for number, (plain, drawn) in enumerate(zip(images_of(clip), images_of(tmp_path / "out.mp4"), strict=True)):
        ink = cv2.absdiff(plain, drawn).max(axis=2) > 70
        distance = cv2.distanceTransform((~ink).astype(np.uint8), cv2.DIST_L2, 3)
        shares += [np.mean(distance[outline[:, 1], outline[:, 0]] < 7) for outline in true_outlines(clip, number)]
    assert len(shares) > 100
    assert min(shares) > 0.6
    assert np.mean(shares) > 0.9


def test_a_live_line_picks_and_writes_its_video_and_leaves_no_other_file(clip, tmp_path, broker, closed):
    robot, video = closed(Client(broker.port)), tmp_path / "videos/out.mp4"
    result = pickline("run", with_picker(clip, tmp_path, broker), "--arm", "--video", video)
    assert result.returncode == 0, result.stderr
    assert len(robot.objects("twin/picker/arm1/pick")) >= 2
    assert list(video.parent.iterdir()) == [video]
    # The counts make the top row's labels longer as the pieces go by.
    first, *_, last = (np.sum(image[2].max(axis=1) > 200) for image in images_of(video))
    assert last > first + 80


@pytest.mark.parametrize(
    ("name", "cause"),
    [("belt.mp4", "uses already"), ("out.avi", "ends in .mp4"), ("belt.mp4/out.mp4", "cannot write there")],
)
def test_a_wrong_file_is_refused_before_the_run(clip, name, cause):
    before = clip.read_bytes()
    result = pickline("run", clip.with_suffix(".toml"), "--video", clip.parent / name)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert clip.read_bytes() == before


def test_a_live_line_never_waits_for_a_worker_that_is_stuck():
    worker, unstuck, done = Worker("test", most_queued=3, patient=False), threading.Event(), []
    worker.submit(unstuck.wait)
    for _ in range(10):
        worker.submit(lambda: done.append(1))
    assert not done
    unstuck.set()
    worker.close()
    assert len(done) == 10 - worker.dropped <= 3
