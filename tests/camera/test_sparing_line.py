"""A line on streams of which it need not decode every frame."""

import av
import pytest

from pickline.camera import decoder
from pickline.camera.pixels import picture_of
from pickline.config.file import read_config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.twin.clip import truth_file
from pickline.twin.score import score
from pickline.twin.simulation import reports_in
from pickline.twin.truth import Truth

STREAMS = {
    "mjpeg": ("mjpeg", "yuvj420p", {"b": "20M"}),
    "b-frames": ("libx264", "yuv420p", {"preset": "ultrafast", "crf": "16", "x264-params": "bframes=1:b-adapt=0"}),
}


def transcode(clip, video, codec, pixel_format, options):
    """Returns the number of frames."""
    with av.open(str(clip)) as original, av.open(str(video), "w") as copy:
        frames = original.streams.video[0]
        stream = copy.add_stream(codec, frames.average_rate, options)
        stream.codec_context.width = frames.width
        stream.codec_context.height = frames.height
        stream.codec_context.pix_fmt = pixel_format
        for frame in original.decode(frames):
            frame.pict_type = av.video.frame.PictureType.NONE
            copy.mux(stream.encode(frame))
        copy.mux(stream.encode(None))
        return frames.frames


@pytest.mark.parametrize("kind", STREAMS)
def test_it_decodes_under_two_thirds_of_the_frames_and_places_every_piece(clip, tmp_path, monkeypatch, closed, kind):
    frames = transcode(clip, tmp_path / "belt.mp4", *STREAMS[kind])
    decoded = []
    monkeypatch.setattr(decoder, "picture_of", lambda frame: decoded.append(frame.pts) or picture_of(frame))
    config = read_config(clip.with_suffix(".toml"), str(tmp_path / "belt.mp4"))
    events = []
    with start(config, closed(open_source(config.camera, 1)), [events.append]) as daemon:
        daemon.run()
    result = score(Truth.model_validate_json(truth_file(clip).read_text()), reports_in(events))
    assert (result.found, result.doubled, result.ghosts) == (result.pieces, 0, 0)
    assert result.error_p95_mm < 3
    assert len(decoded) < frames * 2 / 3
