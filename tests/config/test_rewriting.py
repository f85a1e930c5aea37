"""Changes to a config, however its author has laid it out."""

import pytest
import tomli

from pickline.config.file import ReadOnlyConfigError, read_config, rewrite_config

HEAD = 'name = "line1"  # ours\n'
BODY = """
[camera]
source = "rtsp://admin:secret@camera.invalid/stream"
below_mm = [1, 2]
[belt]
corners_px = [[240, 0], [752, 0], [752, 640], [240, 640]]
width_mm = 512
length_mm = 640
[[picker]]
name = "arm1"
url = "mqtt://robot:secret@broker.invalid"
reach_mm = [900, 1500]
cycle_s = 0.75
"""
ODD = 'gips "rå".1'


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BODY + "[recipe]\nbrick = { bin = 1 }",
        HEAD + BODY + "[recipe.brick]\nbin = 1\n[shifts]\nday = 06:00:00\n",
        HEAD + "recipe = { brick = { bin = 1 } }" + BODY,
        HEAD + "recipe.brick.bin = 1" + BODY,
        "\ufeff" + (HEAD + BODY + "[recipe]\nbrick = { bin = 1 }\n").replace("\n", "\r\n"),
    ],
)
def test_a_rule_is_added_and_one_removed_in_any_layout(tmp_path, text):
    file = tmp_path / "line.toml"
    file.write_bytes(text.encode())
    rewrite_config(file, {("recipe", ODD): {"bin": 2, "value": 0.5}})
    assert {name: rule.bin for name, rule in read_config(file).recipe.items()} == {"brick": 1, ODD: 2}
    rewrite_config(file, {("recipe", "brick"): None})
    assert list(read_config(file).recipe) == [ODD]
    assert "# ours" in file.read_text()


def test_the_lines_for_a_read_only_config_are_toml_and_hold_no_password(tmp_path):
    file = tmp_path / "line.toml"
    file.write_text(HEAD + BODY)
    file.chmod(0o444)
    changes = {
        ("recipes", "a.b", ODD): {"bin": 2},
        ("camera", "below_mm"): None,
        ("camera", "latency_ms"): 40,
        ("picker", 0, "cycle_s"): 1,
    }
    with pytest.raises(ReadOnlyConfigError, match="read-only") as raised:
        rewrite_config(file, changes)
    paste = raised.value.paste
    assert tomli.loads(paste) == {
        "recipes": {"a.b": {ODD: {"bin": 2}}},
        "camera": {"latency_ms": 40},
        "picker": [{"cycle_s": 1}],
    }
    assert ("delete below_mm" in paste, "secret" in str(raised.value)) == (True, False)
