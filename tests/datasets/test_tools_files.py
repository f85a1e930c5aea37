"""Label files as CVAT, VIA, LabelMe and Ultralytics write them, and files past the limits."""

import base64
import json

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from pickline.datasets.curation.checks import problems_in
from pickline.datasets.curation.inventory import take_inventory
from pickline.datasets.formats.layout import LabelSource
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.masks import classes_of
from pickline.errors import PicklineError
from tests.datasets.test_read import NAMES, PHOTO, VOC, YOLO, coco, saved
from tests.support.commands import json_of

BOX = (20, 10, 60, 50)
TRIANGLE = {"name": "polygon", "all_points_x": [20, 60, 40], "all_points_y": [10, 10, 50]}
DEEP = "[" * 5000 + "]" * 5000


def labels_in(root, **files):
    (photo,) = read_dataset(saved(root, {"a.jpg": PHOTO} | files), "train").photos
    return photo.labels


def painted(*boxes):
    mask = np.zeros((100, 200), np.uint8)
    for x0, y0, x1, y1 in boxes:
        mask[y0:y1, x0:x1] ^= 1
    return mask


def brushed(mask, **fields):
    runs = {"size": [100, 200], "counts": coco_mask.encode(np.asfortranarray(mask))["counts"].decode()}
    return coco(segmentation=runs, iscrowd=1, **fields)


@pytest.mark.parametrize(
    ("mask", "fields", "warned"),
    [
        (painted(BOX), {"attributes": {"occluded": False}}, False),
        (painted((20, 10, 30, 50), (50, 10, 60, 50)), {"attributes": {"occluded": True}}, False),
        (painted(BOX), {}, True),
        (painted(BOX, (30, 20, 40, 30), (45, 20, 50, 30)), {}, True),
    ],
    ids=["cvat", "cvat in two parts", "another tool", "another tool with holes"],
)
def test_a_brush_mask_is_a_piece_though_it_says_iscrowd(tmp_path, caplog, mask, fields, warned):
    dataset = read_dataset(saved(tmp_path, {"a.jpg": PHOTO, "c.json": brushed(mask, **fields)}), "train")
    assert np.array_equal(classes_of(dataset.photos[0], dataset.materials), mask)
    assert ("1 masks have `iscrowd` set" in caplog.text) == warned


@pytest.mark.parametrize(
    "file",
    [
        coco(iscrowd=1),
        brushed(painted((20, 10, 30, 50), (50, 10, 60, 50))),
        brushed(painted(BOX), attributes={"is_crowd": True}),
    ],
)
def test_a_real_crowd_is_left_out_with_a_word(tmp_path, caplog, file):
    (item,) = take_inventory(LabelSource(saved(tmp_path, {"a.jpg": PHOTO, "c.json": file}))).items
    assert (len(item.photo.labels), len(item.photo.crowds)) == (0, 1)
    assert "c.json: 1 labels have `iscrowd` set, and are left out" in caplog.text


@pytest.mark.parametrize(
    ("row", "parts"), [("0 .2 .3 .2 .4 7", 0), ("0 .2 .3 .2 .4 0.93", 0), ("0 .1 .1 .3 .1 .3 .5 .1 .5 12", 1)]
)
def test_a_track_id_or_a_score_at_the_end_of_a_yolo_row_is_no_coordinate(tmp_path, row, parts):
    (label,) = labels_in(tmp_path, **{"a.txt": row, "data.yaml": NAMES})
    assert (label.box, len(label.polygons)) == (pytest.approx(BOX), parts)


