"""The peer: Ultralytics `track` with ByteTrack and YOLO26n, in its fastest export, on a clip of the twin.

    python benchmarks/peer.py CLIP.toml PEER_FOLDER whole|window [EXPORT...]

Its last line is one JSON object. `line.py` runs this beside pickline.
"""

import contextlib
import json
import statistics
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Floats
from pickline.config.schema import Config
from pickline.daemon.config_file import load_config
from pickline.daemon.start import window_of
from pickline.geometry import project
from pickline.twin.clip import truth_file
from pickline.twin.score import Report, score
from pickline.twin.truth import Truth
from pickline_train.comparison.peer import Peer, window_imgsz

WHOLE_IMGSZ = 384, 640
"""Height and width: Ultralytics' default for a 16:9 frame."""


def crossings(config: Config, to_view: Floats, seen: list[Any], names: dict[int, str]) -> list[Report]:
    """A track's material is the one that it was given most often."""
    to_mm, middle = window_of(config.belt, (8192, 8192)).to_mm @ np.linalg.inv(to_view), config.belt.length_mm / 2
    paths: dict[int, list[tuple[float, float, float, str]]] = {}
    for time_s, rows in seen:
        for row in rows:
            x_mm, y_mm = project(to_mm, (row[None, :2] + row[None, 2:4]) / 2)[0].tolist()
            if 0 < y_mm < config.belt.width_mm:
                taken_s = time_s - config.camera.latency_ms / 1000
                paths.setdefault(int(row[4]), []).append((taken_s, x_mm, y_mm, names[int(row[6])]))
    return [
        Report(statistics.mode(point[3] for point in path), *after[0][:3])
        for path in paths.values()
        if path[0][1] < middle and (after := [point for point in path if point[1] >= middle])
    ]


def main(clip: Path, folder: Path, mode: str, exports: list[str]) -> dict[str, Any]:
    config = load_config(clip)
    peer = Peer(
        config, folder / "train/weights/best.pt", folder, mode, WHOLE_IMGSZ if mode == "whole" else window_imgsz(config)
    )
    result = peer.fastest(["openvino", "onnx"], folder / "data.yaml", exports)
    truth = Truth.model_validate_json(truth_file(Path(config.camera.source)).read_bytes())
    reports = crossings(config, peer.to_view, result.pop("seen"), result.pop("names"))
    return result | {"score": asdict(score(truth, reports))}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        measured = main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3], sys.argv[4:])
    print(json.dumps(measured))
