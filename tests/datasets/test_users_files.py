"""Label files, class folders and pictures as people save them."""

import io
import json
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from pycocotools import mask as coco_mask

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.datasets.masks import classes_of
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.photos import decode_photo, photo_size, read_photo
from tests.datasets.test_read import PHOTO, VOC, YOLO, coco, saved

APART = unicodedata.normalize("NFD", "béton")
RING = np.zeros((100, 200), np.uint8)
RING[10:60, 20:90], RING[20:30, 40:50], RING[90:, 190:] = 1, 0, 1


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    (Pillow.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, kind, **options)
    return file.getvalue()


def classes_in(root, names, split="train", **files):
    dataset = read_dataset(saved(root, dict.fromkeys(names.split(), PHOTO) | files), split)
    assert all(photo.named_whole for photo in dataset.photos)
    return " ".join(photo.labels[0].material for photo in dataset.photos)


@pytest.mark.parametrize(
    ("names", "split", "classes"),
    [
        ("brick/1.jpg wood/1.jpg", "train", "brick wood"),
        ("train/brick/1.jpg train/wood/1.jpg valid/wood/1.jpg", "valid", "wood"),
        ("train/Brick/1.jpg train/test/1.jpg valid/train/1.jpg", "train", "Brick test"),
        ("brick/1.jpg test/1.jpg wood/1.jpg", "train", "brick test wood"),
        ("brick/1.jpg images/1.jpg", "train", "brick images"),
        ("brick/1.jpg labels/1.jpg masks/1.jpg", "train", "brick labels masks"),
        ("brick/train/1.jpg brick/val/1.jpg wood/train/1.jpg", "train", "brick wood"),
        ("all/brick/day1/1.jpg all/brick/day2/1.jpg all/wood/day1/1.jpg", "train", "brick brick wood"),
        ("day1/brick/1.jpg day1/wood/1.jpg day2/brick/1.jpg", "train", "brick wood brick"),
        ("brick/red/1.jpg brick/1.jpg wood/pine/1.jpg", "train", "brick brick wood"),
        ("brick/1.jpg wood/1.jpg loose.jpg unsorted/1.jpg __MACOSX/brick/1.jpg", "train", "brick wood"),
        (f"{APART}/1.jpg wood/1.jpg", "train", "béton wood"),
    ],
)
def test_folders_name_classes(tmp_path, names, split, classes):
    assert classes_in(tmp_path, names, split) == classes


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("day1/1.jpg day2/1.jpg", "no labelled piece"),
        ("2026-01-05/1.jpg 2026-01-06/1.jpg", "no labelled piece"),
        ("DCIM/100MEDIA/1.jpg DCIM/101MEDIA/1.jpg", "no labelled piece"),
        ("train/images/1.jpg train/thumbnails/1.jpg valid/images/1.jpg", "no labelled piece"),
        ("north/1.jpg south/2.jpg notes/1.xml", "no labelled piece"),
        ("north/brick/1.jpg north/wood/1.jpg south/brick/1.jpg", "either south or brick may be a class"),
    ],
)
def test_folders_that_only_file_photos_away_are_no_classes(tmp_path, names, cause):
    with pytest.raises(PicklineError, match=cause):
        classes_in(tmp_path, names)


def test_a_list_of_classes_settles_the_doubt(tmp_path):
    assert classes_in(tmp_path, "north/C20/1.jpg south/C30/1.jpg", **{"classes.txt": "c20\r\nc30"}) == "C20 C30"


def test_a_folder_that_the_list_of_classes_lacks_is_no_class(tmp_path):
    assert classes_in(tmp_path, "brick/1.jpg later/1.jpg wood/1.jpg", **{"classes.txt": "brick\nwood"}) == "brick wood"


def test_photos_set_aside_as_unlabelled_are_no_empty_belt(tmp_path):
    files = dict.fromkeys(["a.jpg", "empty.jpg", "Unlabeled/full.jpg"], PHOTO) | {"a.xml": VOC}
    assert [photo.path.name for photo in read_dataset(saved(tmp_path, files), "train").photos] == ["a.jpg", "empty.jpg"]


def test_a_label_file_that_loses_to_another_is_named(tmp_path, caplog):
    read_dataset(saved(tmp_path, {"a.jpg": PHOTO, "a.xml": VOC, "c.json": coco()}), "train")
    assert "are not read, as their photos have others: a.xml" in caplog.text


