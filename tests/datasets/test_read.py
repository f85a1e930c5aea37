import json

import cv2
import numpy as np
import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.masks import classes_of
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError

PHOTO = cv2.imencode(".jpg", np.random.default_rng(0).integers(255, size=(100, 200, 3), dtype=np.uint8))[1].tobytes()
YOLO, OUTLINE, NAMES = "0 0.2 0.3 0.2 0.4\n", "0 0.1 0.1 0.3 0.1 0.2 0.5\n", "names: [brick]"
VOC = """<annotation><size><width>200</width><height>100</height></size><object><name>brick</name>
<bndbox><xmin>20</xmin><xmax>60</xmax><ymin>10</ymin><ymax>50</ymax></bndbox>
<polygon><x1>20</x1><y1>10</y1><x2>60</x2><y2>10</y2><x3>40</x3><y3>50</y3></polygon></object></annotation>"""
LABELME = json.dumps({"shapes": [{"label": "brick", "points": [[20, 10], [60, 10], [40, 50]]}], "imageWidth": 200})
NO_RUNS = {"size": [100, 200], "counts": [20000]}


def coco(name="a.jpg", **note):
    note = {"id": 1, "image_id": 4, "category_id": 1, "bbox": [20, 10, 40, 40]} | note
    categories = [{"id": 0, "name": "waste"}, {"id": 1, "name": "brick"}]
    images = [{"id": 4, "file_name": name, "width": 200, "height": 100}]
    return json.dumps({"images": images, "categories": categories, "annotations": [note]})


