import json

import pytest
from typer.testing import CliRunner

from pickline.cli.main import app
from pickline.vision.runtimes.selection import installed
from tests.support.peers import pickline


@pytest.mark.parametrize(
    "command",
    [
        "demo",
        "try",
        "run",
        "simulate",
        "bench",
        "doctor",
        "calibrate",
        "teach",
        "examples",
        *(f"examples {name}" for name in ("list", "check", "remove", "undo", "copy")),
        "model",
        "report",
        "engines",
        "arm",
        "disarm",
        "recipe",
        "asyncapi",
        "predict",
        "evaluate",
        "export",
        "train detector",
        "train segmenter",
        "prune",
        "compare",
        *(f"gate {name}" for name in ("fit", "judge", "rule", "evaluate", "inspect", "serve")),
    ],
)
def test_help_has_an_example(command):
    assert f"Example: pickline {command}" in CliRunner().invoke(app, [*command.split(), "--help"]).stdout


@pytest.mark.parametrize("group", [[], ["examples"], ["data"], ["gate"]], ids=str)
def test_no_summary_in_a_list_of_commands_is_cut_off(group):
    assert "..." not in CliRunner().invoke(app, [*group, "--help"]).stdout.partition("Commands:")[2]


def test_the_belts_columns_are_refused_without_photos():
    assert "Give --photos too" in pickline("simulate", "--belt-px", 240, 752).stderr


def test_predict_prints_a_line_for_each_finding_and_goes_on_past_a_bad_file(drawn_photos, tmp_path):
    photo = drawn_photos / "valid/100.jpg"
    (tmp_path / "cut.jpg").write_bytes(photo.read_bytes()[:20_000])
    result = pickline("predict", tmp_path / "cut.jpg", photo, "--json")
    findings = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.returncode, len(findings)) == (1, 20)
    assert all(list(finding) == ["image", "material", "score", "box"] for finding in findings)
    assert "cut.jpg" in result.stderr
    assert pickline("predict", photo, "--min-score", 0.999).stdout == ""


@pytest.mark.parametrize("runtime", installed())
def test_evaluate_runs_on_each_runtime(drawn_photos, runtime):
    result = json.loads(pickline("evaluate", drawn_photos, "--runtime", runtime, "--json").stdout)
    assert (result["runtime"], result["photos"], result["pieces"]) == (runtime, 2, 40)
    assert result["map50"] > 0.9


def test_the_demo_shows_picks_on_both_links_and_ends_with_a_score():
    result = pickline("demo", "--seconds", 5)
    assert result.returncode == 0
    for text in ("arm1 pick ", "arm2 pick ", "arm1   picked", "arm2   picked", "simulated", " 0 twice"):
        assert text in result.stdout


def test_a_clip_is_never_overwritten(clip):
    assert "exists already" in pickline("simulate", "--video", clip).stderr


def test_predict_with_a_segmenter_gives_outlines(drawn_photos):
    lines = pickline("predict", drawn_photos / "valid/100.jpg", "--model", "segmenter", "--json").stdout.splitlines()
    findings = [json.loads(line) for line in lines]
    assert 20 <= len(findings) <= 24
    assert all(f["box"][0] <= x <= f["box"][2] for f in findings for x, _ in f["outline"])
