"""A classifier renames pieces. The one here goes by a picture's mean colour."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pickline.camera.frame import Frame, Picture
from pickline.config.networks import ClassifierConfig
from pickline.config.schema import Config
from pickline.daemon.config_file import load_config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.errors import PicklineError
from pickline.planning.recipe_book import recipes_of
from pickline.twin.truth import Drive
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.line_models import namers_of
from pickline.vision.naming import materials_of
from tests.cli.test_run import config_for
from tests.support.painted import ColourDetector, Painter, block, config, line_for, pieces_in

SIDE = 64
BLOCKS = [block(100 + 90 * n, 60 + 100 * (n % 3), ("tile", "brick", "concrete")[n % 3]) for n in range(9)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Blue is glass, red is Brick, and green is either."""
    nodes = [
        helper.make_node("Cast", ["pixels"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["levels"], ["colour"], axes=[1, 2], keepdims=0),
        helper.make_node("MatMul", ["colour", "weights"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["chances"]),
        helper.make_node("Concat", ["chances", "colour"], ["output"], axis=1),
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, SIDE, SIDE, 3])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, 5])],
        [numpy_helper.from_array(np.array([[0.1, 0], [0, 0], [0, 0.1]], np.float32), "weights")],
    )
    fields = {"photo_side": SIDE, "mm_per_px": None, "input_size": (SIDE, SIDE), "min_score": 0.8}
    card = Card(task="classify", network="mean colour", materials=("glass", "Brick"), **fields)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(proto, {METADATA_KEY: card.model_dump_json()})
    (path := tmp_path_factory.mktemp("classifier") / "colours.onnx").write_bytes(proto.SerializeToString())
    return path


def with_classifier(model, materials, **keys):
    section = ClassifierConfig(file=str(model), materials=materials)
    settings = {"classifier": section, "model": {"runtime": "onnxruntime"}, **keys}
    return Config.model_validate(config(speed_mm_s=600).model_dump() | settings)


def recipes_for(settings):
    card = ColourDetector.card
    return recipes_of(settings, materials_of(card.materials, namers_of(settings, card)))


def watched(settings):
    """A line, and the pictures that its classifier is given."""
    (namer,), cuts = namers_of(settings, ColourDetector.card), []
    name = namer.name
    namer.name = lambda cut: cuts.append(cut) or name(cut)
    return line_for(settings, namers=(namer,)), cuts


def test_chosen_pieces_are_classified_before_their_last_look_and_a_doubtful_one_is_unknown(model):
    (line, cuts), pieces = watched(with_classifier(model, ["TILE", "concrete"])), []
    for frame in Painter(Drive.steady(600), BLOCKS).frames(3):
        before = len(cuts)
        line.see(frame)
        pieces += line.collect()
        assert len(cuts) == before, "a pick waits for the classifier"
        line.work_ahead()
    expected = [("glass", "tile"), ("brick", None), ("unknown", "concrete")] * 3
    assert [(piece.material, piece.detected_as) for piece in pieces + line.finish()] == expected
    assert [piece.score for piece in pieces[:3]] == pytest.approx([1, 0.9, 0.5], abs=0.03)
    assert 6 < len(cuts) <= 9, "only the three doubtful pieces are named again"


