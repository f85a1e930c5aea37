"""One small run, killed half way and resumed, then exported: the whole way that a user goes."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest

from pickline.errors import PicklineError
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import installed
from pickline_export import export as exporting
from pickline_train.weights import Weights
from tests.support.commands import output_of
from tests.support.drawn import drawn_photo
from tests.support.peers import eventually, pickline

EPOCHS = 24


def options(data, out):
    small = ["--width", 0.25, "--photo-side", 384, "--crop", 96, "--batch", 8, "--epochs", EPOCHS]
    return ["train", "detector", data, "--out", out, "--photo-mm-per-px", 0.75, "--credit", "drawn", *small, "--json"]


@pytest.fixture(scope="module")
def run(painted_photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    command = [sys.executable, "-m", "pickline", *map(str, options(painted_photos, out))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        eventually((out / "resume.pt").exists, 300)
        first.kill()
    resumed = pickline(*options(painted_photos, out))
    assert resumed.returncode == 0, resumed.stderr[-2000:]
    (out / "resumed.log").write_text(resumed.stderr)
    (out / "result.json").write_text(resumed.stdout)
    return out


@pytest.fixture(scope="module")
def fp32(run, painted_photos):
    output_of("export", run, "--data", painted_photos, "--precision", "fp32", "--out", run / "fp32.onnx")
    return run / "fp32.onnx"


def test_a_killed_run_resumes_and_learns(run):
    card = json.loads((run / "result.json").read_text())
    log = (run / "resumed.log").read_text()
    assert f" 1/{EPOCHS} " not in log
    assert f" {EPOCHS}/{EPOCHS} " in log
    assert card["held_out"]["map50"] > 0.6
    assert (card["mm_per_px"], card["training_data"][0]["photos"]) == (2, 10)
    epochs = [int(line.split(",")[0]) for line in (run / "log/results.csv").read_text().splitlines()[1:]]
    assert set(epochs) == set(range(1, EPOCHS + 1))


@pytest.mark.parametrize("runtime", installed())
@pytest.mark.parametrize("size", [(1024, 640), (333, 517), (4001, 2251)])
def test_training_and_the_device_agree_to_a_pixel_at_any_size(run, fp32, runtime, size):
    image = cv2.resize(drawn_photo(7, painted=True)[0], size)
    trained = Weights.load(run / "weights.safetensors").detect_photo(image, 0.1)
    deployed = Runner(Model.load(fp32), runtime).detect_photo(image, 0.1)
    assert len(trained) == len(deployed) > 0
    assert abs(trained.boxes[:, None] - deployed.boxes).max(axis=2).min(axis=1).max() < 1


def test_int8_quantises_the_convolutions_and_leaves_the_decode_in_float(fp32, painted_photos, tmp_path, monkeypatch):
    # Two held-out photos are too few to hold a barely trained network to one point.
    monkeypatch.setattr(exporting, "MOST_LOST", 0.1)
    card = exporting.export_onnx(fp32, painted_photos, tmp_path / "int8.onnx", exporting.Form())
    nodes = onnx.load(tmp_path / "int8.onnx").graph.node
    maker = {output: node.op_type for node in nodes for output in node.output}
    weights = [maker.get(node.input[1]) for node in nodes if node.op_type == "Conv"]
    assert weights == ["DequantizeLinear"] * (len(weights) - 1) + [None]
    after_softmax = [node.op_type for node in nodes][[node.op_type for node in nodes].index("Softmax") :]
    assert "QuantizeLinear" not in after_softmax
    assert Model.load(tmp_path / "int8.onnx").card == card
    assert (card.precision, card.held_out.photos, card.training_data[0].credit) == ("int8", 2, "drawn")
    with pytest.raises(PicklineError, match="INT8 already"):
        exporting.export_onnx(tmp_path / "int8.onnx", painted_photos, tmp_path / "again.onnx", exporting.Form())


def test_an_export_that_loses_accuracy_is_refused_and_the_old_file_stays(fp32, painted_photos, tmp_path):
    model = Model.load(fp32)
    damaged = onnx.load(fp32)
    last = next(tensor for tensor in damaged.graph.initializer if tensor.name.endswith("cv2.0.2.weight"))
    last.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(last) * np.float32(0.3), last.name))
    (tmp_path / "out.onnx").write_text("old")
    with pytest.raises(PicklineError, match=r"Refused.*loses over 1 point"):
        exporting.export(
            damaged, Runner(model), painted_photos, tmp_path / "out.onnx", exporting.Form(precision="fp32")
        )
    assert (tmp_path / "out.onnx").read_text() == "old"


def test_a_run_with_other_settings_is_not_overwritten(run, painted_photos):
    with pytest.raises(PicklineError, match=r"other settings: architecture was fe-yolo, width 0\.25"):
        output_of(*options(painted_photos, run), "--width", 0.5)


def without_a_label(rows):
    return rows[1:]


def with_another_outline_in_the_same_box(rows):
    material, *numbers = rows[0].split()
    xs = sorted(numbers[0::2], key=float)
    ys = sorted(numbers[1::2], key=float)
    return [f"{material} {xs[0]} {ys[0]} {xs[-1]} {ys[0]} {xs[0]} {ys[-1]}", *rows[1:]]


@pytest.mark.parametrize("change", [without_a_label, with_another_outline_in_the_same_box])
def test_a_run_is_not_resumed_on_changed_labels(run, painted_photos, change):
    labels = painted_photos / "train/0.txt"
    original = labels.read_text()
    labels.write_text("\n".join(change(original.splitlines())))
    try:
        with pytest.raises(PicklineError, match="the labels or the starting weights differed"):
            output_of(*options(painted_photos, run))
    finally:
        labels.write_text(original)


@pytest.mark.parametrize(
    ("file", "content"), [("resume.pt", b""), ("resume.pt", b"PK\3\4 cut"), ("plan.json", b"[]"), ("plan.json", b"")]
)
def test_a_damaged_run_says_which_file_and_keeps_its_weights(run, painted_photos, tmp_path, file, content):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / file).write_bytes(content)
    with pytest.raises(PicklineError, match=f"{file} .* cannot be resumed"):
        output_of(*options(painted_photos, copy))
    assert (copy / "weights.safetensors").read_bytes() == (run / "weights.safetensors").read_bytes()
