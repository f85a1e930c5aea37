"""Ultralytics' ONNX exports, beside what Ultralytics itself makes of them."""

import functools
import json
import math

import cv2
import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

from pickline.errors import PicklineError
from pickline.geometry import bounds, size_of
from pickline.vision.findings import findings_in
from pickline.vision.model import Model
from pickline.vision.prototypes import Letterbox
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import installed
from pickline.vision.ultralytics_heads import OrientedBoxHead, OutputLayout, SegmentHead
from tests.support.commands import json_of, output_of
from tests.support.drawn import MATERIALS
from tests.support.real_belts import write_video
from tests.support.ultralytics_models import ANGLES, FORMS, INPUT, LENGTH, WIDTH, export, outline_of, picture_of

BARS = [(0, 45.3, 51.1), (1, 131.2, 42.7), (2, 210.6, 101.4), (0, 90.9, 140.5)]
OUTLINING = pytest.mark.parametrize("task", ["segment", "obb"])
WHOLE = Letterbox((64, 64), (64, 64), (64, 64))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return functools.cache(lambda *which, **settings: export(tmp_path_factory.mktemp("yolo"), *which, **settings))


def their_results(file, task, image):
    from ultralytics import YOLO

    return YOLO(file, task=task).predict(image, imgsz=INPUT[::-1], retina_masks=True, verbose=False)[0]


def from_left_to_right(instances):
    return sorted(instances, key=lambda each: each.box)


@pytest.mark.parametrize("form", FORMS)
def test_boxes_and_masks_are_those_of_ultralytics(exported, form):
    image = picture_of(BARS, zoom=2)
    theirs = their_results(exported("segment", form), "segment", image)
    order = theirs.boxes.xyxy[:, 0].argsort()
    assert len(order) == len(BARS)
    for runtime in installed():
        ours = from_left_to_right(Runner(Model.load(exported("segment", form)), runtime).instances_photo(image))
        assert [each.material for each in ours] == theirs.boxes.cls[order].tolist()
        assert [each.score for each in ours] == pytest.approx(theirs.boxes.conf[order].tolist(), abs=0.01)
        assert np.allclose([each.reported_box for each in ours], theirs.boxes.xyxy[order], atol=0.1)
        for instance, mask in zip(ours, theirs.masks.data[order].numpy().astype(bool), strict=True):
            own = instance.mask_within((0, 0, *size_of(image))).astype(bool)
            assert (own & mask).sum() / (own | mask).sum() > 0.99


@pytest.mark.parametrize("form", FORMS)
def test_oriented_boxes_are_those_of_ultralytics(exported, form):
    image = picture_of(BARS, zoom=2)
    theirs = their_results(exported("obb", form), "obb", image).obb
    order = theirs.xyxy[:, 0].argsort()
    assert len(order) == len(BARS)
    for runtime in installed():
        ours = from_left_to_right(Runner(Model.load(exported("obb", form)), runtime).instances_photo(image))
        assert [each.material for each in ours] == theirs.cls[order].tolist()
        assert [each.score for each in ours] == pytest.approx(theirs.conf[order].tolist(), abs=0.01)
        assert np.allclose([each.outlines()[0] for each in ours], theirs.xyxyxyxy[order], atol=0.1)
        assert [each.mask.sum() for each in ours] == pytest.approx(theirs.xywhr[order, 2:4].prod(1).tolist(), rel=0.01)


@OUTLINING
@pytest.mark.parametrize("dynamic", [False, True])
def test_predict_outlines_the_pieces_in_a_photo_of_another_shape(exported, tmp_path, task, dynamic):
    bars = BARS[:2]
    cv2.imwrite(str(tmp_path / "wide.png"), picture_of(bars, (INPUT[0], 90), zoom=3.3))
    file = exported(task, "anchors", dynamic=True) if dynamic else exported(task, "anchors")
    findings = sorted(json_of("predict", tmp_path / "wide.png", "--model", file), key=lambda each: each["box"])
    assert [each["material"] for each in findings] == ["brick", "concrete"]
    for finding, bar in zip(findings, bars, strict=True):
        (outline,) = finding["outlines"]
        assert np.allclose(finding["box"], 3.3 * bounds(outline_of(*bar)), atol=5)
        assert cv2.contourArea(np.float32(outline)) == pytest.approx(LENGTH * WIDTH * 3.3**2, rel=0.08)