def test_the_piece_is_cut_from_the_frame_at_its_full_resolution(model):
    def finely_striped(frame):
        image = frame.picture.planes[0].repeat(2, axis=0).repeat(2, axis=1)
        image[::2][image[::2, :, 0] > 150] += 20
        return Frame(Picture((image,)), frame.time_s, 0)

    settings = with_classifier(model, ["tile"])
    belt = settings.belt.model_copy(update={"corners_px": np.multiply(settings.belt.corners_px, 2).tolist()})
    line, cuts = watched(settings.model_copy(update={"belt": belt}))
    pieces_in(line, map(finely_striped, Painter(Drive.steady(600), [block(50, 160, "tile", 20, 20)], 0, 0).frames(0.8)))
    blue = cuts[0][..., 0].astype(int)
    assert (blue > 120).mean() == pytest.approx(1 / 1.2**2, abs=0.08)
    assert np.ptp(blue[20:44, SIDE // 2]) >= 12


def test_a_piece_that_no_look_shows_whole_is_named_from_its_best_view(model):
    line, cuts = watched(with_classifier(model, ["tile"]))
    pieces = pieces_in(line, Painter(Drive.steady(600), [block(400, 160, "tile", 700, 200)]).frames(2.5))
    assert ([piece.material for piece in pieces], len(cuts)) == (["glass"], 1)


@pytest.mark.parametrize(
    ("recipe", "taken"),
    [
        ({"Glass": {"bin": 1}, "brick": {"bin": 2}}, ["glass", "brick"]),
        ({"unknown": {"bin": 1}}, ["unknown"]),
        ({"glass": {"keep": True}, "*": {"bin": 1}}, ["brick", "unknown"]),
        ({"unknown": {"keep": True}, "*": {"bin": 1}}, ["glass", "brick"]),
    ],
)
def test_a_recipe_takes_unknown_pieces_only_if_it_says_so(model, recipe, taken):
    (rules,) = recipes_for(with_classifier(model, ["tile"], recipe=recipe)).values()
    assert [name for name in ("glass", "brick", "unknown") if rules.rule_for(name, 0.5)] == taken


@pytest.mark.parametrize(
    ("file", "materials", "recipe", "cause"),
    [
        ("segmenter", ["tile"], {}, "classifier.file, segmenter, is a segmenter. Give a classifier."),
        ("nowhere.onnx", ["tile"], {}, "cannot read the model"),
        (None, ["wood"], {}, "the detector does not know wood. It finds tile, concrete, brick."),
        (None, ["tile"], {"tile": {"bin": 1}}, "renames these pieces, so the line finds concrete, brick, glass, unk"),
        (None, ["tile"], {"metal": {"bin": 1}}, "recipe.metal: the model does not know this material"),
    ],
)
def test_a_wrong_model_or_material_is_named(model, file, materials, recipe, cause):
    with pytest.raises(PicklineError, match=cause):
        recipes_for(with_classifier(file or model, materials, recipe=recipe))


def test_a_shipped_classifier_is_taken_in_the_lines_precision(model, tmp_path, monkeypatch):
    proto = onnx.load(model)
    onnx.save(proto, tmp_path / "classifier.onnx")
    card = json.loads(proto.metadata_props[0].value) | {"precision": "fp16", "target": "tensorrt"}
    helper.set_model_props(proto, {METADATA_KEY: json.dumps(card)})
    (tmp_path / "tensorrt").mkdir()
    onnx.save(proto, tmp_path / "tensorrt/classifier-fp16.onnx")
    monkeypatch.setattr("pickline.models.SHIPPED", tmp_path)
    settings = with_classifier("classifier", ["tile"]).with_model(precision="fp16")
    assert namers_of(settings, ColourDetector.card)[0].network.card.target == "tensorrt"


def test_events_and_the_journal_give_both_names(model, clip, tmp_path):
    section = f'[classifier]\nfile = {json.dumps(str(model))}\nmaterials = ["brick"]\nmin_score = 0.51\n'
    line, events = load_config(config_for(clip, tmp_path, section, '"twin"', '"twin"\nstate_dir = "."')), []
    with closing(open_source(line.camera)) as source, start(line, source, [events.append]) as daemon:
        assert daemon.run()["model"].endswith("mean colour")
    names = [(event["material"], event["detected_as"]) for event in events if event["event"] == "piece"]
    assert ("brick", "brick") in names
    assert all(detected_as is None for material, detected_as in names if material in ("tile", "concrete"))
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as journal:
        assert journal.execute("SELECT material, detected_as FROM pieces ORDER BY number").fetchall() == names
