"""`pickline data label`. The shipped detector finds the pieces, and only the last test loads SAM and SigLIP."""

import functools
import json
import shutil

import cv2
import numpy as np
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.errors import PicklineError
from pickline.geometry import bounds, corners, ious
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline_train.labelling import job
from pickline_train.labelling.command import label
from pickline_train.labelling.sam import LEAST_BOX_PX, SIDE, SamOutliner, crops_for
from pickline_train.labelling.segmenter import words_segmenter
from pickline_train.labelling.words import parse_materials
from tests.support.commands import json_of
from tests.support.drawn import MATERIALS, drawn_photo

SIZE = (512, 320)
WORDS = ("--materials", "brick, concrete, <b>tile")


class BoxesAsOutlines:
    photos = 0
    stop_after = None

    def __init__(self, name):
        pass

    def outlines(self, image, boxes):
        if BoxesAsOutlines.photos == self.stop_after:
            raise PicklineError("stopped")
        BoxesAsOutlines.photos += 1
        return [[corners(*box)] for box in boxes]


class NamerByPaint:
    def __init__(self, descriptions, name):
        self._materials = list(descriptions)

    def names(self, image, pieces):
        centres = [np.reshape(piece.box, (2, 2)).mean(axis=0).astype(int) for piece in pieces]
        return [(self._materials[2 - image[y, x].argmax()], 0.5) for x, y in centres]


compiled_once = functools.cache(lambda name: Runner(Model.load(name), threads=1))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Three photos with no labels. Small stand-ins take the place of SAM and SigLIP."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "SamOutliner", BoxesAsOutlines)
    monkeypatch.setattr(job, "SiglipNamer", NamerByPaint)
    monkeypatch.setattr(job, "Runner", lambda model, threads: compiled_once(model.name))
    monkeypatch.setattr(BoxesAsOutlines, "photos", 0)
    (tmp_path / "photos").mkdir()
    for seed in range(3):
        cv2.imwrite(f"photos/{seed}.png", drawn_photo(seed, SIZE, painted=True)[0])
    return tmp_path / "photos"


