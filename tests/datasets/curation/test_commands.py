"""`pickline data`, as far as it needs no training libraries."""

import base64
import itertools
import json

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow
from typer.testing import CliRunner

from pickline.cli.main import app
from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline.photos import read_photo
from pickline.survey.tags import position_of
from tests.datasets.test_read import LABELME, NAMES, OUTLINE, PHOTO, VOC, coco, saved
from tests.datasets.test_users_files import RING, encoded

_SERIALS = itertools.count()


def data(*arguments, status=0):
    result = CliRunner().invoke(app, ["data", *map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def photo():
    """With bytes of its own."""
    return PHOTO + b"\0" * next(_SERIALS)


def aidcon(numbers):
    """The fields of the paper's Table 3, and no others."""
    images = [
        {"id": n, "width": 200, "height": 100, "file_name": f"{n}.jpg", "hasCategories": [5], "clusterID": n // 2}
        for n in numbers
    ]
    shape = {"category_id": 5, "segmentation": [[20, 10, 60, 10, 40, 50]], "bbox": [20, 10, 40, 40]}
    notes = [{"id": n, "image_id": n, **shape} for n in numbers]
    return json.dumps({"images": images, "annotations": notes, "categories": [{"id": 5, "name": "compactor "}]})


def each(pattern, content):
    """Ten files: two each in train, valid and test, and four in no split."""
    folders = ["train", "valid", "test", "more", "others"]
    return {pattern.format(folder, n): content or photo() for folder in folders for n in range(2)}


FORMATS = {
    "yolo": each("images/{}/{}.jpg", None) | each("labels/{}/{}.txt", OUTLINE) | {"data.yaml": NAMES},
    "voc": each("{}/{}.jpg", None) | each("{}/{}.xml", VOC),
    "voc lists": each("JPEGImages/{}{}.jpg", None)
    | each("Annotations/{}{}.xml", VOC)
    | {f"ImageSets/Main/{name}.txt": f"{name}0\n{name}1" for name in ("train", "valid", "test")},
    "labelme": each("{}/{}.jpg", None) | each("{}/{}.json", LABELME),
    "masks": each("{}/images/{}.jpg", None) | each("{}/masks/{}.png", encoded(RING)) | {"classes.txt": "belt\nbrick"},
    "class folders": {n.replace("/0/", "/brick/").replace("/1/", "/test/"): photo() for n in each("{}/{}/a.jpg", "x")},
    "aidcon": {f"images/{n}.jpg": photo() for n in range(10)}
    | {"annotations/train.json": aidcon(range(6)), "annotations/test.json": aidcon(range(6, 10))},
}


def shapes(photo):
    return [(x.material, np.round(x.box, 2).tolist(), [p.round(2).tolist() for p in x.polygons]) for x in photo.labels]


@pytest.mark.parametrize("form", FORMATS)
def test_a_split_keeps_every_photo_with_its_labels_and_leaves_the_source_alone(tmp_path, form):
    source, out = saved(tmp_path / "source", FORMATS[form]), tmp_path / "out"
    before, known = contents(source), [shapes(each) for each in read_dataset(source, "train").photos]
    result = data("split", source, "--out", out, "--exact")
    sides = {side: read_dataset(out, side).photos for side in ("train", "valid", "test")}
    photos = [each for side in sides.values() for each in side]
    assert contents(source) == before
    assert sorted(p.path.read_bytes() for p in photos) == sorted(b for p, b in before.items() if p.suffix == ".jpg")
    assert all(shapes(each) in known for each in photos)
    assert {name: len(side) for name, side in sides.items()} == {n: s["photos"] for n, s in result["splits"].items()}
    clusters = [{each.cluster for each in side} for side in sides.values()]
    assert sum(map(len, clusters)) == len(set.union(*clusters)) == (5 if form == "aidcon" else 10)
    assert data("check", out, "--exact") == {"photos": 10, "counts": {}, "problems": []}


def test_a_split_has_aidcons_fields_and_category_ids(tmp_path):
    data("split", saved(tmp_path / "source", FORMATS["aidcon"]), "--out", tmp_path / "out", "--random")
    written = json.loads((tmp_path / "out/train/_annotations.coco.json").read_text())
    assert written["categories"] == [{"id": 5, "name": "compactor"}]
    assert [image["hasCategories"] for image in written["images"]] == [[5]] * 7
    assert len({image["clusterID"] for image in written["images"]}) == 7


def test_a_photo_that_no_label_file_lists_is_kept_and_is_no_empty_belt(tmp_path):
    source = saved(tmp_path / "source", FORMATS["aidcon"] | {"images/new.jpg": photo()})
    data("split", source, "--out", tmp_path / "out", "--exact", "--test", 0)
    assert len(list(tmp_path.glob("out/*/unlabelled/new.jpg"))) == 1
    assert sum(len(read_dataset(tmp_path / "out", side).photos) for side in ("train", "valid")) == 10


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("split source --exact --out taken", "there already"),
        ("split source --exact --out source/new", "lies inside"),
        ("split source --exact --out new", "2 splits need as many clusters"),
        ("blur source --no-faces --out new --hide window", "No region is labelled window"),
        ("stats source --out taken/notes.txt", "there already"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(tmp_path, monkeypatch, arguments, cause):
    files = {"source/a.jpg": PHOTO, "source/b.jpg": PHOTO, "source/a.xml": VOC, "taken/notes.txt": "mine"}
    before = contents(saved(tmp_path, files))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PicklineError, match=cause):
        data(*arguments.split())
    assert contents(tmp_path) == before


def test_check_names_every_problem_and_stops_at_none(tmp_path):
    def drawn(*outlines):
        return json.dumps({"shapes": [{"label": name, "points": points} for name, points in outlines]})

    bar, crossing = [[0, 0], [9, 0], [90, 90], [81, 90]], [[90, 0], [81, 0], [0, 90], [9, 90]]
    files = {
        "train/a.jpg": PHOTO,
        "train/a.json": drawn(("rebar", bar), ("rebar", crossing)),
        "valid/a.jpg": PHOTO,
        "valid/a.json": drawn(("rebar", bar), ("wood", bar[::-1])),
        "valid/b.jpg": photo() + b"\0",
        "valid/b.json": drawn(("wood", [[300, 0], [340, 0], [320, 9]])),
        "valid/c.jpg": PHOTO[:-900],
    }
    problems = data("check", saved(tmp_path, files), "--exact", status=1)["problems"]
    assert [(each["kind"], *each["photos"]) for each in problems] == [
        ("unreadable",),
        ("leak", "train/a.jpg", "valid/a.jpg"),
        ("conflict", "train/a.jpg", "valid/a.jpg"),
        ("doubled", "valid/a.jpg"),
        ("outside", "valid/b.jpg"),
    ]


def test_one_folder_given_for_two_splits_is_a_leak(tmp_path):
    files = {"images/a.jpg": PHOTO, "labels/a.txt": OUTLINE, "data.yaml": "train: images\nval: images\n" + NAMES}
    assert data("check", saved(tmp_path, files), "--exact", status=1)["counts"] == {"leak": 1}


def test_check_finds_the_two_pairs_in_trashnet(real_data):
    problems = data("check", real_data / "trashnet", "--exact", status=1)["problems"]
    assert sorted((each["kind"], *(name.split("/")[-1] for name in each["photos"])) for each in problems) == [
        ("conflict", "glass115.jpg", "metal91.jpg"),
        ("conflict", "glass389.jpg", "plastic332.jpg"),
        ("leak", "glass389.jpg", "plastic332.jpg"),
    ]


def test_stats_count_classes_sizes_and_pieces_and_keep_names_as_text(tmp_path):
    files = {"a.jpg": PHOTO, "b.jpg": PHOTO, "a.xml": VOC.replace("brick", "&lt;b&gt;")}
    for _ in range(2):
        figures = data("stats", saved(tmp_path / "source", files), "--out", tmp_path / "stats.html")
    assert figures["splits"] == {"no split": {"photos": 2, "unlabelled": 0, "pieces": {"<b>": 1}}}
    assert (figures["pieces_per_photo"], figures["piece_sizes_px"]) == ({"0": 1, "1": 1}, {"40": 1})
    assert "<td>&lt;b&gt;<td>1<td><i" in (tmp_path / "stats.html").read_text()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_blur_hides_what_is_marked_and_leaves_no_tag_or_embedded_picture(tmp_path, suffix):
    tags, pixels = Pillow.Exif(), np.repeat(read_photo(saved(tmp_path, {"a": PHOTO}) / "a")[..., :1], 3, axis=2)
    tags[0x8825], tags[0x10E] = {1: "N", 2: (40.0, 0.0, 0.0), 3: "E", 4: (30.0, 0.0, 0.0)}, "the secret site"
    picture = encoded(
        pixels, {"jpg": "JPEG", "tif": "TIFF"}.get(suffix, suffix), exif=tags.tobytes(), xmp=b"<a>secret</a>"
    )
    labels = json.loads(LABELME) | {"imageData": base64.b64encode(picture).decode()}
    for name, left in (("Number_Plates", 100), ("window", 150)):
        labels["shapes"].append({"label": name, "shape_type": "rectangle", "points": [[left, 20], [left + 40, 60]]})
    source = saved(tmp_path / "source", {f"a.{suffix}": picture, "a.json": json.dumps(labels), "geo.txt": "secret"})
    result = data("blur", source, "--out", tmp_path / "out", "--no-faces", "--hide", "window")
    (copy,) = read_dataset(tmp_path / "out", "train").photos
    assert (result["marked_regions"], result["positions_removed"], position_of(copy.path)) == (2, 1, None)
    assert [label.material for label in copy.labels] == ["brick"]
    assert not any(word in file for file in contents(tmp_path / "out").values() for word in (b"secret", b"imageData"))
    before, after = read_photo(source / f"a.{suffix}"), read_photo(copy.path)
    assert max(after[20:60, left : left + 40].std() for left in (100, 150)) < before.std() / 4
    assert cv2.absdiff(before, after)[:, :90].mean() < 2


@pytest.mark.parametrize("form", FORMATS)
def test_a_mark_drawn_beside_a_photo_is_hidden_and_costs_no_label(tmp_path, form):
    source, sides = saved(tmp_path / "source", FORMATS[form]), ("train", "test")
    before = [[shapes(each) for each in read_dataset(source, side).photos] for side in sides]
    marked = read_dataset(source, "train").photos[0].path
    labels = json.loads(LABELME) if form == "labelme" else {"shapes": []}
    labels["shapes"].append({"label": "private", "shape_type": "rectangle", "points": [[100, 20], [140, 60]]})
    marked.with_suffix(".json").write_text(json.dumps(labels))
    assert data("blur", source, "--out", tmp_path / "out", "--no-faces")["marked_regions"] == 1
    after = [read_dataset(tmp_path / "out", side).photos for side in sides]
    assert [[shapes(each) for each in side] for side in after] == before
    assert read_photo(after[0][0].path)[20:60, 100:140].std() < read_photo(marked)[20:60, 100:140].std() / 4


def test_a_blurred_copy_keeps_the_credit_of_a_coco_file_and_not_its_place(tmp_path):
    info = {"contributor": "A. Builder", "description": "Quarry Lane", "location": [40.1, 30.2]}
    source = saved(tmp_path / "source", {"a.jpg": PHOTO, "c.json": json.dumps(json.loads(coco()) | {"info": info})})
    data("blur", source, "--out", tmp_path / "out", "--no-faces")
    assert json.loads((tmp_path / "out/_annotations.coco.json").read_text())["info"] == {"contributor": "A. Builder"}


def test_an_empty_list_of_classes_keeps_sites_unlabelled_in_the_copy_too(tmp_path, caplog):
    source = saved(tmp_path / "source", {f"{site}/{n}.jpg": photo() for site in ("quarry", "dock") for n in range(5)})
    data("check", source, "--exact")
    assert "Folders taken for classes: dock, quarry" in caplog.text
    (source / "classes.txt").touch()
    data("split", source, "--out", tmp_path / "out", "--exact")
    splits = data("stats", tmp_path / "out", "--out", tmp_path / "stats.html")["splits"]
    assert [(each["unlabelled"], each["pieces"]) for each in splits.values()] == [(8, {}), (2, {})]


def test_roboflows_names_in_two_classes_are_no_copies(tmp_path):
    names = ["train/brick/1_jpg.rf.a", "valid/wood/1_jpg.rf.b", "train/wood/2_jpg.rf.c", "valid/wood/2_jpg.rf.d"]
    problems = data("check", saved(tmp_path, {f"{name}.jpg": photo() for name in names}), "--exact", status=1)
    assert [each["photos"] for each in problems["problems"]] == [[f"{name}.jpg" for name in names[2:]]]


def test_a_coco_file_with_no_photos_is_refused(tmp_path):
    saved(tmp_path, {"a.jpg": PHOTO, "c.json": '{"images": [], "annotations": [], "categories": []}'})
    with pytest.raises(PicklineError, match="lists no photos"):
        data("stats", tmp_path / "c.json", "--out", tmp_path / "stats.html")


def test_a_crowd_of_people_is_hidden_too(tmp_path):
    source = saved(tmp_path / "source", {"a.jpg": PHOTO, "c.json": coco(iscrowd=1).replace("brick", "person")})
    assert data("blur", source, "--out", tmp_path / "out", "--no-faces")["marked_regions"] == 1


def test_a_drones_photo_keeps_only_its_pixels(tmp_path, real_data):
    source = saved(tmp_path / "source", {"a.JPG": (real_data / "drone/brighton-beach/DJI_0026.JPG").read_bytes()})
    assert data("blur", source, "--out", tmp_path / "out", "--no-faces")["positions_removed"] == 1
    with Pillow.open(tmp_path / "out/a.JPG") as copy:
        assert [name for name, _ in copy.applist] == ["APP0"]
    assert (tmp_path / "out/a.JPG").read_bytes().count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize("command", ["split", "check", "stats", "blur"])
def test_help_has_an_example(command):
    assert f"Example: pickline data {command}" in CliRunner().invoke(app, ["data", command, "--help"]).stdout
