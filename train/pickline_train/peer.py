"""The peer: Ultralytics `track` with ByteTrack, in its fastest export, on a line's video."""

import hashlib
import itertools
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import ultralytics
import yaml

from pickline.arrays import Image
from pickline.bench.machine import CpuMeter, spread_ms
from pickline.daemon.config import Config
from pickline.daemon.eyes import unprepared
from pickline.files import cache_folder
from pickline.vision.geometry import bounds, padded

FORMS: dict[str, dict[str, Any]] = {
    "openvino-int8": {"format": "openvino", "quantize": 8},
    "openvino-fp32": {"format": "openvino"},
    "onnx-int8": {"format": "onnx", "quantize": 8},
    "onnx-fp32": {"format": "onnx"},
    "engine-fp16": {"format": "engine", "quantize": 16},
}
FAMILIES = {"openvino": "openvino", "onnxruntime": "onnx", "cuda": "onnx", "tensorrt": "engine"}
TRIAL_FRAMES, CALIBRATION_FRAMES = 90, 16


def run_peer(config: Config, weights: Path | None, runtime: str) -> dict[str, Any]:
    """On pickline's window and runtime. With no weights it finds nothing, and so has no tracking to do."""
    (runner, size), *_ = unprepared(config)[1]
    key = hashlib.sha256(ultralytics.__version__.encode() + (weights.read_bytes() if weights else b"")).hexdigest()[:16]
    folder = cache_folder() / "peer" / key
    peer = Peer(config, weights or _untrained(folder), folder, "window", _imgsz(config, padded(size)))
    result = peer.fastest([FAMILIES[runtime]], _calibration(peer, folder, runner.card.materials))
    return {"network": weights.name if weights else "YOLO26n, untrained"} | {
        name: value for name, value in result.items() if name not in ("seen", "names")
    }


class Peer:
    def __init__(self, config: Config, weights: Path, folder: Path, mode: str, imgsz: tuple[int, int]) -> None:
        """`mode` is whole or window, and `imgsz` is the height and the width. Exports are kept in `folder`."""
        self._config, self._weights, self._folder, self._mode, self._imgsz = config, weights, folder, mode, imgsz

    def fastest(self, families: Sequence[str], calibration: Path) -> dict[str, Any]:
        models = self.exports(families, calibration)
        logging.getLogger("ultralytics").setLevel(logging.ERROR)
        trials = {
            name: self._follow(model, TRIAL_FRAMES)["frame_to_tracks"]["median_ms"] for name, model in models.items()
        }
        best = min(trials, key=trials.__getitem__)
        return self._follow(models[best]) | {"export": best, "trials_ms": trials}

    def exports(self, families: Sequence[str], calibration: Path, nms_free: bool = True) -> dict[str, Path]:
        """Made on first use, and kept. `nms_free` adds those with YOLO26's other head."""
        forms = {name: form for name, form in FORMS.items() if form["format"] in families}
        forms |= {f"{name}-nmsfree": form | {"nms": False} for name, form in forms.items() if nms_free}
        return {name: self._exported(name, form, calibration) for name, form in forms.items()}

    def frames(self, meter: CpuMeter) -> Iterator[tuple[float, Image]]:
        """The conversion to BGR counts as decoding, in the peer's favour."""
        x0, y0, x1, y1 = bounds(np.array(self._config.belt.corners_px)).round().astype(int)
        with av.open(self._config.camera.source) as container:
            container.streams.video[0].thread_count = 1
            decoder = container.decode(video=0)
            while True:
                with meter.decoding():
                    if (frame := next(decoder, None)) is None:
                        return
                    image = frame.to_ndarray(format="bgr24", threads=1)
                yield frame.time, image if self._mode == "whole" else image[y0:y1, x0:x1]

    def _exported(self, name: str, options: dict[str, Any], calibration: Path) -> Path:
        place = self._folder / "exports" / "{}x{}-{}".format(*self._imgsz, name)
        if not (place / "done").exists():
            place.mkdir(parents=True, exist_ok=True)
            data = {"data": str(calibration)} if options.get("quantize") == 8 else {}
            made = ultralytics.YOLO(shutil.copy(self._weights, place)).export(imgsz=self._imgsz, **options, **data)
            (place / "done").write_text(Path(made).name)
        return place / (place / "done").read_text()

    def _follow(self, model: Path, limit: int | None = None) -> dict[str, Any]:
        peer = ultralytics.YOLO(model, task="detect")
        options = {"imgsz": self._imgsz, "tracker": "bytetrack.yaml", "persist": True, "verbose": False}
        for _, image in itertools.islice(self.frames(CpuMeter()), 3):
            peer.track(np.zeros_like(image), **options)
        meter, times, seen = CpuMeter(), [], []
        for time_s, image in itertools.islice(self.frames(meter), limit):
            started_s = time.perf_counter()
            boxes = peer.track(image, **options)[0].boxes
            times.append(time.perf_counter() - started_s)
            seen.append((time_s, boxes.data.cpu().numpy() if boxes.is_track else []))
        cpu_s = round(meter.working_s(), 2)
        return {"frame_to_tracks": spread_ms(times), "cpu_s": cpu_s, "seen": seen, "names": peer.names}


def _imgsz(config: Config, size: tuple[int, int]) -> tuple[int, int]:
    """pickline turns the window so that the belt runs along x, and the peer takes it as it lies."""
    (x0, y0), *_, (x1, y1) = config.belt.corners_px
    return size if abs(y1 - y0) > abs(x1 - x0) else (size[1], size[0])


def _untrained(folder: Path) -> Path:
    if not (path := folder / "yolo26n-untrained.pt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        peer = ultralytics.YOLO("yolo26n.yaml")
        peer.model = ultralytics.nn.tasks.DetectionModel("yolo26n.yaml", nc=3, verbose=False)
        peer.save(path)
    return path


def _calibration(peer: Peer, folder: Path, materials: Sequence[str]) -> Path:
    quiet_fonts()
    (images := folder / "images").mkdir(parents=True, exist_ok=True)
    for number, (_, image) in enumerate(itertools.islice(peer.frames(CpuMeter()), 0, 5 * CALIBRATION_FRAMES, 5)):
        cv2.imwrite(str(images / f"{number}.png"), image)
    spec = {"path": str(folder), "train": "images", "val": "images", "names": list(materials)}
    (folder / "data.yaml").write_text(yaml.safe_dump(spec))
    return folder / "data.yaml"


def quiet_fonts() -> None:
    """Ultralytics downloads a font when it reads a dataset, unless one of this name is there."""
    import matplotlib

    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")
