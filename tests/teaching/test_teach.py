"""`pickline teach`, and the line that then knows the material."""

import json
import re
import sqlite3
from contextlib import closing

import cv2
import onnx
import pytest

from pickline.daemon.config_file import load_config
from pickline.errors import PicklineError
from pickline.photos import photos_in
from pickline.twin.truth import Drive
from pickline.vision.card import METADATA_KEY
from pickline.vision.line_models import unprepared
from tests.support.colour_models import BLUE, PURPLE, RED, YELLOW, photo_of, write_labelled
from tests.support.commands import json_of, output_of
from tests.support.painted import BELT, LENGTH, WIDTH, Painter, block

pytestmark = pytest.mark.usefixtures("colour_models")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Five blue blocks go by, which the shipped examples call tile."""
    folder = tmp_path_factory.mktemp("frames")
    blocks = [block(60 + 220 * number, 80 + 160 * (number % 2), "tile") for number in range(5)]
    for number, frame in enumerate(Painter(Drive.steady(600), blocks).frames(3)):
        cv2.imwrite(str(folder / f"{number}.jpg"), frame.picture.planes[0])
    return folder


def line_file(folder, frames, more="", **belt_keys):
    belt = "".join(f"{key} = {value}\n" for key, value in (BELT | {"speed_mm_s": 600} | belt_keys).items())
    (folder / "line.toml").write_text(f'name = "one"\n[camera]\nsource = "{frames}"\n[belt]\n{belt}{more}')
    return folder / "line.toml"


def photos(folder, colours):
    folder.mkdir()
    for seed in range(2):
        cv2.imwrite(str(folder / f"{seed}.png"), photo_of(colours, seed, top=60 + 120 * seed)[0])
    return folder


def materials_in(photo, *options):
    return [each["material"] for each in sorted(json_of("predict", photo, *options), key=lambda each: each["box"])]


def test_a_folder_of_photos_teaches_each_piece_in_them(tmp_path):
    (taught,) = json_of("teach", "wood", "--source", photos(tmp_path / "wood", [PURPLE] * 3))
    assert (taught["pieces"], taught["added"], taught["totals"]) == ({"wood": 6}, 6, {"wood": 6})
    sheet = cv2.imread(taught["sheet"]).astype(int)
    assert cv2.connectedComponents((sheet[..., 0] - sheet[..., 1] > 100).astype("uint8"))[0] >= 1 + 6
    mixed = photos(tmp_path / "mixed", [RED, PURPLE, YELLOW]) / "0.png"
    assert materials_in(mixed) == ["brick", "unknown", "unknown"]
    assert materials_in(mixed, "--examples", "examples.sqlite") == ["brick", "wood", "unknown"]
    assert "now holds 2 foam, 6 wood" in output_of("teach", "foam", "--source", photos(tmp_path / "foam", [YELLOW]))


def test_teach_says_what_it_confuses_and_how_to_take_it_back(tmp_path):
    output_of("teach", "wood", "--source", photos(tmp_path / "wood", [PURPLE] * 3))
    said = output_of("teach", "bark", "--source", photos(tmp_path / "bark", [(191, 31, 191)] * 3))
    assert "Confused: " in said
    output_of(*re.search("To take this back: pickline (.*)", said)[1].split())
    assert "No two materials are confused" in output_of("examples", "check", "examples.sqlite")


def test_many_photos_of_pieces_that_lie_still_count_each_once(tmp_path):
    (tmp_path / "still").mkdir()
    for seed in range(6):
        cv2.imwrite(f"still/{seed}.png", photo_of([PURPLE, PURPLE if seed < 3 else YELLOW], seed)[0])
    assert json_of("teach", "wood", "--source", "still")[0]["pieces"] == {"wood": 3}


def test_a_crumb_beside_the_pieces_is_not_taught():
    image, _ = photo_of([PURPLE, PURPLE])
    image[140:150, 500:510] = YELLOW
    cv2.imwrite("wood.png", image)
    assert len(materials_in("wood.png")) == 3
    assert json_of("teach", "wood", "--source", "wood.png")[0]["pieces"] == {"wood": 2}


def test_a_folder_of_a_moving_belts_frames_counts_each_piece_once(frames):
    assert json_of("teach", "glass", "--source", frames)[0]["pieces"] == {"glass": 5}


def test_what_lies_outside_the_lines_window_is_not_taught(tmp_path, frames):
    line = line_file(tmp_path, frames, corners_px=[[0, 0], [0, 320], [320, 320], [320, 0]])
    folder = photos(tmp_path / "wood", [PURPLE, PURPLE, YELLOW, YELLOW])
    assert json_of("teach", "wood", "--line", line, "--source", folder)[0]["pieces"] == {"wood": 4}
    names = materials_in(folder / "0.png", "--examples", "one.state/examples.sqlite")
    assert names == ["wood", "wood", "unknown", "unknown"]


def test_what_is_taught_as_no_piece_is_no_finding(tmp_path):
    output_of("teach", "No piece", "--source", photos(tmp_path / "stains", [PURPLE]))
    mixed = photos(tmp_path / "mixed", [RED, PURPLE, YELLOW]) / "0.png"
    assert materials_in(mixed, "--examples", "examples.sqlite") == ["brick", "unknown"]
    dataset = write_labelled(tmp_path / "plant", {"brick": RED, "wood": PURPLE})
    assert json_of("evaluate", dataset, "--examples", "examples.sqlite")[0]["findings"]["findings_per_label"] == 0.5


def test_a_labelled_dataset_teaches_so_many_of_each_material_from_its_train_split(tmp_path):
    dataset = write_labelled(tmp_path / "plant", {"wood": PURPLE, "foam": YELLOW, "piece": BLUE})
    (taught,) = json_of("teach", "--labelled", dataset, "--per-material", 2, "--examples", "plant.db")
    assert taught["pieces"] == {"wood": 2, "foam": 2}
    assert json_of("teach", "--labelled", dataset, "--examples", "plant.db")[0]["totals"] == {"wood": 3, "foam": 3}
    found = json_of("evaluate", dataset, "--examples", "plant.db")[0]["findings"]["by_material"]
    assert (found["wood"]["named_right"], found["foam"]["named_right"]) == (1, 1)


def test_a_line_is_taught_each_real_piece_and_then_counts_the_material_on_a_recording(tmp_path, frames):
    picker = '[[picker]]\nname = "arm"\nurl = "serial:///dev/none"\nreach_mm = [900, 1500]\ncycle_s = 1\n'
    recipe = "[recipe]\nglass = { bin = 1 }\nunknown = { bin = 2 }\n"
    with pytest.raises(PicklineError, match=r"recipe\.glass: .*\n.*pickline teach"):
        output_of("run", line_file(tmp_path, frames, recipe))
    recipe += "[materials]\nGlass = { kg_per_m2 = 10 }\n"
    (taught,) = json_of("teach", "glass", "--line", line_file(tmp_path, frames, picker + recipe))
    assert (taught["pieces"], taught["examples"]) == ({"glass": 5}, str(tmp_path / "one.state/examples.sqlite"))
    with closing(sqlite3.connect(taught["examples"])) as database:
        views = [count for (count,) in database.execute("SELECT count(*) FROM examples GROUP BY piece")]
    assert len(views) == 5
    assert min(views) >= 2
    assert not (tmp_path / "one.state/journal.sqlite").exists()
    (status,) = json_of("run", line_file(tmp_path, frames, recipe))
    assert status["materials"] == {"glass": 5}
    assert status["known_materials"] == ["brick", "concrete", "tile", "glass", "unknown"]


def test_a_video_needs_no_config(frames, tmp_path):
    video = cv2.VideoWriter("batch.avi", cv2.VideoWriter.fourcc(*"MJPG"), 30, (LENGTH, WIDTH))
    for path in photos_in(frames):
        video.write(cv2.imread(str(path)))
    video.release()
    assert json_of("teach", "glass", "--source", "batch.avi")[0]["pieces"] == {"glass": 5}
    mixed = photos(tmp_path / "mixed", [RED, BLUE]) / "0.png"
    assert materials_in(mixed, "--examples", "examples.sqlite") == ["brick", "glass"]


def test_a_config_can_name_the_file_of_examples(tmp_path, frames):
    (tmp_path / "plant").mkdir()
    line = line_file(tmp_path / "plant", frames, '[model]\nexamples = "ours.db"\n')
    with pytest.raises(PicklineError, match=r"ours\.db: there is no such file of examples"):
        output_of("run", line)
    output_of("teach", "wood", "--line", line, "--source", photos(tmp_path / "wood", [PURPLE]))
    assert (tmp_path / "plant/ours.db").exists()
    assert "wood" in unprepared(load_config(line))[0].materials


def test_a_detector_that_the_first_release_taught_still_runs_and_takes_no_examples(tmp_path, frames, colour_models):
    model = onnx.load(colour_models / "detector.onnx")
    card = {"format": 1, "task": "detect", "network": "taught", "materials": ["glass"]}
    card |= {"photo_side": 320, "mm_per_px": 2}
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(card)})
    onnx.save(model, tmp_path / "own.onnx")
    (status,) = json_of("run", line_file(tmp_path, frames, '[model]\nfile = "own.onnx"\n'))
    assert status["materials"] == {"glass": 5}
    with pytest.raises(PicklineError, match="names its pieces itself, so examples would change nothing"):
        output_of("teach", "wood", "--line", line_file(tmp_path, frames, '[model]\nfile = "own.onnx"\n'))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Give a material with --line or --source"),
        ("wood", "Give a material with --line or --source"),
        ("wood --labelled bare", "Leave out MATERIAL and --source"),
        ("wood --source bare --per-material 3", "--per-material draws from labelled photos"),
        ("wood --source bare", "No piece was seen, so nothing was added"),
        ("wood --source nowhere.jpg", "nowhere.jpg: cannot read the picture"),
        ("wood --source nowhere.mp4", "nowhere.mp4, and there is no such camera or file"),
        ("piece --source bare", "a meaning of its own"),
        ("wood --source bare --examples bare/0.png", "is no file of examples"),
        ("wood --source bare --examples bare", "cannot use the examples"),
        ("wood --source bare --also brick=b", "--also no longer applies.*\n.*once for each material"),
        ("wood --source bare --out runs", "--out no longer applies.*\n.*--examples"),
        ("wood --source bare --steps 40", "--steps no longer applies"),
    ],
)
def test_a_mistake_gets_its_cause_and_leaves_no_file(tmp_path, arguments, cause):
    photos(tmp_path / "bare", [])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(PicklineError, match=cause):
        output_of("teach", *arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
