"""A detector of materials beside stock networks: speed, `valid`, piles and gloves.

    python benchmarks/models.py $PICKLINE_DATA runs/peer runs/yolov8n DETECTOR.onnx

The two folders are `train_peer.py`'s, for YOLO26n and YOLOv8n. Keep the machine otherwise idle.
"""

import contextlib
import functools
import shutil
import statistics
import sys
import tempfile
import timeit
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from peer import SIZES
from train_peer import write_windows

from pickline.arrays import Box
from pickline.cli.common import print_rows
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.masks import classes_of
from pickline.datasets.metrics.detection import best_threshold
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.metrics.mistakes import pairings
from pickline.datasets.synthetic.piles import compose_piles
from pickline.photos import read_photo
from pickline.vision.model import Model
from pickline.vision.runner import Runner, input_tensor
from pickline.vision.runtimes.selection import default_threads
from pickline_train.comparison.peer import Peer

STOCK_SCALE = 384 / 640
HEADINGS = (
    "",
    "threshold",
    "window mAP50",
    "mAP50-95",
    "piles: not found",
    "misnamed",
    "false findings",
    "real pile: right of 12",
    "on gloves",
)


def stock_model(folder: Path) -> Model:
    """In float, with a free input size."""
    from ultralytics import YOLO

    if not (folder / "free.onnx").exists():
        YOLO(shutil.copy(folder / "train/weights/best.pt", folder / "free.pt")).export(format="onnx", dynamic=True)
    return Model.load(folder / "free.onnx")


@functools.cache
def gloves_in(photo: Photo) -> np.ndarray:
    """The orange regions that carry no label and are larger than a fingertip. The gloves are not labelled."""
    image = read_photo(photo.path)
    orange = cv2.inRange(cv2.cvtColor(cv2.blur(image, (5, 5)), cv2.COLOR_BGR2HSV), (0, 110, 45), (16, 255, 255))
    orange[cv2.dilate(classes_of(photo, [label.material for label in photo.labels]), np.ones((15, 15))) > 0] = 0
    return cv2.morphologyEx(orange, cv2.MORPH_OPEN, np.ones((15, 15)))


def on_a_glove(photo: Photo, box: Box) -> bool:
    x0, y0, x1, y1 = map(round, box)
    return gloves_in(photo)[y0:y1, x0:x1].mean() > 255 / 4


def accuracy_row(name: str, model: Model, scale: float, sets: dict[str, Dataset]) -> list[object]:
    """Each model sees every picture at the scale that it was trained for, with a threshold chosen the same way."""

    def evaluated(key: str, side_mm: int, **settings: float) -> Evaluation:
        card = model.card.model_copy(update={"photo_side": round(side_mm * scale), **settings})
        return Evaluation.of(Runner(replace(model, card=card)), sets[key])

    held_out = evaluated("held out", 640)
    min_score = best_threshold(held_out.photos, held_out.results, held_out.materials)
    window = evaluated("window", 640).accuracy().figures
    piles, real, whole = (pairings(evaluated(key, 1024, min_score=min_score)) for key in ("piles", "real", "valid"))
    pieces = [pairing for pairing in piles if pairing.labelled]
    return [
        name,
        min_score,
        window["mAP50"],
        window["mAP50-95"],
        f"{sum(p.found is None for p in pieces)} of {len(pieces)}",
        sum(p.found not in (None, p.labelled) for p in pieces),
        len(piles) - len(pieces),
        sum(p.found == p.labelled for p in real),
        sum(on_a_glove(p.photo, p.box) for p in whole if not p.labelled),
    ]


def speed_rows(peer: Path, own: Model) -> list[list[object]]:
    """Ultralytics' own exports, with the model alone timed, in turns with pickline's file."""
    height, width = SIZES["window"]
    image = np.random.default_rng(0).integers(255, size=(height, width, 3), dtype=np.uint8)
    calls = {}
    for network in ("yolov8n", "yolo11n", "yolo26n"):
        for export, path in stock_exports(peer, network).items():
            if path.suffix == ".onnx":
                calls[network, export] = onnx_call(Model.load(path), "onnxruntime", image)
            else:
                calls[network, export] = openvino_call(path, image)
    for runtime in ("openvino", "onnxruntime"):
        calls["detector", f"{runtime}-int8"] = onnx_call(own, runtime, image)
    times = {key: [] for key in calls}
    for _ in range(10):
        for key, call in calls.items():
            call()  # warms the caches
            times[key] += timeit.repeat(call, repeat=10, number=1)
    return [[*key, round(1000 * statistics.median(seconds), 2)] for key, seconds in times.items()]


def stock_exports(peer: Path, network: str) -> dict[str, Path]:
    """Speed does not depend on the weights' values, so an untrained network stands in for one that is not trained."""
    from ultralytics import YOLO

    folder = peer if network == "yolo26n" else peer / network
    weights = folder / "train/weights/best.pt"
    if not weights.exists():
        weights.parent.mkdir(parents=True)
        shutil.copy(peer / "data.yaml", folder)
        untrained = YOLO(f"{network}.yaml")
        untrained.model = type(untrained.model)(f"{network}.yaml", nc=3, verbose=False)
        untrained.save(weights)
    # It follows no video here, so it needs no line's config and no window.
    stock = Peer(None, weights, folder, "whole", SIZES["window"])
    return stock.exports(["openvino", "onnx"], folder / "data.yaml", network == "yolo26n")


def openvino_call(folder: Path, image: np.ndarray) -> object:
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": default_threads()}
    request = openvino.compile_model(next(folder.glob("*.xml")), "CPU", settings).create_infer_request()
    request.get_input_tensor().data[:] = image.transpose(2, 0, 1) / 255
    return lambda: request.infer(share_outputs=True)


def onnx_call(model: Model, runtime: str, image: np.ndarray) -> object:
    tensor = input_tensor(model, image)
    network = Runner(model, runtime).network_for(tensor.shape)
    return lambda: network(tensor)


def main(data: Path, yolo26n: Path, yolov8n: Path, detector: Path) -> None:
    valid = read_dataset(data / "cyprus-belt", "valid")
    own = Model.load(detector)
    with (
        tempfile.TemporaryDirectory() as windows,
        tempfile.TemporaryDirectory() as piles,
        contextlib.redirect_stdout(sys.stderr),
    ):
        write_windows(valid, Path(windows), "val")
        Path(windows, "classes.txt").write_text("\n".join(valid.materials))
        sets = {
            "window": read_dataset(Path(windows), "valid"),
            "valid": valid,
            "held out": read_dataset(yolo26n, "valid"),
            "piles": compose_piles(valid, Path(piles)),
            "real": read_dataset(data / "cyprus-voc", "valid"),
        }
        accuracy = [
            accuracy_row("detector", own, 1 / own.card.mm_per_px, sets),
            accuracy_row("yolov8n", stock_model(yolov8n), STOCK_SCALE, sets),
            accuracy_row("yolo26n", stock_model(yolo26n), STOCK_SCALE, sets),
        ]
        speed = speed_rows(yolo26n, own)
    print_rows([HEADINGS, *accuracy])
    print_rows([("\nnetwork", "export", "ms"), *speed])


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
