"""The shipped model, on each runtime."""

import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from pickline.errors import PicklineError
from pickline.geometry import bounds, ious
from pickline.photos import photo_size, read_photo
from pickline.vision.card import Card
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import installed
from tests.support.drawn import drawn_photo


@pytest.fixture(scope="module", params=installed())
def detector(request):
    return Runner(Model.load("detector"), request.param)


def test_the_shipped_model_describes_itself():
    card = Model.load("detector").card
    assert (card.materials, card.class_agnostic, card.precision) == (("piece",), True, "int8")
    assert any("CC BY 4.0" in each.credit for each in card.training_data)
    assert Model.load("embedder").card.materials[:3] == ("brick", "concrete", "tile")


def test_a_detector_of_materials_sees_a_wider_belt_in_more_pixels():
    card = Card(network="any", materials=("brick",), photo_side=608, mm_per_px=1024 / 608)
    assert card.size_for_window(640, 512) == (380, 304)
    assert card.size_for_window(640, 1024) == (380, 608)


@pytest.mark.parametrize("factor", [0.61, 1, 3.75])
def test_boxes_are_in_the_photos_own_pixels_at_any_size(detector, factor):
    image, pieces = drawn_photo(1)
    found = detector.detect_photo(cv2.resize(image, None, fx=factor, fy=factor))
    overlap = ious(np.array([bounds(outline) for _, outline in pieces]) * factor, found.boxes).max(axis=1)
    assert len(found) == len(pieces)
    assert np.median(overlap) > 0.92


def test_exif_rotation_is_honoured(detector, tmp_path):
    image, exif = drawn_photo(2)[0], Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(image)[..., ::-1]).save(tmp_path / "turned.jpg", exif=exif, quality=98, subsampling=0)
    upright, turned = detector.detect_photo(image), detector.detect_photo(read_photo(tmp_path / "turned.jpg"))
    assert photo_size(tmp_path / "turned.jpg") == (1024, 640)
    assert np.median(ious(upright.boxes, turned.boxes).max(axis=1)) > 0.98


@pytest.mark.parametrize("share", [0, 0.5, 0.9999])
def test_a_truncated_model_is_named(tmp_path, share):
    whole = Model.load("detector").onnx
    (tmp_path / "cut.onnx").write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(PicklineError, match=r"cut\.onnx.*truncated"):
        Model.load(tmp_path / "cut.onnx")


@pytest.mark.parametrize(("metadata", "cause"), [({}, "does not say"), ({"pickline": '{"format": 99}'}, "newer")])
def test_a_model_that_does_not_describe_itself_in_a_known_format_is_refused(metadata, cause):
    graph = onnx.load_from_string(Model.load("detector").onnx)
    onnx.helper.set_model_props(graph, metadata)
    with pytest.raises(PicklineError, match=cause):
        Model.parse(graph.SerializeToString(), "other.onnx")


def test_the_device_side_loads_no_training_library_and_no_telemetry():
    program = (
        "import sys, pickline.cli.main, pickline.bench.bench, pickline.datasets.metrics.evaluate\n"
        "from pickline.vision.runner import Runner, Model\n"
        "Runner(Model.load('detector')).prepare((64, 64))\n"
        "print([n for n in ('torch', 'ultralytics', 'onnx', 'openvino_telemetry') if sys.modules.get(n)])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