@pytest.mark.parametrize(
    ("rotation", "box"),
    [(0.0, (20, 40, 80, 60)), (90.0, (40, 20, 60, 80)), (330.0, (19, 26.3, 81, 73.7)), ("upright", (20, 40, 80, 60))],
)
@pytest.mark.parametrize("name", ["c.json", "a.xml"])
def test_a_box_that_was_turned_in_cvat_holds_its_piece(tmp_path, name, rotation, box):
    voc = f"""<annotation><object><name>brick</name>
    <bndbox><xmin>20</xmin><ymin>40</ymin><xmax>80</xmax><ymax>60</ymax></bndbox>
    <attributes><attribute><name>rotation</name><value>{rotation}</value></attribute></attributes>
    </object></annotation>"""
    file = voc if name == "a.xml" else coco(bbox=[20, 40, 60, 20], segmentation=[], attributes={"rotation": rotation})
    (label,) = labels_in(tmp_path, **{name: file})
    assert label.box == pytest.approx(box, abs=0.1)


def test_a_labelme_mask_keeps_its_pixels(tmp_path):
    mask = painted(BOX, (20, 10, 40, 30))
    png = base64.b64encode(cv2.imencode(".png", mask[10:50, 20:60])[1].tobytes()).decode()
    shape = {"label": "brick", "shape_type": "mask", "points": [[20, 10], [59, 49]], "mask": png}
    dataset = read_dataset(saved(tmp_path, {"a.jpg": PHOTO, "a.json": json.dumps({"shapes": [shape]})}), "train")
    assert np.array_equal(classes_of(dataset.photos[0], dataset.materials), mask)


def via(*regions, version=2, project=False):
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    image = {"filename": "a.jpg", "size": len(PHOTO), "regions": regions if version == 2 else dict(enumerate(regions))}
    images = {f"a.jpg{len(PHOTO)}": image}
    return json.dumps({"_via_settings": {}, "_via_img_metadata": images} if project else images)


@pytest.mark.parametrize(
    "file",
    [
        via((TRIANGLE, {"waste": "brick"})),
        via((TRIANGLE, {"waste": "brick"}), version=1),
        via((TRIANGLE, {"waste": "brick"}), project=True),
        via((TRIANGLE | {"name": "polyline"}, {"quality": "good", "Class": "brick"})),
        via(({"name": "rect", "x": 20, "y": 10, "width": 40, "height": 40}, {"waste": {"brick": True, "tile": False}})),
        via(({"name": "circle", "cx": 40, "cy": 30, "r": 20}, {"waste": "brick", "note": ""})),
    ],
)
@pytest.mark.parametrize("name", ["via_region_data.json", "project_json.json"])
def test_each_form_of_via_gives_the_same_piece(tmp_path, file, name):
    (label,) = labels_in(tmp_path, **{name: file})
    assert (label.material, label.box) == ("brick", pytest.approx(BOX))


def test_a_via_ellipse_is_turned_and_regions_with_no_class_are_pieces(tmp_path, caplog):
    ellipse = {"name": "ellipse", "cx": 40, "cy": 50, "rx": 30, "ry": 10, "theta": np.pi / 2}
    (label,) = labels_in(tmp_path, **{"via_region_data.json": via((ellipse, {}))})
    assert (label.material, label.box) == ("piece", pytest.approx((30, 20, 50, 80)))
    assert "no region has a class" in caplog.text


