import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from pickline.camera.pixels import picture_of
from pickline.camera.recording import Playback
from pickline.camera.rtsp import checked_url
from pickline.config.camera import CameraConfig
from pickline.daemon.source import open_source
from pickline.errors import PicklineError
from pickline.geometry import Warp, scaling
from pickline.twin.broker import free_port
from tests.support.peers import eventually, rtsp_server


def source_of(path, **keys):
    return open_source(CameraConfig(source=str(path), **keys))


def all_frames(source):
    frames = []
    with pytest.raises(EOFError):
        while True:
            frames += filter(None, [source.read(1)])
    return frames


def write_video(path, times_ms, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25)
        stream.codec_context.width, stream.codec_context.height = 64, 48
        stream.codec_context.time_base = Fraction(1, 1000)
        for time_ms in times_ms:
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 99, np.uint8), format="bgr24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    "name", ["yuv420p", "yuvj420p", "yuvj422p", "yuv444p", "nv12", "yuyv422", "uyvy422", "rgb24", "yuv420p10le"]
)
@pytest.mark.parametrize("space", ["itu601", "itu709"])
def test_every_pixel_format_gives_the_same_colours_in_the_same_places(name, space):
    colours = np.random.default_rng(0).integers(30, 220, (3, 5, 3), np.uint8)
    image = cv2.resize(colours, (330, 180), interpolation=cv2.INTER_CUBIC)
    frame = av.VideoFrame.from_ndarray(image, format="bgr24").reformat(format=name, dst_colorspace=space)
    small = Warp((330, 180), scaling(1 / 3, 1 / 3), (110, 60)).colour(picture_of(frame))
    assert cv2.absdiff(small, cv2.resize(image, (110, 60), interpolation=cv2.INTER_AREA)).mean() < 1.5


def test_a_frame_is_not_copied_on_its_way_to_the_line():
    frame = av.VideoFrame(1920, 1080, "yuv420p")
    assert [plane.ctypes.data for plane in picture_of(frame).planes] == [plane.buffer_ptr for plane in frame.planes]


def test_a_video_keeps_its_own_uneven_timestamps(tmp_path):
    video = write_video(tmp_path / "shift 10:30 é.mkv", [500, 540, 600, 610, 900])
    assert [frame.time_s for frame in all_frames(source_of(video))] == pytest.approx([0, 0.04, 0.1, 0.11, 0.4])


def test_a_raw_stream_without_timestamps_runs_at_its_frame_rate(tmp_path):
    frames = all_frames(source_of(write_video(tmp_path / "raw.h264", range(0, 200, 40))))
    assert len(frames) == 5
    assert min(np.diff([frame.time_s for frame in frames])) > 0


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for number in (1, 2, 10, 9, 100):
        cv2.imwrite(str(tmp_path / f"Frame{number}.PNG"), np.full((8, 8), number, np.uint8))
    (tmp_path / "._Frame1.PNG").write_bytes(b"junk")
    frames = all_frames(source_of(tmp_path, fps=10))
    assert [(f.picture.planes[0][0, 0, 0], f.time_s) for f in frames] == [
        (1, 0),
        (2, 0.1),
        (9, 0.2),
        (10, 0.3),
        (100, 0.4),
    ]


GREY = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


def test_grey_16_bit_and_transparent_frames_give_the_clean_pictures(tmp_path):
    deep = COLOUR.astype(np.uint16) * 257
    saved = [GREY, deep[..., 0], deep, np.dstack([COLOUR, GREY | 255]), np.dstack([COLOUR, GREY & 0])]
    for number, image in enumerate(saved, 8):
        cv2.imwrite(str(tmp_path / f"frame {number}.png"), image)
    clean = [np.dstack([GREY] * 3)] * 2 + [COLOUR] * 3
    assert np.array_equal([frame.picture.planes[0] for frame in all_frames(source_of(tmp_path))], clean)


@pytest.mark.parametrize(
    ("name", "clean"), [("gray", GREY), ("gray16le", GREY), ("gbrp16le", COLOUR), ("bgra", COLOUR)]
)
def test_a_grey_16_bit_or_transparent_video_gives_the_clean_picture(tmp_path, name, clean):
    clean = np.broadcast_to(np.atleast_3d(clean), COLOUR.shape).copy()
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 64, 48, name
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(clean, format="bgr24")), *stream.encode(None)])
    (frame,) = all_frames(source_of(tmp_path / "a.mkv"))
    assert cv2.norm(Warp((64, 48), np.eye(3), (64, 48)).colour(frame.picture), clean, cv2.NORM_INF) <= 2


def test_frames_of_another_size_are_refused(tmp_path):
    for side in (8, 9):
        cv2.imwrite(str(tmp_path / f"{side}.png"), np.zeros((side, side), np.uint8))
    with pytest.raises(PicklineError, match="is 9x9, but the first is 8x8"):
        all_frames(source_of(tmp_path))


def test_what_is_no_source_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("hello")
    for source, cause in [
        ("/dev/video99", "no such camera"),
        ("/dev/null", "The camera /dev/null failed"),
        (tmp_path, "holds no pictures"),
        (tmp_path / "notes.mp4", "cannot read the video"),
        (f"rtsp://admin:hunter2#@127.0.0.1:{free_port()}/s", "Write # as %23"),
        (f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/s", "Connection refused"),
    ]:
        with pytest.raises(PicklineError, match=cause) as error:
            source_of(source)
        assert "hunter2" not in str(error.value)


def test_playback_gives_no_frame_early_and_skips_those_that_are_past(tmp_path):
    source = Playback(source_of(write_video(tmp_path / "a.mkv", range(0, 1000, 40))))
    first = source.read(1)
    time.sleep(0.5)
    frames = all_frames(source)
    assert frames[0].time_s - first.time_s >= 0.45
    assert all(frame.decoded_s >= frame.time_s for frame in frames)


@pytest.mark.parametrize("password", ["hunter#2", "hunter/2", "hunter?2", "12#hunter", "hun@ter#2"])
def test_a_password_that_breaks_the_url_is_named_and_not_shown(password):
    with pytest.raises(PicklineError, match="Write # as %23") as error:
        checked_url(f"rtsp://admin:{password}@127.0.0.1:554/s")
    assert "hunter" not in str(error.value)


@pytest.mark.parametrize("url", ["rtsp://[::1]:554/a@b?c=d@e", "rtsp://admin:a%23b@camera/s", "rtsps://camera"])
def test_a_sound_url_stays_as_it_is(url):
    assert checked_url(url) == url


def test_an_rtsp_camera_builds_up_no_lag_and_reconnects(closed):
    server = closed(rtsp_server())
    camera = closed(source_of(f"rtsp://127.0.0.1:{server.port}/belt"))
    assert camera.size == (320, 240)
    before = eventually(lambda: camera.read(1))
    time.sleep(2)
    assert eventually(lambda: camera.read(1)).time_s - before.time_s > 1, "the newest frame, not the next"
    server.close()
    assert "127.0.0.1" in eventually(lambda: camera.problem)
    restarted_s = time.monotonic()
    server.start()
    assert eventually(lambda: (frame := camera.read(1)) and frame.time_s > restarted_s)
    assert eventually(lambda: camera.problem is None)
