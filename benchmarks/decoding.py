"""A line's CPU time, with its decoding, over that of decoding every frame: for MJPEG, and for H.264 with and without
frames that nothing refers to.

    python benchmarks/decoding.py runs/decoding [--seconds 10]

The first run draws a 1080p clip of the twin at 30 fps, and encodes it in all three ways.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import av

from pickline.bench.bench import bench
from pickline.cli.common import print_rows
from pickline.config.schema import Config
from pickline.twin.camera import Optics
from pickline.twin.scenario import Scenario, ScenarioSettings

SIZE = (1920, 1080)
FPS = 30
REPEATS = 3
STREAMS = {
    "mjpeg.avi": ("mjpeg", "yuvj422p", {"b": "48M"}),
    "h264.mp4": ("libx264", "yuv420p", {"b": "8M", "preset": "veryfast", "bf": "0"}),
    "h264-b-frames.mp4": ("libx264", "yuv420p", {"b": "8M", "preset": "veryfast", "bf": "3"}),
}
"""Each file's codec, pixel format and options, at the bit rates to which cameras are commonly set."""


def write_clips(scenario: Scenario, folder: Path) -> None:
    with ExitStack() as stack:
        streams = []
        for name, (codec, pixel_format, options) in STREAMS.items():
            container = stack.enter_context(av.open(str(folder / name), "w"))
            stream = container.add_stream(codec, FPS, options)
            stream.codec_context.width, stream.codec_context.height = SIZE
            stream.codec_context.pix_fmt = pixel_format
            streams.append(stream)
        for _, picture in scenario.pictures():
            for stream in streams:
                stream.container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")))
        for stream in streams:
            stream.container.mux(stream.encode(None))


def decoding_every_frame_s(video: Path) -> float:
    started_s = time.process_time()
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass
    return time.process_time() - started_s


def row_for(scenario: Scenario, video: Path) -> list[str]:
    config = Config.model_validate(scenario.config(str(video), set_speed=True) | {"model": {"threads": 1}})
    ratios = []
    for _ in range(REPEATS):
        every_frame_s = decoding_every_frame_s(video)
        result = bench(config, 0)
        ratios.append((result["cpu_s"] + result["decoding_cpu_s"]) / every_frame_s)
    pieces = f"{result['pieces']} of {len(scenario.truth.pieces)}"
    return [video.name, f"{every_frame_s:.2f}", f"{statistics.median(ratios):.2f}", str(result["frames"]), pieces]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    scenario = Scenario.of(ScenarioSettings(seconds=arguments.seconds), Optics(size=SIZE, fps=FPS))
    folder = arguments.folder / f"{arguments.seconds:g}s"
    if not folder.exists():
        folder.mkdir(parents=True)
        write_clips(scenario, folder)
    rows = [row_for(scenario, folder / name) for name in STREAMS]
    print_rows([["stream", "decoding every frame, s", "the line, over that", "frames", "pieces"], *rows])


if __name__ == "__main__":
    main()
