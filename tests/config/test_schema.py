import re
from pathlib import Path

import pytest

from pickline.daemon.config_file import load_config
from pickline.errors import PicklineError

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "deploy/line.toml").read_text()


def loaded(tmp_path, text):
    (tmp_path / "line.toml").write_bytes(text.encode())
    return load_config(tmp_path / "line.toml")


def test_the_example_is_complete_and_starts_disarmed(tmp_path):
    config = loaded(tmp_path, EXAMPLE)
    assert (config.armed, config.model.file, config.feed_url) == (False, "detector", "mqtt://127.0.0.1:1883")
    assert loaded(tmp_path, "\ufeff" + EXAMPLE.replace("\n", "\r\n")) == config


def test_a_line_with_pickers_has_a_state_folder_however_it_is_started(tmp_path):
    assert loaded(tmp_path, EXAMPLE).state_dir == f"{tmp_path}/line1.state"
    assert loaded(tmp_path, EXAMPLE.split("[[picker]]")[0]).state_dir is None


def test_the_manual_names_every_key(tmp_path):
    schema, manual = loaded(tmp_path, EXAMPLE).model_json_schema(), (ROOT / "docs/config.md").read_text()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert [key for key in keys if not re.search(rf"[`.\[]{key}[`.\]]", manual)] == []


def test_paths_count_from_the_configs_folder(tmp_path):
    text = EXAMPLE.replace("rtsp://camera.local/stream", "clip.mp4") + '\n[model]\nfile = "own.onnx"'
    config = loaded(tmp_path, text)
    assert (config.camera.source, config.model.file) == (f"{tmp_path}/clip.mp4", f"{tmp_path}/own.onnx")


@pytest.mark.parametrize(("written", "meant"), [("~/clip.mp4", "home/clip.mp4"), ("~no one/a.mp4", "~no one/a.mp4")])
def test_a_tilde_is_the_home_folder_or_else_part_of_a_name(tmp_path, monkeypatch, written, meant):
    monkeypatch.setenv("HOME", f"{tmp_path}/home")
    text = f'state_dir = "{written}"\n{EXAMPLE}\n[model]\nfile = "{written}"'
    config = loaded(tmp_path, text.replace("rtsp://camera.local/stream", written))
    assert {config.camera.source, config.model.file, config.state_dir} == {f"{tmp_path}/{meant}"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "width_mm = 512",
            "width_mm = 0.512",
            "belt.width_mm is 0.512: it should be greater than or equal to 50. Give",
        ),
        ("width_mm = 512", 'width_mm = "512 mm"', 'belt.width_mm is "512 mm": it should be a valid number'),
        ("width_mm = 512", "", "belt.width_mm is missing. Give the window's width"),
        ("speed_mm_s", "Speed_mms", "belt.Speed_mms is not a known key. Did you mean speed_mm_s?"),
        ("speed_mm_s = 400", "speed_mm_s = nan", "belt.speed_mm_s is NaN"),
        ("[752, 0], [752, 640]", "[752, 640], [752, 0]", "without crossing"),
        (", [240, 640]]", "]", "belt.corners_px[3] is missing. Give four [x, y] points"),
        ("[900, 1500]", "[1500, 900]", "picker[0].reach_mm is [1500, 900]: the start must be less than the end"),
        ("cycle_s = 0.75", "cycle_s = 0,75", "line 1"),
        ("cycle_s = 0.75", "cycle_s = true", "picker[0].cycle_s is true"),
        ("[[picker]]", "[picker]", "with two pairs of brackets"),
        ('"line1"', '"line/#"', 'name is "line/#". Give a name of up to 64 letters'),
        ("mqtt://127.0.0.1:1883", "http://u:hunter2@host", 'picker[0].url is "http://***@host": write mqtt://'),
        ("bin = 1, value = 3", "bin = 1, valeu = 3", "recipe.brick.valeu is not a known key. Did you mean value?"),
        ("{ bin = 1, value = 3 }", "1", "recipe.brick is 1. Give a line for each material"),
        ('name = "arm1"', 'name = "a"\nkind = "flap"', "picker[0].kind is \"flap\": it should be 'arm' or 'ejector'"),
        ('name = "arm1"', 'name = "a"\nkind = "ejector"', "picker[0].at_mm is missing. Give the row's place"),
        ("bin = 1, value = 3", "keep = true, bin = 1", "recipe.brick.bin is not a known key. Use keep, min_score."),
        (
            "[recipe]",
            "[recipes.a]\nname = { min_score = 80, bin = 1 }",
            "recipes.a.name.min_score is 80: it should be less",
        ),
        ("[recipe]", '[recipes."a/b"]', 'recipes.a/b is "a/b"'),
        ("[recipe]", '[encoder]\nurl = "modbus://plc"\nmm_per_count = 1\n[recipe]', "needs ?register="),
        ("[recipe]", '[encoder]\nurl = "serial:///dev/a"\nmm_per_count = 0\n[recipe]', "encoder.mm_per_count is 0"),
        ("[recipe]", '[encoder]\nurl = "serial:///a"\nmm_per_count = 1\nbits = 16\n[recipe]', "count has 32"),
        ("[recipe]", "[recipe]\narmed = true", "recipe.armed: a key belongs to the section above it. Move armed"),
        ("[recipe]", 'state_dir = "a"\n[recipe]', "picker[0].state_dir: a key belongs to the section above it"),
        ("[camera]", '[camera]\nformat = "mjpeg"', "camera.format is not a known key. Did you mean pixel_format?"),
        ('name = "line1"', 'name = "line1"\nformat = 2', "upgrade pickline"),
    ],
)
def test_a_bad_config_names_the_key_the_value_and_the_remedy(tmp_path, old, new, message):
    assert old in EXAMPLE
    with pytest.raises(PicklineError, match=re.escape(message)):
        loaded(tmp_path, EXAMPLE.replace(old, new))
