"""Undoing and removing examples, and a running line that follows the changes."""

import hashlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from pickline.errors import PicklineError
from pickline.vision.examples import Examples, TaughtPiece, load_embedder, load_namer
from pickline.vision.examples_database import APPLICATION_ID
from pickline.vision.examples_watcher import ExamplesWatcher
from pickline.vision.naming import NO_PIECE, Classification, materials_of
from pickline.vision.similar_pieces import SimilarPieces
from tests.support.colour_models import BLUE, PURPLE, RED, YELLOW, piece, plain

pytestmark = pytest.mark.usefixtures("colour_models")


@pytest.fixture
def examples(tmp_path):
    return Examples(tmp_path / "examples.sqlite")


def pictures_kept(examples):
    with closing(sqlite3.connect(examples.path)) as database:
        return database.execute("SELECT count(*) FROM examples").fetchone()[0]


def test_any_change_is_undone_alone(examples):
    first = examples.add([piece("wood", PURPLE), piece("wood", BLUE)])
    renaming = examples.add([piece("foam", PURPLE)])
    examples.add([piece("glass", YELLOW)])
    examples.undo(first.id)
    assert examples.counts() == {"foam": 1, "glass": 1}
    examples.undo(renaming.id)
    assert examples.counts() == {"glass": 1}
    assert pictures_kept(examples) == 1
    with pytest.raises(PicklineError, match=f"no change {first.id} to undo"):
        examples.undo(first.id)


def test_undo_brings_back_an_old_name_and_a_removed_piece(examples):
    examples.add([piece("wood", PURPLE, BLUE)])
    examples.add([piece("foam", PURPLE, BLUE)])
    examples.remove(examples.pieces())
    assert examples.counts() == {}
    assert examples.undo().description == "removed 1 foam"
    assert examples.counts() == {"foam": 2}
    examples.undo()
    assert examples.with_pictures(examples.pieces()) == [piece("wood", PURPLE, BLUE)]


def test_old_changes_become_final_and_free_their_pictures(examples, monkeypatch):
    monkeypatch.setattr("pickline.vision.examples.CHANGES_KEPT", 2)
    examples.add([piece("wood", PURPLE), piece("foam", YELLOW)])
    examples.remove(examples.pieces()[:1])
    examples.add([piece("glass", YELLOW)])
    assert pictures_kept(examples) == 2
    examples.add([piece("stone", RED)])
    assert [change.description for change in examples.changes()] == ["added 1 stone", "added 1 glass"]
    examples.undo()
    examples.undo()
    assert examples.counts() == {"foam": 1}
    assert pictures_kept(examples) == 1


def test_a_close_up_that_is_no_picture_is_refused_before_it_can_stop_a_line(examples):
    with pytest.raises(PicklineError, match="close-up of wood: not a picture"):
        examples.add([TaughtPiece("wood", (b"\xff\xd8 cut short",))])
    assert not examples.path.exists()


def test_a_file_of_format_1_keeps_its_examples(examples):
    (picture,) = piece("wood", PURPLE).pictures
    with closing(sqlite3.connect(examples.path)) as database, database:
        database.executescript(f"""
            CREATE TABLE examples (id INTEGER PRIMARY KEY AUTOINCREMENT, material TEXT NOT NULL, piece TEXT NOT NULL,
                unix_ms INTEGER NOT NULL, digest TEXT NOT NULL UNIQUE, picture BLOB NOT NULL);
            CREATE TABLE embeddings (embedder TEXT NOT NULL, example INTEGER NOT NULL REFERENCES examples,
                embedding BLOB NOT NULL, PRIMARY KEY (embedder, example));
            PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = 1;""")
        digest = hashlib.sha256(picture).hexdigest()[:32]
        database.execute("INSERT INTO examples VALUES (1, 'wood', ?, 0, ?, ?)", [digest, digest, picture])
    assert load_namer(load_embedder(), examples.path).name(plain(PURPLE))[0] == "wood"
    examples.undo(examples.add([piece("foam", PURPLE)]).id)
    assert examples.counts() == {"wood": 1}


