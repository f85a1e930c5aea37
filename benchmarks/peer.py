"""The peer: Ultralytics `track` with ByteTrack and YOLO26n, in its fastest export, on a clip of the twin.

    python benchmarks/peer.py CLIP.toml PEER_FOLDER whole|window

Prints one JSON object. `line.py` runs this beside pickline.
"""

import contextlib
import itertools
import json
import logging
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import av
import numpy as np

import pickline_train  # noqa: F401 - keeps Ultralytics off the network
from pickline.arrays import Image
from pickline.bench.machine import CpuMeter, spread_ms
from pickline.daemon.config import Config
from pickline.daemon.config_file import load_config
from pickline.daemon.start import window_of
from pickline.twin.clip import truth_file
from pickline.twin.score import Report, score
from pickline.twin.truth import Truth
from pickline.vision.geometry import bounds, project

SIZES = {"whole": (384, 640), "window": (384, 320)}
"""Height and width: Ultralytics' default for a 16:9 frame, and pickline's own input."""
EXPORTS = {
    f"{name}{'-nmsfree' if free else ''}": options | ({"nms": False} if free else {})
    for free in (False, True)
    for name, options in {
        "openvino-int8": {"format": "openvino", "quantize": 8},
        "openvino-fp32": {"format": "openvino"},
        "onnx-int8": {"format": "onnx", "quantize": 8},
        "onnx-fp32": {"format": "onnx"},
    }.items()
}
TRIAL_FRAMES = 90


def exported(folder: Path, mode: str, name: str) -> Path:
    """Made on first use, and kept."""
    from ultralytics import YOLO

    place, options = folder / "exports" / f"{mode}-{name}", EXPORTS[name]
    if not (place / "done").exists():
        place.mkdir(parents=True, exist_ok=True)
        weights = shutil.copy(folder / "train/weights/best.pt", place)
        calibration = {"data": str(folder / "data.yaml")} if "quantize" in options else {}
        made = YOLO(weights).export(imgsz=SIZES[mode], **options, **calibration)
        (place / "done").write_text(Path(made).name)
    return place / (place / "done").read_text()


def frames(config: Config, mode: str, meter: CpuMeter) -> Iterator[tuple[float, Image]]:
    """The conversion to BGR counts as decoding, in the peer's favour."""
    x0, y0, x1, y1 = bounds(np.array(config.belt.corners_px)).round().astype(int)
    with av.open(config.camera.source) as container:
        container.streams.video[0].thread_count = 1
        decoder = container.decode(video=0)
        while True:
            with meter.decoding():
                if (frame := next(decoder, None)) is None:
                    return
                image = frame.to_ndarray(format="bgr24", threads=1)
            yield frame.time, image if mode == "whole" else image[y0:y1, x0:x1]


def follow(model: Path, config: Config, mode: str, limit: int | None = None) -> dict[str, Any]:
    """Tracks through the clip, and counts each track as it crosses the middle of the window."""
    from ultralytics import YOLO

    peer = YOLO(model, task="detect")
    options = {"imgsz": SIZES[mode], "tracker": "bytetrack.yaml", "persist": True, "verbose": False}
    for _, image in itertools.islice(frames(config, mode, CpuMeter()), 3):
        peer.track(np.zeros_like(image), **options)
    meter, times, seen = CpuMeter(), [], []
    for time_s, image in itertools.islice(frames(config, mode, meter), limit):
        started_s = time.perf_counter()
        boxes = peer.track(image, **options)[0].boxes
        times.append(time.perf_counter() - started_s)
        seen.append((time_s, boxes.data.numpy() if boxes.is_track else []))
    cpu_s = meter.working_s()
    return {"frame_to_tracks": spread_ms(times), "cpu_s": round(cpu_s, 2), "seen": seen, "names": peer.names}


def crossings(config: Config, mode: str, seen: list[Any], names: dict[int, str]) -> list[Report]:
    """A track's material is the one that it was given most often."""
    to_mm, middle = window_of(config.belt, (8192, 8192)).to_mm, config.belt.length_mm / 2
    origin = np.min(config.belt.corners_px, axis=0) if mode == "window" else 0
    paths: dict[int, list[tuple[float, float, float, str]]] = {}
    for time_s, rows in seen:
        for row in rows:
            x_mm, y_mm = project(to_mm, (row[None, :2] + row[None, 2:4]) / 2 + origin)[0].tolist()
            if 0 < y_mm < config.belt.width_mm:
                taken_s = time_s - config.camera.latency_ms / 1000
                paths.setdefault(int(row[4]), []).append((taken_s, x_mm, y_mm, names[int(row[6])]))
    return [
        Report(statistics.mode(point[3] for point in path), *after[0][:3])
        for path in paths.values()
        if path[0][1] < middle and (after := [point for point in path if point[1] >= middle])
    ]


def main(clip: Path, folder: Path, mode: str) -> dict[str, Any]:
    config = load_config(clip)
    models = {name: exported(folder, mode, name) for name in EXPORTS}
    logging.getLogger("ultralytics").setLevel(logging.ERROR)
    trials = {name: follow(model, config, mode, TRIAL_FRAMES)["frame_to_tracks"] for name, model in models.items()}
    fastest = min(trials, key=lambda name: trials[name]["median_ms"])
    result = follow(models[fastest], config, mode)
    truth = Truth.model_validate_json(truth_file(Path(config.camera.source)).read_bytes())
    reports = crossings(config, mode, result.pop("seen"), result.pop("names"))
    return result | {
        "export": fastest,
        "trials_ms": {name: trial["median_ms"] for name, trial in trials.items()},
        "score": asdict(score(truth, reports)),
    }


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        measured = main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3])
    print(json.dumps(measured))
