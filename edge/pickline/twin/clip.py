"""Saves a simulated line as a video, with the config that runs it and the truth to score it by."""

import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import tomlkit

from pickline.arrays import Image
from pickline.errors import PicklineError
from pickline.twin.scenario import Scenario

BITS_PER_PIXEL = 0.13
"""8 Mbit/s at 1080p and 30 fps, as plant cameras are commonly set."""


def truth_file(video: Path) -> Path:
    return video.with_suffix(".truth.json")


def save_clip(scenario: Scenario, pictures: Iterable[tuple[float, Image]], video: Path, config: dict[str, Any]) -> Path:
    """Writes VIDEO.toml and VIDEO.truth.json beside the H.264 video, and returns the first."""
    taken = [path for path in (video, video.with_suffix(".toml"), truth_file(video)) if path.exists()]
    if taken:
        raise PicklineError(f"{taken[0]} exists already. Delete it, or give another --video.")
    optics = scenario.camera.optics
    video.parent.mkdir(parents=True, exist_ok=True)
    try:
        with av.open(f"file:{video}", "w") as container:
            rate = Fraction(optics.fps).limit_denominator(1001)
            options = {"preset": "veryfast", "bf": "0"}
            if optics.artefacts.interlaced:
                options["x264-params"] = "tff=1"
            stream = container.add_stream("libx264", rate, options)
            stream.codec_context.width, stream.codec_context.height = optics.size
            stream.codec_context.bit_rate = round(BITS_PER_PIXEL * math.prod(optics.size) * optics.fps)
            for _, picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")))
            container.mux(stream.encode(None))
    except (av.FFmpegError, ValueError) as error:
        raise PicklineError(f"{video}: cannot write the video: {error}.\nGive a name that ends in .mp4.") from error
    video.with_suffix(".toml").write_text(tomlkit.dumps(config), "utf-8")
    truth_file(video).write_text(scenario.truth.model_dump_json(), "utf-8")
    return video.with_suffix(".toml")