def saved(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


LAYOUTS = {
    "roboflow coco": {"train/a.jpg": PHOTO, "train/_annotations.coco.json": coco(), "valid/b.jpg": PHOTO},
    "coco 2017": {
        "train2017/a.jpg": PHOTO,
        "val2017/b.jpg": PHOTO,
        "annotations/instances_train2017.json": coco(),
        "annotations/instances_val2017.json": coco("b.jpg"),
    },
    "label studio coco": {"images/a.jpg": PHOTO, "result.json": coco("images\\a.jpg")},
    "coco with a mask and a byte-order mark": {"a.jpg": PHOTO, "c.json": "\ufeff" + coco(segmentation=NO_RUNS)},
    "yolo": {"images/train/a.jpg": PHOTO, "images/val/b.jpg": PHOTO, "labels/train/a.txt": YOLO, "data.yaml": NAMES},
    "roboflow yolo": {
        "train/images/a.jpg": PHOTO,
        "train/labels/a.txt": OUTLINE,
        "valid/images/b.jpg": PHOTO,
        "data.yaml": "train: ../train/images\nnames: {0: brick}",
    },
    "yolo with a list": {
        "images/a.jpg": PHOTO,
        "images/b.jpg": PHOTO,
        "labels/a.txt": YOLO,
        "train.txt": "./images/a.jpg",
        "data.yaml": "path: /on/another/machine\ntrain: train.txt\n" + NAMES,
    },
    "labelimg yolo from windows": {
        "A.JPG": PHOTO,
        "a.TXT": "\ufeff\r\n0\t0,2 0,3  0,2 0,4\r\n",
        "classes.txt": "brick\r\n",
    },
    "codd": {"training/a.jpg": PHOTO, "training/a.xml": VOC, "validation/b.jpg": PHOTO, "testing/c.jpg": PHOTO},
    "pascal voc": {
        "JPEGImages/a.jpg": PHOTO,
        "JPEGImages/b.jpg": PHOTO,
        "Annotations/a.xml": VOC,
        "Annotations/b.xml": VOC,
        "ImageSets/Main/train.txt": "a\n",
    },
    "voc with trainval and test": {
        "JPEGImages/a.jpg": PHOTO,
        "JPEGImages/b.jpg": PHOTO,
        "Annotations/a.xml": VOC,
        "ImageSets/Main/trainval.txt": "a",
        "ImageSets/Main/test.txt": "b",
    },
    "cvat yolo": {
        "obj/a.jpg": PHOTO,
        "obj/a.txt": YOLO,
        "train.txt": "data/obj/a.jpg",
        "data.yaml": "train: train.txt\n" + NAMES,
    },
    "labelme": {"Train/ä b.jpg": PHOTO, "Train/ä b.json": LABELME, "Train/._ä b.jpg": "junk", "extra/b.jpg": PHOTO},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_piece_and_only_the_training_photo(tmp_path, layout):
    dataset = read_dataset(saved(tmp_path, LAYOUTS[layout]), "train")
    ((label,),) = [photo.labels for photo in dataset.photos]
    assert (dataset.materials, dataset.photos[0].size) == (("brick",), (200, 100))
    assert label.box == pytest.approx((20, 10, 60, 50))
    assert all(part == pytest.approx(np.array([[20, 10], [60, 10], [40, 50]])) for part in label.polygons)


def test_a_photo_with_no_pieces_is_a_negative_and_spellings_are_one_material(tmp_path):
    files = {f"{name}.jpg": PHOTO for name in "abcd"} | {
        "a.xml": VOC,
        "b.xml": VOC,
        "c.xml": VOC.replace("brick", " Brick"),
    }
    dataset = read_dataset(saved(tmp_path, files), "train")
    assert [[label.material for label in photo.labels] for photo in dataset.photos] == [["brick"]] * 3 + [[]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.jpg": PHOTO, "c.json": coco()}, r"c\.json: its photo a\.jpg is missing"),
        ({"a.jpg": PHOTO[:-900], "a.xml": VOC}, r"a\.jpg: cannot read the picture"),
        ({"a.jpg": PHOTO, "a.xml": VOC[:-20]}, r"a\.xml: .*line 3"),
        ({"a.jpg": PHOTO, "a.xml": VOC.replace(">200<", ">400<")}, "labelled as 400x100"),
        ({"a.jpg": PHOTO, "a.xml": VOC, "b.xml": VOC}, r"b\.xml: there is no photo"),
        ({"a.jpg": PHOTO, "c.json": coco(bbox=[300, 10, 40, 40])}, r"in a\.jpg, the brick .* lies outside"),
        ({"a.jpg": PHOTO, "c.json": coco(category_id=8)}, "not listed"),
        ({"a.jpg": PHOTO, "a.json": '{"version": 1}'}, r"a\.json: the field 'shapes' is missing"),
        ({"a.jpg": PHOTO, "a.txt": "\n3 0.2 0.3 0.2 0.4", "data.yaml": NAMES}, r"a\.txt: line 2: class 3"),
        ({"a.jpg": PHOTO, "a.txt": "0 40 30 40 40", "data.yaml": NAMES}, "not pixels"),
        ({"a.jpg": PHOTO, "a.txt": YOLO}, "no class names"),
        ({"a.jpg": PHOTO, "a.txt": YOLO, "data.yaml": "names: brick, tile"}, "Give a list"),
        ({"a.jpg": PHOTO, "a.txt": YOLO, "classes.txt": "béton".encode("cp1252")}, r"classes\.txt: not UTF-8"),
        ({"a.jpg": PHOTO}, "no labelled piece"),
        ({"valid/a.jpg": PHOTO, "valid/a.xml": VOC}, "no train split"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, files, cause):
    with pytest.raises(PicklineError, match=cause):
        read_dataset(saved(tmp_path, files), "train")


@pytest.mark.parametrize(
    ("folder", "split", "photos", "pieces"),
    [("cyprus-belt", "train", 163, 1975), ("cyprus-belt", "valid", 46, 548), ("cyprus-voc", "valid", 1, 12)],
)
def test_real_datasets_are_read_whole(real_data, folder, split, photos, pieces):
    dataset = read_dataset(real_data / folder, split)
    labels = [label for photo in dataset.photos for label in photo.labels]
    assert (len(dataset.photos), len(labels), dataset.materials) == (photos, pieces, ("brick", "concrete", "tile"))
    assert all(label.polygons for label in labels)


def test_real_labelme_files_are_read_whole(real_data):
    dataset = read_dataset(real_data / "stacked-belt", "train")
    shapes = sum(len(json.loads(path.read_text())["shapes"]) for path in real_data.glob("stacked-belt/train/*.json"))
    assert (len(dataset.photos), sum(len(photo.labels) for photo in dataset.photos)) == (25, shapes)


def test_held_out_photos_are_never_learnt_from(drawn_photos):
    dataset = read_dataset(drawn_photos, "train")
    learn, check = hold_out(dataset)
    assert (len(learn.photos), len(check.photos)) == (10, 2)
    assert {*learn.photos, *check.photos} == set(dataset.photos)


def test_roboflows_altered_copies_of_a_photo_stay_on_one_side(tmp_path):
    names = [f"{photo}_jpg.rf.{copy}" for photo in range(10) for copy in "abc"]
    files = {f"{name}.{suffix}": content for name in names for suffix, content in (("jpg", PHOTO), ("xml", VOC))}
    learn, check = (
        {p.path.name[0] for p in side.photos} for side in hold_out(read_dataset(saved(tmp_path, files), "train"))
    )
    assert (len(learn), len(check)) == (8, 2)


def test_a_class_with_no_examples_is_named_with_its_file(tmp_path, caplog):
    read_dataset(saved(tmp_path, {"a.jpg": PHOTO, "c.json": coco()}), "train")
    assert "c.json: no example of waste" in caplog.text


@pytest.mark.parametrize(("names", "values"), [("belt\nbrick\ntile", (1, 2)), ("belt\nbrick", (255, 255))])
def test_mask_images_come_back_pixel_for_pixel_with_their_holes(tmp_path, names, values):
    mask = np.zeros((100, 200), np.uint8)
    cv2.circle(mask, (50, 50), 30, values[0], 12)
    cv2.fillPoly(mask, [np.array([[120, 0], [199, 40], [130, 99]])], values[1])
    files = {
        "images/train/a.png": PHOTO,
        "masks/train/a.png": cv2.imencode(".png", mask)[1].tobytes(),
        "classes.txt": names,
    }
    dataset = read_dataset(saved(tmp_path, files), "train")
    (photo,) = dataset.photos
    assert np.array_equal(classes_of(photo, dataset.materials), np.where(mask == 255, 1, mask))


def test_labelled_and_empty_photos_are_each_held_out_in_the_same_share(tmp_path):
    files = {f"{number}.jpg": PHOTO for number in range(120)} | {f"{number}.xml": VOC for number in range(20)}
    _, check = hold_out(read_dataset(saved(tmp_path, files), "train"))
    assert sorted(bool(photo.labels) for photo in check.photos) == [False] * 15 + [True] * 3