def run(*arguments):
    app = typer.Typer()
    app.command()(label)
    result = CliRunner().invoke(app, [*map(str, arguments), "--threads", "1", "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def labels_in(folder):
    return [photo.labels for photo in read_dataset(folder, "train").photos]


def test_photos_become_a_dataset_that_says_it_is_model_labelled(photos, tmp_path):
    result = run(photos, *WORDS)
    for seed, labels in enumerate(labels_in(tmp_path / "labelled")):
        names, outlines = zip(*drawn_photo(seed, SIZE, painted=True)[1], strict=True)
        overlap = ious(np.array([each.box for each in labels]), np.array([bounds(each) for each in outlines]))
        assert len(labels) == len(names)
        assert overlap.max(axis=0).min() > 0.8
        assert [labels[row].material.removeprefix("<b>") for row in overlap.argmax(axis=0)] == list(names)
        assert {(each.model_labelled, each.score) for each in labels} == {(("box", "outline", "material"), 0.5)}
    assert sum(result["pieces"].values()) == result["doubtful_names"] == 12
    sheet = (tmp_path / result["sheet"]).read_text()
    assert (sheet.count("<img"), "<b>" in sheet, "model-labelled" in sheet) == (12 + 3, False, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labelled", "photos"]

    json_of("data", "blur", "labelled", "--no-faces", "--out", "public")
    copy = json.loads((tmp_path / "public/_annotations.coco.json").read_text())
    assert "siglip2" in copy["info"]["model_labelled"]
    assert all(annotation["model_labelled"] for annotation in copy["annotations"])


def test_a_stopped_run_goes_on_and_does_again_only_what_has_changed(photos, tmp_path, monkeypatch):
    with monkeypatch.context() as stopping, pytest.raises(PicklineError, match="stopped"):
        stopping.setattr(BoxesAsOutlines, "stop_after", 2)
        run(photos, *WORDS)
    assert not (tmp_path / "labelled").exists()
    with next(tmp_path.glob(".labelled*")).open("a") as checkpoint:
        checkpoint.write('\n{"key": "cut sh')
    cv2.imwrite(str(photos / "0.png"), drawn_photo(9, SIZE, painted=True)[0])
    run(photos, *WORDS)
    assert BoxesAsOutlines.photos == 2 + 2
    run(photos, *WORDS, "--out", "at-once")
    assert len({(tmp_path / out / "_annotations.coco.json").read_text() for out in ("labelled", "at-once")}) == 1


def test_boxes_get_outlines_and_keep_all_else(photos, tmp_path):
    (photos / "classes.txt").write_text("rebar")
    (photos / "0.txt").write_text("0 .25 .25 .125 .25\n0 .5 .5 .75 .5 .75 .75")
    result = run(photos)
    (boxed, outlined), *others = labels_in(tmp_path / "labelled")
    assert (boxed.material, boxed.box, boxed.model_labelled) == ("rebar", (96, 40, 160, 120), ("outline",))
    assert (len(boxed.polygons[0]), len(outlined.polygons[0]), outlined.model_labelled) == (4, 3, ())
    assert (others, result["model_labelled_photos"]) == ([(), ()], 1)
    with pytest.raises(PicklineError, match="give --relabel"):
        run("labelled", *WORDS, "--out", "again")
    assert "rebar" not in run("labelled", *WORDS, "--relabel", "--out", "again")["pieces"]


def test_a_folder_for_each_material_names_its_pieces(photos, tmp_path):
    for name, material in (("0.png", "wood"), ("1.png", "wood"), ("2.png", "rubber")):
        (photos / material).mkdir(exist_ok=True)
        shutil.move(photos / name, photos / material)
    assert run(photos)["pieces"] == {"wood": 8, "rubber": 4}
    assert [len(labels) for labels in labels_in(tmp_path / "labelled")] == [4, 4, 4]


def test_examples_name_the_pieces(photos, painted_photos, tmp_path):
    taught = shutil.copytree(painted_photos, tmp_path / "taught")
    (taught / "data.yaml").write_text("names: [red, green, blue]")
    json_of("teach", "--labelled", taught, "--per-material", 10, "--examples", "examples.sqlite")
    names = [name for seed in range(3) for name, _ in drawn_photo(seed, SIZE, painted=True)[1]]
    expected = {colour: names.count(name) for colour, name in zip(("red", "green", "blue"), MATERIALS, strict=True)}
    assert run(photos, "--examples", "examples.sqlite")["pieces"] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "Say what the pieces can be"),
        (("--materials", " , "), "--materials lists 0"),
        ((*WORDS, "--examples", "x"), "Give only one"),
        (("--examples", "x"), "no such file of examples"),
        ((*WORDS, "--out", "photos"), "is there already"),
        ((*WORDS, "--model", "classifier"), "Give a detector"),
    ],
)
def test_a_mistake_is_named_before_any_work(photos, options, cause):
    with pytest.raises(PicklineError, match=cause):
        run(photos, *options)
    assert BoxesAsOutlines.photos == 0


def test_a_material_may_have_several_descriptions():
    parsed = parse_materials(" brick,Rebar = rusty steel bar; rebar = wire ,")
    assert parsed == {"brick": ["brick"], "Rebar": ["rusty steel bar", "wire"]}


@given(st.lists(st.tuples(*[st.integers(0, 2400)] * 2, *[st.integers(4, 500)] * 2), max_size=20))
def test_each_box_is_in_one_crop_that_shows_it_whole_and_large_enough(rectangles):
    boxes = [(x, y, x + width, y + height) for x, y, width, height in rectangles]
    crops = crops_for(boxes, (4000, 3000))
    assert sorted(number for _, members in crops for number in members) == list(range(len(boxes)))
    for (left, top, right, bottom), members in crops:
        assert 0 <= left < right <= 4000 and 0 <= top < bottom <= 3000
        for x0, y0, x1, y1 in (boxes[number] for number in members):
            assert left <= x0 and top <= y0 and x1 <= right and y1 <= bottom
            assert right - left <= SIDE or max(x1 - x0, y1 - y0) * SIDE / (right - left) >= LEAST_BOX_PX


def test_a_folder_that_holds_no_model_gets_one_message(tmp_path):
    with pytest.raises(PicklineError, match=r"Cannot load the model(?s:.*)--sam"):
        SamOutliner(str(tmp_path))


def test_the_real_models_outline_and_name_a_real_photo_from_words_alone(real_data):
    dataset = read_dataset(real_data / "stacked-belt", "train")
    photo = dataset.photos[6]
    segmenter = words_segmenter(dataset.materials)
    accuracy = Evaluation.of(segmenter, Dataset((photo,), dataset.materials)).accuracy()
    assert {"wood", "rubber"} <= set(accuracy.iou_by_class)
    assert min(accuracy.iou_by_class.values()) > 0.8
