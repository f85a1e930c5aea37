"""Interlaced video, and decoding only what is used."""

import av
import cv2
import numpy as np
import pytest

from pickline.camera.frame import Frame, Picture
from pickline.camera.interlacing import is_combed
from pickline.camera.recording import Recording, frames_of
from pickline.camera.scaling import resized
from pickline.camera.video import frames_in
from pickline.config.camera import CameraConfig
from pickline.daemon.source import open_source
from pickline.geometry import Warp

SIZE = 320, 240
FPS = 25
SPEED_PX_S = 300


def view(time_s, downwards=False):
    """A bright piece that crosses a dark belt."""
    picture = np.full((SIZE[1], SIZE[0], 3), 40, np.uint8)
    along = round(40 + SPEED_PX_S * time_s)
    return cv2.circle(picture, (160, along) if downwards else (along, 120), 30, (200, 200, 200), -1)


def woven(time_s, downwards):
    picture = view(time_s + 0.5 / FPS, downwards)
    picture[::2] = view(time_s, downwards)[::2]
    return picture


def write(path, pictures, codec="libx264", pixels="yuv420p", **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.pix_fmt = pixels
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def opened(path):
    return open_source(CameraConfig(source=str(path)))


def error_px(frame, downwards=False):
    """Of the piece's centre, along the belt."""
    grey = Warp(SIZE, np.eye(3), SIZE).grey(frame.picture).astype(np.float32)
    moments = cv2.moments(np.maximum(grey - 70, 0))
    return abs(moments["m01" if downwards else "m10"] / moments["m00"] - 40 - SPEED_PX_S * frame.time_s)


@pytest.mark.parametrize("downwards", [False, True])
@pytest.mark.parametrize("flags", [{"x264-params": "tff=1"}, {}])
def test_interlaced_video_shows_a_piece_where_it_was_flagged_or_not(tmp_path, downwards, flags):
    """Both fields together would put it 3 px further on."""
    video = write(tmp_path / "a.mkv", (woven(n / FPS, downwards) for n in range(12)), **flags)
    frames = list(frames_of(opened(video)))
    assert {frame.picture.size for frame in frames} == {SIZE}
    assert max(error_px(frame, downwards) for frame in frames) < 0.8


def test_a_stream_that_was_seen_to_be_interlaced_stays_so_when_the_belt_stops():
    pictures = [woven(n / FPS, False) for n in range(5)] + [view(0)] * 20
    source = Recording("a", (Frame(Picture((picture,)), n / FPS, 0) for n, picture in enumerate(pictures)))
    assert {len(frame.picture.planes[0]) for frame in frames_of(source)} == {SIZE[1] // 2}


@pytest.mark.parametrize("noise", [0, 4, 30])
def test_noise_and_edges_are_no_combing(noise):
    grain = np.random.default_rng(0).normal(0, noise, (SIZE[1], SIZE[0], 3))
    assert not is_combed(np.clip(view(0.2) + grain, 0, 255).astype(np.uint8))


@pytest.mark.parametrize("name", ["real-belts/glossy.mp4", "real-belts/green.mp4", "real-belts/pulled.avi"])
def test_real_progressive_videos_keep_all_their_rows(real_data, name):
    source = opened(real_data / name)
    assert {len(frame.picture.planes[0]) for frame in frames_of(source, 3)} == {source.size[1]}


def test_only_the_jpegs_that_are_used_are_decoded_in_any_order_and_after_the_file_has_closed(tmp_path):
    pictures = [view(n / FPS) for n in range(10)]
    frames = list(frames_of(opened(write(tmp_path / "a.avi", pictures, "mjpeg", "yuvj422p"))))
    assert [frame.picture.decoded for frame in frames] == [True] + [False] * 9
    assert max(error_px(frames[number]) for number in (7, 3)) < 0.2
    assert [number for number, frame in enumerate(frames) if frame.picture.decoded] == [0, 3, 7]


def test_a_video_whose_tags_are_not_in_utf_8_is_read(tmp_path):
    path = write(tmp_path / "belt.avi", [view(0), view(0.1)], "mpeg4")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Süd ".encode("latin-1")))
    assert len(list(frames_of(opened(path)))) == frames_in(path) == 2


def write_jpegs(path, jpegs):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mjpeg", FPS)
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.pix_fmt = "yuvj420p"
        for number, jpeg in enumerate(jpegs):
            packet = av.Packet(jpeg)
            packet.stream = stream
            packet.pts = number
            packet.dts = number
            container.mux(packet)
    return path


def test_a_repeated_jpeg_is_the_same_picture_a_cut_one_is_left_out_and_an_unreadable_one_is_black(tmp_path):
    first, second, third = (cv2.imencode(".jpg", view(n / FPS))[1].tobytes() for n in range(3))
    bad_table = third.replace(b"\xff\xdb\0\x43\0", b"\xff\xdb\0\x43\xff")
    frames = list(frames_of(opened(write_jpegs(tmp_path / "a.avi", [first, second, second, third[:-99], bad_table]))))
    assert [round(frame.time_s * FPS) for frame in frames] == [0, 1, 2, 4]
    assert frames[1].picture is frames[2].picture
    assert not resized(frames[3].picture, SIZE).any()


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize(("frames_apart", "most_decoded"), [(1, 24), (2, 16), (4, 16)])
def test_h264_frames_that_nothing_refers_to_are_skipped_within_the_gap_allowed(
    tmp_path, name, frames_apart, most_decoded
):
    video = write(tmp_path / name, (view(n / 60) for n in range(24)), **{"x264-params": "bframes=3:b-adapt=0"})
    every = {round(frame.time_s * FPS): frame.picture.planes[0] for frame in frames_of(opened(video))}
    source = open_source(CameraConfig(source=str(video)), decoder_threads=1)
    source.allow_gaps((frames_apart + 0.1) / FPS)
    some = {round(frame.time_s * FPS): frame.picture.planes[0] for frame in frames_of(source)}
    assert len(some) <= most_decoded
    assert np.diff(list(some)).max() <= frames_apart
    assert all(np.array_equal(plane, every[number]) for number, plane in some.items())