@pytest.mark.parametrize("task", ["detect", "segment", "obb"])
@pytest.mark.parametrize("runtime", installed())
def test_a_model_with_a_float16_input_finds_the_same(exported, task, runtime):
    whole = Model.load(exported(task, "anchors"))
    graph = convert_float_to_float16(onnx.load_from_string(whole.onnx), keep_io_types=False)
    half = Model.parse(graph.SerializeToString(), "half.onnx")
    assert (whole.card.precision, half.card.precision) == ("fp32", "fp16")
    exact, rough = (
        sorted(each["box"] for each in findings_in(picture_of(BARS), Runner(model, runtime), None))
        for model in (whole, half)
    )
    assert len(exact) == len(BARS)
    assert np.allclose(exact, rough, atol=0.5)


def write_dataset(folder, label_of):
    cv2.imwrite(str(folder / "bars.png"), picture_of(BARS))
    (folder / "classes.txt").write_text("\n".join(MATERIALS))
    rows = [[material, *label_of(outline_of(material, x, y) / INPUT).ravel()] for material, x, y in BARS]
    (folder / "bars.txt").write_text("\n".join(" ".join(map(str, row)) for row in rows))
    return folder


@OUTLINING
def test_evaluate_goes_by_outlines_or_else_by_boxes(exported, tmp_path, task):
    file = exported(task, "anchors")
    (by_masks,) = json_of("evaluate", write_dataset(tmp_path, lambda outline: outline), "--model", file)
    boxed = write_dataset(tmp_path, lambda outline: np.append(outline.mean(axis=0), np.ptp(outline, axis=0)))
    (by_boxes,) = json_of("evaluate", boxed, "--model", file)
    assert (by_masks["of_masks"], by_boxes["of_masks"]) == (True, False)
    for result in (by_masks, by_boxes):
        assert result["recall"] == result["precision"] == result["findings"]["named_right"] == 1
        assert result["map50_95"] > 0.8


def test_an_oriented_box_is_measured_against_the_rectangle_around_an_outline(exported, tmp_path):
    def notched(outline):
        return np.insert(outline, 1, outline.mean(axis=0), axis=0)

    (result,) = json_of("evaluate", write_dataset(tmp_path, notched), "--model", exported("obb", "anchors"))
    assert result["map50_95"] > 0.8


@OUTLINING
def test_survey_counts_with_it(exported, tmp_path, task):
    cv2.imwrite(str(tmp_path / "site.jpg"), picture_of(BARS, zoom=4))
    output_of("survey", tmp_path / "site.jpg", "--model", exported(task, "anchors"), "--out", tmp_path / "out")
    features = json.loads((tmp_path / "out/machines.geojson").read_text())["features"]
    assert sorted(each["properties"]["class"] for each in features) == ["brick", "brick", "concrete", "tile"]


def moving_belt():
    belt = picture_of([(material, 300 + 90 * material, 50 + 45 * material) for material in range(3)], (800, INPUT[1]))
    return [belt[:, start : start + INPUT[0]].copy() for start in range(540, 0, -10)]


def assert_outlined(events):
    """At 2 mm a pixel."""
    pieces = [event for event in events if event["event"] == "piece"]
    assert [piece["material"] for piece in pieces] == MATERIALS[::-1]
    for piece, angle in zip(pieces, ANGLES[::-1], strict=True):
        assert piece["angle_deg"] == pytest.approx(math.degrees(angle) + 90, abs=3)
        assert piece["area_mm2"] == pytest.approx(4 * LENGTH * WIDTH, rel=0.08)
        assert cv2.minAreaRect(np.float32(piece["outline_mm"]))[0] == pytest.approx((0, 0), abs=3)