def test_a_watcher_follows_each_change_with_the_first_namers_network(examples):
    first = load_namer(load_embedder())
    watcher = ExamplesWatcher(first, examples.path)
    assert watcher.poll() is None
    examples.add([piece("wood", PURPLE)])
    taught = watcher.poll()
    assert taught.name(plain(PURPLE))[0] == "wood"
    assert taught.network is first.network
    assert first.name(plain(PURPLE))[0] == "unknown"
    assert watcher.poll() is None
    examples.add([piece("foam", PURPLE)])
    assert watcher.poll().name(plain(PURPLE))[0] == "foam"
    examples.undo()
    assert watcher.poll().name(plain(PURPLE))[0] == "wood"
    examples.path.unlink()
    assert watcher.poll().materials == first.materials


def test_a_watcher_takes_a_file_that_replaces_its_own_and_tries_a_damaged_one_again(examples, tmp_path):
    examples.add([piece("wood", PURPLE)])
    watcher = ExamplesWatcher(load_namer(load_embedder()), examples.path)
    watcher.poll()
    other = Examples(tmp_path / "other.sqlite")
    other.add([piece("wood", BLUE)])
    examples.path.write_bytes(other.path.read_bytes()[:5000])
    for _ in range(2):
        with pytest.raises(PicklineError, match="is damaged"):
            watcher.poll()
    other.path.replace(examples.path)
    namer = watcher.poll()
    assert [namer.name(plain(colour))[0] for colour in (PURPLE, BLUE)] == ["unknown", "wood"]


def test_namers_on_two_threads_take_turns_on_their_network(monkeypatch):
    embedder = load_embedder()
    run = embedder.run
    inside = []

    def run_alone(image):
        inside.append(image)
        time.sleep(0.002)
        assert len(inside) == 1
        return run(inside.pop())

    monkeypatch.setattr(embedder, "run", run_alone)
    first = load_namer(embedder)
    with ThreadPoolExecutor(2) as pool:
        named = pool.map(lambda namer: namer.name(plain(RED))[0], [first, first.with_examples(None)] * 5)
    assert set(named) == {"brick"}


def test_no_piece_is_a_name_that_no_recipe_can_use(examples):
    examples.add([piece(NO_PIECE, PURPLE)])
    namer = load_namer(load_embedder(), examples.path)
    assert namer.name(plain(PURPLE)) == (NO_PIECE, pytest.approx(1, abs=0.01))
    assert materials_of(["piece"], [namer]) == ["brick", "concrete", "tile", "unknown"]


def test_pieces_that_look_alike_are_grouped_and_each_is_embedded_once():
    colours = {"a": YELLOW, "b": PURPLE, "c": (180, 30, 200), "d": (30, 180, 200), "e": (200, 40, 180), "f": BLUE}
    asked = []

    def close_up_of(piece_id):
        asked.append(piece_id)
        return plain(colours[piece_id])

    similar = SimilarPieces(load_namer(load_embedder()))
    assert similar.groups([], close_up_of) == []
    assert similar.groups(list("abcd"), close_up_of) == [["a", "d"], ["b", "c"]]
    assert similar.groups(list("abcdef"), close_up_of) == [["b", "c", "e"], ["a", "d"], ["f"]]
    assert asked == list("abcdef")


@pytest.mark.parametrize(
    ("other_colour", "other_material", "together"),
    [
        ((200, 205, 210), "unknown", False),
        ((40, 40, 40), "unknown", False),
        ((45, 60, 125), "unknown", True),
        ((60, 80, 170), "tile", False),
    ],
)
def test_pieces_of_one_shape_share_a_group_unless_colour_or_material_differ(other_colour, other_material, together):
    close_ups = {"a": plain((60, 80, 170)), "b": plain(other_colour)}
    materials = iter(["brick", other_material])
    colour_blind = SimpleNamespace(
        classification=lambda _: Classification(next(materials), 0.5, np.ones(1), np.ones(4))
    )
    assert SimilarPieces(colour_blind).groups("ab", close_ups.get) == ([["a", "b"]] if together else [["a"], ["b"]])
