"""The file of a plant's own examples."""

import sqlite3
from contextlib import closing

import pytest

from pickline.errors import PicklineError
from pickline.vision.examples import Examples, load_embedder, load_namer
from tests.support.colour_models import BLUE, GREEN, PURPLE, RED, YELLOW, piece, plain, write_embedder

pytestmark = pytest.mark.usefixtures("colour_models")


def names(examples, *colours):
    namer = load_namer(load_embedder(), examples.path)
    return [namer.name(plain(colour))[0] for colour in colours]


def change(examples, statement):
    with closing(sqlite3.connect(examples.path)) as database, database:
        database.execute(statement)


@pytest.fixture
def examples(tmp_path):
    made = Examples(tmp_path / "new folder/plant #1?.examples")
    made.add([piece("Wood", PURPLE)])
    return made


def test_a_taught_material_is_named_and_the_shipped_ones_stay(examples):
    assert names(examples, PURPLE, RED, GREEN, BLUE, YELLOW) == ["Wood", "brick", "concrete", "tile", "unknown"]


def test_own_examples_outrank_shipped_materials_and_counter_examples(examples):
    examples.add([piece("foam", YELLOW), piece("BRICK", BLUE), piece("Unknown", GREEN)])
    assert names(examples, YELLOW, BLUE, GREEN, RED) == ["foam", "brick", "unknown", "brick"]
    assert load_namer(load_embedder(), examples.path).materials == ("brick", "concrete", "tile", "Wood", "foam")


def test_a_taught_material_leaves_alone_what_is_much_nearer_to_a_shipped_example(examples):
    orange = (30, 80, 190)
    examples.add([piece("terracotta", orange)])
    assert names(examples, orange, (30, 55, 190), RED) == ["terracotta", "terracotta", "brick"]


def test_one_stray_example_does_not_take_a_shipped_materials_pieces(examples):
    stray = (30, 50, 190)
    examples.add([piece("Wood", (200, 30, 180)), piece("Wood", stray)])
    assert names(examples, (30, 41, 190), PURPLE) == ["brick", "Wood"]
    examples.add([piece("terracotta", stray)])
    assert names(examples, (30, 41, 190)) == ["terracotta"]


def test_a_line_can_start_while_its_first_batch_is_being_watched(tmp_path):
    examples = Examples(tmp_path / "examples.sqlite")
    with examples.reserved():
        assert names(examples, RED, PURPLE) == ["brick", "unknown"]


def test_a_material_is_added_to_in_any_spelling_and_a_picture_is_held_once(examples):
    examples.add([piece(" WOOD ", PURPLE, (200, 30, 180))])
    assert examples.counts() == {"Wood": 2}


def test_teaching_the_same_pictures_again_corrects_their_material(examples):
    examples.add([piece("../étain/ü", PURPLE)])
    assert names(examples, PURPLE) == ["../étain/ü"]
    assert [path.name for path in examples.path.parent.parent.rglob("*") if path.is_file()] == [examples.path.name]


@pytest.mark.parametrize("name", ["", " ", "x" * 65, "wo\0od", "\udcff", "Piece", "*", "No piece"])
def test_a_name_that_could_not_stand_in_a_recipe_is_refused_and_nothing_is_added(examples, name):
    with pytest.raises(PicklineError, match=r"no name for a material|a meaning of its own"):
        examples.add([piece("foam", YELLOW), piece(name, RED)])
    assert examples.counts() == {"Wood": 1}


@pytest.mark.parametrize("limit", ["MOST_EXAMPLES", "MOST_MATERIALS"])
def test_a_batch_over_a_limit_is_refused_whole(examples, monkeypatch, limit):
    monkeypatch.setattr(f"pickline.vision.examples.{limit}", 2)
    with pytest.raises(PicklineError, match="would hold 3 examples of 3 materials"):
        examples.add([piece("foam", YELLOW), piece("stone", RED)])
    assert examples.counts() == {"Wood": 1}


def test_each_embedder_embeds_a_picture_once(examples, tmp_path, monkeypatch):
    def embedded_by(name):
        """The number of coloured pictures that it is given."""
        embedder = load_embedder(name)
        run = embedder.run
        colours = set()
        monkeypatch.setattr(embedder, "run", lambda image: colours.add(tuple(image[0, 0])) or run(image))
        load_namer(embedder, examples.path)
        return len(colours - {(0, 0, 0)})

    later = str(write_embedder(tmp_path / "later.onnx", network="a later one"))
    assert [embedded_by(name) for name in ("embedder", "embedder", later, later)] == [1, 0, 1, 0]
    examples.add([piece("foam", YELLOW)])
    assert embedded_by("embedder") == 1


def test_a_file_that_cannot_be_written_is_still_used(examples, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **_: connect(f"{path.as_uri()}?mode=ro", uri=True))
    assert names(examples, PURPLE) == ["Wood"]
    with pytest.raises(PicklineError, match="cannot use the examples: attempt to write a readonly database"):
        examples.add([piece("foam", YELLOW)])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda examples: examples.path.write_bytes(examples.path.read_bytes()[:6000]), "is damaged"),
        (lambda examples: examples.path.write_text("name = 'line1'\n" * 50), "is no file of examples"),
        (lambda examples: change(examples, "PRAGMA application_id = 7"), "is no file of examples"),
        (lambda examples: change(examples, "PRAGMA user_version = 3"), "format 3 are newer than this pickline"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_named_and_left_as_it_is(examples, damage, cause):
    damage(examples)
    before = examples.path.read_bytes()
    for use in (lambda: names(examples, RED), lambda: examples.add([piece("foam", YELLOW)])):
        with pytest.raises(PicklineError, match=cause):
            use()
    assert examples.path.read_bytes() == before


def test_a_damaged_picture_or_embedding_is_named(examples):
    names(examples, RED)
    change(examples, "UPDATE embeddings SET embedding = x'00'")
    with pytest.raises(PicklineError, match="an embedding is cut short"):
        names(examples, RED)
    change(examples, "DELETE FROM embeddings")
    change(examples, "UPDATE examples SET picture = substr(picture, 1, 300)")
    with pytest.raises(PicklineError, match="the picture of example 1 has changed"):
        names(examples, RED)


def test_a_missing_file_is_named_and_not_made(tmp_path):
    with pytest.raises(PicklineError, match="no such file of examples"):
        names(Examples(tmp_path / "wood.sqlite"), RED)
    assert list(tmp_path.iterdir()) == []
