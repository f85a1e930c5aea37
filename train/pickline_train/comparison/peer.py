"""The peer: Ultralytics `track` with ByteTrack, in its fastest export, on a line's video."""

import hashlib
import itertools
import logging
import math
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

from pickline.arrays import Floats, Image, Size
from pickline.bench.machine import CpuMeter, spread_ms
from pickline.config.schema import Config
from pickline.files import cache_folder
from pickline.geometry import bounds, corners, padded, shifting, warp
from pickline.vision.input_size import window_size
from pickline.vision.line_models import detector_of

FORMS: dict[str, dict[str, Any]] = {
    "openvino-int8": {"format": "openvino", "quantize": 8},
    "openvino-fp32": {"format": "openvino"},
    "onnx-int8": {"format": "onnx", "quantize": 8},
    "onnx-fp32": {"format": "onnx"},
    "engine-fp16": {"format": "engine", "quantize": 16},
}
FAMILIES = {"openvino": "openvino", "onnxruntime": "onnx", "cuda": "onnx", "tensorrt": "engine"}
TRIAL_FRAMES = 90
CALIBRATION_FRAMES = 16


def run_peer(config: Config, weights: Path | None, runtime: str) -> dict[str, Any]:
    """On pickline's window and runtime. With no weights it finds nothing, and so has no tracking to do."""
    key = hashlib.sha256(ultralytics.__version__.encode() + (weights.read_bytes() if weights else b"")).hexdigest()[:16]
    folder = cache_folder() / "peer" / key
    peer = Peer(config, weights or _untrained(folder), folder, "window", window_imgsz(config))
    result = peer.fastest([FAMILIES[runtime]], _calibration(peer, folder, detector_of(config).card.materials))
    return {"network": weights.name if weights else "YOLO26n, untrained"} | {
        name: value for name, value in result.items() if name not in ("seen", "names")
    }


class Peer:
    """Ultralytics' detector and tracker on a line's video: its exports, and its time and tracks with each."""

    def __init__(self, config: Config, weights: Path, folder: Path, mode: str, imgsz: tuple[int, int]) -> None:
        """`mode` is whole or window, and `imgsz` is the height and the width. Exports are kept in `folder`."""
        self._config = config
        self._weights = weights
        self._folder = folder
        self._imgsz = imgsz
        self.to_view: Floats = np.eye(3)
        """From a frame's pixels to those of the picture that the peer is given."""
        self._view_size: Size | None = None
        if mode == "window":
            self.to_view, self._view_size = _view_of(config.belt.corners_px)

    def fastest(self, families: Sequence[str], calibration: Path, only: Sequence[str] = ()) -> dict[str, Any]:
        models = self.exports(families, calibration, only=only)
        logging.getLogger("ultralytics").setLevel(logging.ERROR)
        trials = {
            name: self._follow(model, TRIAL_FRAMES)["frame_to_tracks"]["median_ms"] for name, model in models.items()
        }
        best = min(trials, key=trials.__getitem__)
        return self._follow(models[best]) | {"export": best, "trials_ms": trials}

    def exports(
        self, families: Sequence[str], calibration: Path, nms_free: bool = True, only: Sequence[str] = ()
    ) -> dict[str, Path]:
        """Made on first use, and kept. `nms_free` adds those with YOLO26's other head."""
        forms = {name: form for name, form in FORMS.items() if form["format"] in families}
        forms |= {f"{name}-nmsfree": form | {"nms": False} for name, form in forms.items() if nms_free}
        return {
            name: self._exported(name, form, calibration) for name, form in forms.items() if name in (only or forms)
        }

    def frames(self, meter: CpuMeter) -> Iterator[tuple[float, Image]]:
        """The conversion to BGR, and the straightening of a slanted window, count as decoding, in the peer's favour."""
        with av.open(self._config.camera.source) as container:
            container.streams.video[0].codec_context.thread_count = 1
            decoder = container.decode(video=0)
            while True:
                with meter.decoding():
                    frame = next(decoder, None)
                    if frame is None:
                        return
                    image = self._view(frame.to_ndarray(format="bgr24", threads=1))
                assert frame.time is not None
                yield frame.time, image

    def _view(self, image: Image) -> Image:
        if self._view_size is None:
            return image
        if not np.array_equal(self.to_view[:, :2], np.eye(3, 2)):
            return warp(image, self.to_view, self._view_size)
        x, y = (-self.to_view[:2, 2]).astype(int)
        return image[y : y + self._view_size[1], x : x + self._view_size[0]]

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
        meter = CpuMeter()
        times = []
        seen = []
        for time_s, image in itertools.islice(self.frames(meter), limit):
            started_s = time.perf_counter()
            boxes = peer.track(image, **options)[0].boxes
            times.append(time.perf_counter() - started_s)
            seen.append((time_s, boxes.data.cpu().numpy() if boxes.is_track else []))
        cpu_s = round(meter.working_s(), 2)
        return {"frame_to_tracks": spread_ms(times), "cpu_s": cpu_s, "seen": seen, "names": peer.names}


def window_imgsz(config: Config) -> tuple[int, int]:
    """pickline's input size. pickline has the belt run along x, and the peer takes the window as it lies."""
    size = padded(window_size(config.belt, detector_of(config).card))
    return size if _runs_down(config.belt.corners_px) else (size[1], size[0])


def _runs_down(window: Sequence[tuple[float, float]]) -> bool:
    (x0, y0), *_, (x1, y1) = window
    return abs(y1 - y0) > abs(x1 - x0)


def _view_of(window: Sequence[tuple[float, float]]) -> tuple[Floats, Size]:
    """The box around the window, or, where that is much larger, the window set upright."""
    outline = np.array(window, np.float32)
    x0, y0, x1, y1 = bounds(outline).round().astype(int).tolist()
    if cv2.contourArea(outline) > 0.9 * (x1 - x0) * (y1 - y0):
        return shifting(-x0, -y0), (x1 - x0, y1 - y0)
    size = round(math.dist(window[0], window[1])), round(math.dist(window[0], window[3]))
    upright = corners(0, 0, *size).astype(np.float32)
    if not _runs_down(window):
        size = size[1], size[0]
        upright = upright[:, ::-1].copy()
    return cv2.getPerspectiveTransform(outline, upright), size


def _untrained(folder: Path) -> Path:
    path = folder / "yolo26n-untrained.pt"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        peer = ultralytics.YOLO("yolo26n.yaml")
        peer.model = ultralytics.nn.tasks.DetectionModel("yolo26n.yaml", nc=3, verbose=False)
        peer.save(path)
    return path


def _calibration(peer: Peer, folder: Path, materials: Sequence[str]) -> Path:
    quiet_fonts()
    images = folder / "images"
    images.mkdir(parents=True, exist_ok=True)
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