@OUTLINING
def test_on_a_line_the_outline_and_the_grasp_come_from_the_model(exported, tmp_path, task):
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(moving_belt()):
        cv2.imwrite(str(tmp_path / f"frames/{number}.png"), frame)
    (tmp_path / "line.toml").write_text(f"""
        name = "bars"
        camera = {{ source = "frames", fps = 20 }}
        model = {{ file = "{exported(task, "anchors")}" }}
        recipe = {{ brick = {{ bin = 1 }}, concrete = {{ bin = 1 }}, tile = {{ bin = 1 }} }}
        [belt]
        corners_px = [[0, 0], [0, 192], [256, 192], [256, 0]]
        width_mm = 384
        length_mm = 512
        speed_mm_s = 400
    """)
    output_of("run", tmp_path / "line.toml", "--events", tmp_path / "events.jsonl")
    assert_outlined(map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines()))


def test_try_takes_it_too(exported, tmp_path):
    write_video(((number / 20, frame) for number, frame in enumerate(moving_belt())), tmp_path / "belt.mp4")
    options = ["--belt-width-mm", 384, "--corners", "0,0 0,192 256,192 256,0", "--out", tmp_path / "tried"]
    assert_outlined(json_of("try", tmp_path / "belt.mp4", "--model", exported("segment", "end-to-end"), *options))


def test_a_piece_named_twice_counts_once_and_rods_that_cross_count_apart():
    prototypes = np.array([2 * (abs(np.subtract.outer(range(16), range(16))) < 2) - 1] * 2, np.float32)
    prototypes[1] = prototypes[1, ::-1]
    rows = [[4, 4, 60, 60, 0.9, 0, 1, 0], [4, 4, 60, 60, 0.8, 1, 1, 0], [4, 4, 60, 60, 0.7, 0, 0, 1], [0] * 8]
    head = SegmentHead(OutputLayout(materials=2, extras=2, in_rows=True), mask_stride=4)
    found = head.instances(np.append(rows, prototypes).astype(np.float32), WHOLE, 0)
    assert [each.score for each in found] == pytest.approx([0.9, 0.7])


def test_an_oriented_box_within_another_is_kept_and_one_in_the_padding_is_not():
    slab, again, on_top = [32, 32, 40, 40, 0.9, 0, 0], [33, 32, 40, 40, 0.8, 1, 0], [32, 32, 26, 26, 0.7, 0, 0.1]
    rows = np.float32([slab, again, on_top, [90, 32, 10, 10, 0.6, 0, 0]])
    found = OrientedBoxHead(OutputLayout(materials=2, extras=1, in_rows=True)).instances(rows, WHOLE, 0.25)
    assert [each.score for each in found] == pytest.approx([0.9, 0.7])


def with_metadata(file, **changes):
    graph = onnx.load(file)
    metadata = {entry.key: entry.value for entry in graph.metadata_props} | changes
    onnx.helper.set_model_props(graph, {key: value for key, value in metadata.items() if value})
    return Model.parse(graph.SerializeToString(), "theirs.onnx")


def test_an_older_end_to_end_export_is_known_by_its_shape(exported):
    model = with_metadata(exported("obb", "end-to-end"), end2end=None, args=None)
    assert len(Runner(model).instances_photo(picture_of(BARS))) == len(BARS)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": "pose"}, "for the task 'pose'"),
        ({"task": "segment"}, "do not fit its task"),
        ({"names": "{0: 'brick'}"}, "its 1 classes"),
        ({"head": "RTDETRDecoder"}, "RT-DETR"),
        ({"names": "['brick']"}, "does not say"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(exported, changes, cause):
    with pytest.raises(PicklineError, match=cause):
        with_metadata(exported("detect", "anchors"), **changes)


def test_pytorch_weights_are_refused_with_the_command_that_exports_them():
    with pytest.raises(PicklineError, match=r"yolo export model=best\.pt"):
        Model.parse(b"PK\3\4", "best.pt")
