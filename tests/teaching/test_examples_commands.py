"""`pickline examples`, and a file of examples as a dataset."""

import cv2
import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline.teaching.as_dataset import is_examples_file, write_as_dataset
from pickline.vision.examples import Examples
from pickline.vision.naming import NO_PIECE
from tests.support.colour_models import BLUE, GREEN, PURPLE, RED, YELLOW, piece
from tests.support.commands import json_of, output_of
from tests.support.painted import BELT

pytestmark = pytest.mark.usefixtures("colour_models")

VIOLET = (200, 30, 180)


@pytest.fixture
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Examples("plant.sqlite")
    made.add([piece("Wood", PURPLE, VIOLET), piece("Wood", (180, 30, 200))])
    made.add([piece("foam", YELLOW), piece(NO_PIECE, GREEN)])
    return made


def near(colour, step):
    return colour[0] + step, colour[1] + step // 2, colour[2] - step


def test_the_list_shows_materials_changes_and_on_request_each_piece(examples):
    rows = [line.split() for line in output_of("examples", "list", "plant.sqlite").splitlines()]
    assert rows[1:4] == [["Wood", "2", "3"], ["foam", "1", "1"], ["no", "piece", "1", "1"]]
    assert " ".join(rows[-1]).endswith("added 2 Wood")
    listed = output_of("examples", "list", "plant.sqlite", "--material", "wood", "--sheet", "wood.jpg")
    assert [line.split()[0] for line in listed.splitlines()[1:]] == [each.id for each in examples.pieces()[:2]]
    sheet = cv2.imread("wood.jpg").astype(int)
    assert (sheet[..., 0] - sheet[..., 1] > 100).mean() > 0.3
    assert not (sheet[..., 1] - sheet[..., 0] > 100).any()


def test_a_piece_and_a_material_are_removed_and_come_back(examples):
    first = json_of("examples", "list", "plant.sqlite")[0]["pieces"][0]
    said = output_of("examples", "remove", "plant.sqlite", "--piece", first["id"], "--material", "No Piece")
    assert "removed 1 no piece, 1 Wood" in said
    assert examples.counts() == {"Wood": 1, "foam": 1}
    output_of("examples", "undo", "plant.sqlite")
    assert examples.counts() == {"Wood": 3, "foam": 1, NO_PIECE: 1}
    assert json_of("examples", "undo", "plant.sqlite", 1)[0]["undone"]["description"] == "added 2 Wood"
    assert examples.counts() == {"foam": 1, NO_PIECE: 1}


def test_a_copy_adds_to_another_lines_examples_and_keeps_each_piece_together(examples, tmp_path):
    belt = "".join(f"{key} = {value}\n" for key, value in BELT.items())
    (tmp_path / "two.toml").write_text(f'name = "two"\n[camera]\nsource = "rtsp://127.0.0.1/two"\n[belt]\n{belt}')
    theirs = Examples(tmp_path / "two.state/examples.sqlite")
    theirs.add([piece("WOOD", BLUE)])
    output_of("examples", "copy", "plant.sqlite", "two.toml", "--material", "wood")
    assert [(each.material, each.examples) for each in theirs.pieces()] == [("WOOD", 1), ("WOOD", 2), ("WOOD", 1)]
    output_of("examples", "copy", "plant.sqlite", "two.toml")
    assert theirs.counts() == {"WOOD": 4, "foam": 1, NO_PIECE: 1}


def test_leaving_each_piece_out_shows_the_materials_that_look_the_same(examples):
    examples.add([piece("clay" if step % 2 else "slate", near(BLUE, 4 * step)) for step in range(8)])
    (result,) = json_of("examples", "check", "plant.sqlite")
    assert result["names"]["Wood"] == {"Wood": 2}
    assert {(each["material"], each["named"]) for each in result["confused"]} == {("clay", "slate"), ("slate", "clay")}
    assert result["unchecked"] == ["foam", NO_PIECE]
    assert "of clay is named slate" in output_of("examples", "check", "plant.sqlite")


def test_a_pieces_own_other_pictures_do_not_vouch_for_it(examples):
    examples.add([piece("Wood", RED, near(RED, 3), near(RED, 6))])
    assert json_of("examples", "check", "plant.sqlite")[0]["names"]["Wood"] == {"Wood": 2, "brick": 1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("list none.sqlite", "no such file of examples"),
        ("list plant.sqlite --sheet plant.sqlite", "ends in .jpg"),
        ("remove plant.sqlite", "Say what to remove"),
        ("remove plant.sqlite --material foam --material stone", "no examples of 'stone'.*Wood, foam, no piece"),
        ("remove plant.sqlite --piece 123", "has no piece '123'"),
        ("undo plant.sqlite 7", "no change 7 to undo"),
        ("copy plant.sqlite ./plant.sqlite", "nothing to copy"),
        ("copy none.sqlite new.sqlite", "no such file of examples"),
    ],
)
def test_a_mistake_gets_its_cause_and_changes_nothing(examples, tmp_path, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(PicklineError, match=cause):
        output_of("examples", *arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_examples_are_a_dataset_in_which_a_pieces_pictures_share_a_cluster(examples, tmp_path):
    assert is_examples_file(examples.path)
    assert not is_examples_file(tmp_path)
    photos = read_dataset(write_as_dataset(examples, tmp_path / "dataset"), "train").photos
    assert all(photo.named_whole for photo in photos)
    clusters = sorted((photo.cluster, photo.labels[0].material) for photo in photos)
    assert clusters == [(0, "Wood"), (0, "Wood"), (1, "Wood"), (2, "foam")]
    examples.remove(examples.pieces()[:1])
    assert len(read_dataset(write_as_dataset(examples, tmp_path / "dataset"), "train").photos) == 2
    examples.remove(examples.pieces()[:1])
    with pytest.raises(PicklineError, match="at least 2 materials"):
        write_as_dataset(examples, tmp_path / "dataset")


def test_a_line_keeps_the_last_examples_of_a_material_without_which_it_could_not_start(examples, tmp_path):
    belt = "".join(f"{key} = {value}\n" for key, value in BELT.items())
    head = f'name = "one"\n[camera]\nsource = "rtsp://127.0.0.1/one"\n[belt]\n{belt}'
    recipe = "[recipe]\nFoam = { bin = 1 }\nbrick = { bin = 2 }\nunknown = { bin = 3 }"
    (tmp_path / "one.toml").write_text(f'{head}[model]\nexamples = "plant.sqlite"\n{recipe}')
    examples.add([piece("brick", RED), piece("unknown", BLUE)])
    output_of("examples", "undo", "one.toml")
    for command in ("remove one.toml --material foam", "undo one.toml"):
        with pytest.raises(PicklineError, match="last examples of Foam"):
            output_of("examples", *command.split())
    assert examples.counts() == {"Wood": 3, "foam": 1, NO_PIECE: 1}
    examples.add([piece("foam", near(YELLOW, 8))])
    output_of("examples", "undo", "one.toml", 2)
    assert examples.counts() == {"Wood": 3, "foam": 1}
