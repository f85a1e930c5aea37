"""The pictures that a line keeps, and what becomes of an operator's names for them."""

import io
import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from pickline.config.effective import effective_config
from pickline.console.review import Doubt, Review
from pickline.console.review_editor import ReviewEditor
from pickline.console.review_export import export_corrections
from pickline.console.review_folder import adopt_review_folder
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.datasets.formats.read import read_dataset
from pickline.journal.pictures import read_pictures
from pickline.photos import decode_photo, read_photo
from pickline.twin.broker import free_port
from tests.support.colour_models import PURPLE, RED, YELLOW
from tests.support.commands import json_of

RELEASED_REVIEW = Path(__file__).parents[1] / "released/line/state/review"
CONFIG = """name = "test"
state_dir = "state"
[camera]
source = "frames"
[belt]
corners_px = [[0, 0], [0, 160], [320, 160], [320, 0]]
width_mm = 160
length_mm = 320
speed_mm_s = 480
[console]
port = {port}
"""


@pytest.fixture
def config(tmp_path, colour_models):
    """A recording of a brick, and of two neighbours whose materials the line does not know."""
    belt = np.random.default_rng(0).integers(20, 70, (160, 1000, 1), np.uint8).repeat(3, axis=2)
    for x, y, colour in ((560, 60, RED), (420, 10, PURPLE), (420, 100, YELLOW)):
        belt[y : y + 40, x : x + 40] = colour
    (tmp_path / "frames").mkdir()
    for number in range(42):
        left = 680 - 16 * number
        cv2.imwrite(str(tmp_path / f"frames/{number}.bmp"), belt[:, left : left + 320])
    (tmp_path / "line.toml").write_text(CONFIG.format(port=free_port()))
    return tmp_path / "line.toml"


def run(config):
    """The ids of the pieces by their true colour, and their materials."""
    line = effective_config(config)
    events = []
    with closing(open_source(line.camera)) as source, start(line, source, [events.append], console=True) as daemon:
        daemon.run()
    pieces = [event for event in events if event["event"] == "piece"]
    pictures = read_pictures(line.state_dir, [piece["id"] for piece in pieces], 99)
    return {colour_in(jpeg): piece for piece, jpeg in zip(pieces, pictures, strict=True)}


def colour_in(jpeg):
    image = decode_photo(jpeg, "a picture")
    middle = image[len(image) // 2, len(image) // 2].astype(int)
    return min((RED, PURPLE, YELLOW), key=lambda colour: np.abs(middle - colour).sum())


def materials(pieces):
    return {colour: piece["material"] for colour, piece in pieces.items()}


def test_a_name_from_the_console_teaches_the_line_and_an_undo_takes_it_back(config):
    pieces = run(config)
    assert materials(pieces) == {RED: "brick", PURPLE: "unknown", YELLOW: "unknown"}
    review_editor = ReviewEditor(effective_config(config))
    assert sorted(each.id for (each,) in review_editor.groups()) == sorted(
        pieces[each]["id"] for each in (PURPLE, YELLOW)
    )
    correction = review_editor.name([pieces[PURPLE]["id"]], "wood", [], teach=True)
    assert review_editor.name([pieces[PURPLE]["id"]], "Wood", [], teach=True) == correction
    assert materials(run(config))[PURPLE] == "wood"
    review_editor.undo(correction.number)
    assert review_editor.examples.counts() == {}


def test_an_undo_works_when_the_examples_can_no_longer_undo_that_change(config, monkeypatch):
    monkeypatch.setattr("pickline.vision.examples.CHANGES_KEPT", 1)
    pieces = run(config)
    review_editor = ReviewEditor(effective_config(config))
    first = review_editor.name([pieces[PURPLE]["id"]], "wood", [], teach=True)
    review_editor.name([pieces[YELLOW]["id"]], "glass", [], teach=True)
    review_editor.undo(first.number)
    assert review_editor.examples.counts() == {"glass": 1}


def test_two_corrected_neighbours_are_exported_with_one_label_each(config, tmp_path):
    pieces = run(config)
    review_editor = ReviewEditor(effective_config(config))
    names = {PURPLE: "wood: =1", YELLOW: "glass"}
    for colour, name in names.items():
        review_editor.name([pieces[colour]["id"]], name, [], teach=False)
    archive = io.BytesIO()
    export_corrections(review_editor.review(), archive, ["brick"])
    zipfile.ZipFile(archive).extractall(tmp_path)
    photos = {photo.path.stem: photo for photo in read_dataset(tmp_path / "corrections", "train").photos}
    for colour, name in names.items():
        photo = photos[pieces[colour]["id"]]
        (label,) = photo.labels
        coloured = np.ptp(read_photo(photo.path), axis=2) > 80
        x, y, width, height = cv2.boundingRect(coloured.astype(np.uint8))
        assert (label.material, photo.size) == (name, (320, 320))
        assert label.box == pytest.approx((x, y, x + width, y + height), abs=2), "only that piece shows"
    (taught,) = json_of("teach", "--labelled", tmp_path / "corrections", "--examples", tmp_path / "other.sqlite")
    assert taught["totals"] == {"wood: =1": 1, "glass": 1}


def test_the_review_keeps_to_its_size_and_keeps_the_corrections(tmp_path):
    review = Review(str(tmp_path))
    doubts = [Doubt(str(number), number, "tile", 0.5, bytes(10_000), bytes(26_000), [], 608) for number in range(50)]
    review.add(doubts[:5], 1)
    with review.opened() as records:
        records.correct([doubt.id for doubt in doubts[:5]], "tile", 0, None)
    assert review.add(doubts[5:], 1)
    with review.opened() as records:
        kept = [doubt.unix_ms for doubt in records.waiting(99)]
    assert (kept[0], 15 < len(kept) < 25) == (49, True)
    assert not review.add([], 0.1)
    with review.opened() as records:
        assert records.counts() == (0, 5)


def test_old_records_that_cannot_be_read_stay_and_the_rest_move_once(tmp_path):
    folder = shutil.copytree(RELEASED_REVIEW, tmp_path / "review")
    (folder / "c80e7ca692d8-2.jpg").write_bytes(b"cut short")
    shutil.copy(folder / "c80e7ca692d8-7.corrected.json", folder / "c80e7ca692d8-7.waiting.json")
    review = Review(str(tmp_path))
    for _ in range(2):
        adopt_review_folder(review)
    with review.opened() as records:
        assert (records.counts(), len(records.corrections())) == ((1, 1), 1)
    assert sorted(file.name for file in folder.iterdir()) == ["c80e7ca692d8-2.jpg", "c80e7ca692d8-2.waiting.json"]