def test_a_via_dataset_is_read_by_split_and_can_be_copied(tmp_path):
    files = {"a.jpg": PHOTO, "via_region_data.json": via((TRIANGLE, {"waste": "brick"}))}
    source = saved(tmp_path / "via", {f"{split}/{name}": files[name] for split in ("train", "val") for name in files})
    json_of("data", "blur", source, "--no-faces", "--out", tmp_path / "copy")
    for root in (source, tmp_path / "copy"):
        (photo,) = read_dataset(root, "valid").photos
        assert photo.labels[0].polygons[0].tolist() == [[20, 10], [60, 10], [40, 50]]


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "x" * 1000}">' for n in range(10))
FAULTS = {
    "via without a class": ({"v.json": via((TRIANGLE, {"waste": "brick"}), (TRIANGLE, {}))}, r"a\.jpg, region 2"),
    "via with two attributes": ({"v.json": via((TRIANGLE, {"a": "x", "b": "y"}))}, "a, b may be the class"),
    "via with a point": ({"v.json": via(({"name": "point", "cx": 1, "cy": 1}, {}))}, "point does not enclose"),
    "null category": ({"c.json": coco().replace('"brick"', "null")}, r"c\.json: category 1 has no name"),
    "empty name": ({"a.txt": YOLO, "data.yaml": "names: ['', tile]"}, r"data\.yaml: class 0 has no name"),
    "name left out": ({"a.txt": YOLO, "data.yaml": "names:\n  0:\n  1: tile"}, r"data\.yaml: class 0 has no name"),
    "deep coco": ({"c.json": coco().replace('"brick"', DEEP)}, r"c\.json: it is nested"),
    "deep labelme": ({"a.json": DEEP}, r"a\.json: it is nested"),
    "deep yaml": ({"a.txt": YOLO, "data.yaml": "names:\n" + "- " * 2000 + "x"}, r"data\.yaml: it is nested"),
    "deep xml": ({"a.xml": VOC.replace("brick", "<a>" * 50_000 + "</a>" * 50_000)}, r"a\.xml: .*has no name"),
    "yaml aliases as names": ({"a.txt": YOLO, "data.yaml": ALIASES + "names: *a59"}, "Give a list"),
    "yaml aliases as paths": ({"a.txt": YOLO, "data.yaml": f"{ALIASES}{NAMES}\ntrain: *a59"}, "`train` is no path"),
    "xml entities": ({"a.xml": f"<!DOCTYPE a [{ENTITIES}]>" + VOC.replace("brick", "&e9;")}, "not valid XML"),
    "huge number": ({"c.json": coco(bbox=[10**400, 1, 1, 1])}, "annotation 1: .* is not a number"),
    "huge mask": (
        {"c.json": coco(segmentation={"size": [10**6] * 2, "counts": [0, 10**12]}).replace('"width": 200,', "")},
        "does not fit its picture",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_blames_the_file_that_has_it(tmp_path, fault):
    files, cause = FAULTS[fault]
    with pytest.raises(PicklineError, match=cause):
        labels_in(tmp_path, **files)


@pytest.mark.parametrize("name", ["_annotations.coco.json", "a.json", "a.xml", "a.txt", "data.yaml"])
def test_a_file_past_its_limit_is_refused_unread(tmp_path, name):
    saved(tmp_path, {"a.jpg": PHOTO, "a.txt": YOLO, "data.yaml": NAMES})
    with (tmp_path / name).open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(PicklineError, match=rf"{name}: it has 3,072.0 MB, and the limit"):
        read_dataset(tmp_path, "train")


def test_another_programs_yaml_file_is_left_alone(tmp_path):
    assert len(labels_in(tmp_path, **{"a.txt": YOLO, "camera.yaml": "%YAML:1.0\n[", "data.yaml": NAMES})) == 1


NO_ANNOTATIONS = json.dumps(json.loads(coco()) | {"annotations": []})


@pytest.mark.parametrize(
    "text", ["", "\n", "{}", "[]", '{"images":[],"categories":[],"annotations":[]}', NO_ANNOTATIONS]
)
def test_an_empty_annotation_file_is_a_problem(tmp_path, text):
    inventory = take_inventory(LabelSource(saved(tmp_path, {"a.jpg": PHOTO, "_annotations.coco.json": text})))
    (problem,) = problems_in(inventory, [])
    assert problem.kind == ("empty" if text == NO_ANNOTATIONS else "unreadable")
    assert "_annotations.coco.json" in problem.detail


def test_labels_in_a_format_that_is_not_read_are_named(tmp_path, caplog):
    take_inventory(LabelSource(saved(tmp_path, {"images/a.jpg": PHOTO, "annotations.xml": "<annotations/>"})))
    assert "may hold labels, and are not read" in caplog.text
