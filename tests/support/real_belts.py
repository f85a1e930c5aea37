"""The real belts, as filmed and as other cameras would have filmed them."""

import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import tomlkit

from pickline.camera.video import video_frames
from tests.support.commands import output_of

COUNTS = {"glossy": 2, "green": 3, "pulled": 7, "bolts": 1}
"""The pieces on each belt, model-labelled."""
WITHOUT_MINERALS = ("green", "pulled", "bolts")
MINERALS = ("brick", "concrete", "tile")
CLOCK = Fraction(1, 3000)


@dataclass(frozen=True)
class Variant:
    mirrored: bool = False
    every: int = 1
    """Of so many frames, one is kept."""
    crf: int | None = None
    window_moved_px: int = 0

    @property
    def changes_the_video(self) -> bool:
        return self.mirrored or self.every > 1 or self.crf is not None


VARIANTS = {
    "plain": Variant(),
    "mirrored": Variant(mirrored=True),
    "half rate": Variant(every=2),
    "CRF 30": Variant(crf=30),
    "window moved": Variant(window_moved_px=10),
}


def real_belt(data: Path, belt: str, variant: str, folder: Path) -> tuple[Path, Path]:
    """The video and the config of a belt's variant. They are made in `folder`, which processes may share."""
    original = data / "real-belts" / f"{belt}.toml"
    config = tomlkit.parse(original.read_text()).unwrap()
    video = source = (original.parent / config["camera"]["source"]).resolve()
    changes = VARIANTS[variant]
    stem = folder.resolve() / f"{belt}-{variant.lower().replace(' ', '-')}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    if changes.changes_the_video:
        video = stem.with_suffix(".mp4")
        if not video.exists():
            write_video(_pictures(source, changes), video, changes.crf)
    config["camera"]["source"] = str(video)
    size = next(video_frames(source, 1)).picture.size
    config["belt"]["corners_px"] = _corners(np.array(config["belt"]["corners_px"]), size, changes)
    file = stem.with_suffix(f".{os.getpid()}.toml")
    file.write_text(tomlkit.dumps(config))
    return video, file


def pieces_by_run(config: Path) -> list[dict]:
    """The `piece` events of `pickline run`."""
    with tempfile.TemporaryDirectory() as folder:
        events = Path(folder, "events.jsonl")
        output_of("run", config, "--events", events)
        return [event for event in map(json.loads, events.read_text().splitlines()) if event["event"] == "piece"]


def write_video(pictures: Iterator[tuple[float, np.ndarray]], video: Path, crf: int | None = None) -> None:
    """H.264 from capture times and BGR pictures. Without a `crf`, next to nothing is lost."""
    options = {"crf": str(crf), "preset": "veryfast"} if crf else {"crf": "14", "preset": "ultrafast"}
    unfinished = video.with_suffix(f".{os.getpid()}.mp4")
    with av.open(str(unfinished), "w") as container:
        stream = container.add_stream("libx264", options=options | {"threads": "1"})
        stream.codec_context.time_base = CLOCK
        for number, (time_s, picture) in enumerate(pictures):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts, frame.time_base = round(time_s / CLOCK), CLOCK
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    unfinished.rename(video)


def _pictures(source: Path, changes: Variant) -> Iterator[tuple[float, np.ndarray]]:
    with av.open(str(source)) as container:
        for number, frame in enumerate(container.decode(video=0)):
            if number % changes.every == 0:
                picture = frame.to_ndarray(format="bgr24")
                yield frame.time, cv2.flip(picture, 1) if changes.mirrored else picture


def _corners(corners: np.ndarray, size: tuple[int, int], changes: Variant) -> list[list[int]]:
    """A moved window goes right and down. A corner that would leave the picture stays on its edge."""
    if changes.mirrored:
        corners[:, 0] = size[0] - corners[:, 0]
    return np.minimum(corners + changes.window_moved_px, size).tolist()