@pytest.mark.parametrize(
    "files",
    [
        {"a.jpg": PHOTO, "a.txt": "# made today\n0;0,2;0,3;0,2;0,4;\n;;;;\n", "Classes.TXT": "\ufeff\r\nbéton\r\n"},
        {"a.jpg": PHOTO, "labels/a.txt": "0,0.2,0.3,0.2,0.4", "classes.txt": f"# ours\n0;{APART}\n"},
        {"a.jpg": PHOTO, "a.txt": "0, 0.2, 0.3, 0.2, 0.4", "data.yaml": "Names: [béton]"},
        {"images/a.jpg": PHOTO, "labels/a.txt": YOLO, "classes.txt": "béton", "notes.json": '{"categories": []}'},
        {f"{APART}.jpg": PHOTO, "Béton.xml": VOC.replace("brick", APART).replace("object>", "Object>")},
        {f"{APART}.jpg": PHOTO, "c.json": coco("BÉTON.JPG", image_id="4", iscrowd="0").replace("brick", "béton")},
        {"a.jpg": PHOTO, "test-site.json": coco(segmentation=[20, 10, 60, 10, 40, 50]).replace("brick", "béton")},
    ],
)
def test_each_spelling_gives_the_clean_result(tmp_path, files):
    (photo,) = read_dataset(saved(tmp_path, files), "train").photos
    assert [(label.material, label.box) for label in photo.labels] == [("béton", pytest.approx((20, 10, 60, 50)))]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": YOLO, "classes.txt": "Class names\nbrick"}, "looks like a title"),
        ({"a.txt": "class x y w h\n" + YOLO, "classes.txt": "brick"}, "line 1: 'x' is not a number"),
        ({"c.json": coco()[:70]}, r"c\.json: .*line 1"),
        ({"a.xml": "<annotations><image/></annotations>"}, "a VOC file begins"),
        ({"masks/a.jpg": PHOTO, "classes.txt": "belt\nbrick"}, "export the masks as PNG"),
        ({"masks/a.png": encoded(np.dstack([RING, RING, 0 * RING])), "classes.txt": "belt\nbrick"}, "in colour"),
        ({"c.json": coco(segmentation={"size": [100, 200], "counts": [5, 5]})}, "annotation 1: a run-length mask"),
    ],
)
def test_what_cannot_be_told_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(PicklineError, match=cause):
        read_dataset(saved(tmp_path, {"a.jpg": PHOTO} | files), "train")


def test_every_coco_file_is_read_for_its_own_photos(tmp_path):
    tasks = {f"{task}/{name}": content for task in "ab" for name, content in (("a.jpg", PHOTO), ("c.json", coco()))}
    assert len(read_dataset(saved(tmp_path / "tasks", tasks), "train").photos) == 2
    shared = json.loads(coco("train/a.jpg"))
    shared["images"].append({"id": 5, "file_name": "valid/a.jpg"})
    root = saved(tmp_path / "shared", {"train/a.jpg": PHOTO, "valid/a.jpg": PHOTO, "all.json": json.dumps(shared)})
    assert [photo.path for photo in read_dataset(root, "train").photos] == [root / "train/a.jpg"]


@pytest.mark.parametrize(
    "files",
    [
        {"masks/a.png": encoded(RING.astype(np.uint16))},
        {"masks/a.png": encoded(RING.astype(np.uint16) * 65535)},
        {"masks/a_mask.png": encoded(RING.astype(bool))},
        {"masks/a.tif": encoded(np.dstack([RING] * 3), "TIFF")},
        {"masks/a.png": encoded(np.dstack([RING * 0 + 255, RING * 255]))},
        *(
            {"c.json": coco(bbox=None, segmentation={"size": [100, 200], "counts": counts})}
            for counts in [coco_mask.encode(np.asfortranarray(RING))["counts"].decode()]
        ),
    ],
)
def test_a_mask_in_any_form_comes_back_pixel_for_pixel(tmp_path, files):
    dataset = read_dataset(saved(tmp_path, {"images/a.jpg": PHOTO, "classes.txt": "belt\nbrick"} | files), "train")
    assert np.array_equal(classes_of(dataset.photos[0], dataset.materials), RING)


def test_grey_deep_and_transparent_pictures_are_read_as_they_are_shown():
    grey = RING * 200
    for picture in (grey, grey.astype(np.uint16) * 257, np.dstack([grey] * 3 + [grey * 0])):
        assert np.array_equal(decode_photo(encoded(picture), "a"), np.dstack([grey] * 3))
    erased = decode_photo(encoded(np.dstack([grey] * 3 + [RING * 255])), "a")
    assert np.array_equal(erased[..., 0], np.where(RING, 200, 255))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_turned_pictures_size_is_that_of_its_pixels(tmp_path, kind):
    tags = Pillow.Exif()
    tags[0x112] = 6
    (path := tmp_path / "a").write_bytes(encoded(RING, kind, exif=tags) + b"appended" * (kind == "JPEG"))
    assert photo_size(path) == read_photo(path).shape[1::-1]


def named(name, material="brick", cluster=None):
    return Photo(Path(material, name), (9, 9), (Label(material, (0, 0, 9, 9)),), cluster)


@given(st.lists(st.integers(0, 12), min_size=2, max_size=80).filter(lambda clusters: len(set(clusters)) > 1))
def test_a_cluster_is_held_out_whole_or_not_at_all(clusters):
    dataset = Dataset(tuple(named(f"{n % 7}.jpg", f"class {n // 7}", each) for n, each in enumerate(clusters)), ())
    learn, check = ({photo.cluster for photo in side.photos} for side in hold_out(dataset))
    assert learn and check and not learn & check
    assert learn | check == set(clusters)


def test_photos_of_one_name_in_several_classes_are_different_photos():
    dataset = Dataset(tuple(named("1.jpg", f"class {number}") for number in range(20)), ())
    assert len(hold_out(dataset)[1].photos) == 3
    with pytest.raises(PicklineError, match="2 labelled clusters"):
        hold_out(Dataset(tuple(replace(photo, cluster=1) for photo in dataset.photos), ()))
