"""The commands that the training package adds to `pickline`."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from pickline.errors import PicklineError
from tests.support.commands import output_of

WITHOUT_THE_EXTRA = """
import sys
from typer.testing import CliRunner
from pickline.cli.main import app

def run(*arguments):
    return CliRunner().invoke(app, arguments)

run("run", "--help")
assert "pickline_train" not in sys.modules, "it is loaded only when it is called or listed"
for library in ("torch", "ultralytics", "onnx", "timm", "safetensors", "matplotlib"):
    sys.modules[library] = None
print(run("--help").stdout, run("train", "classifier", "--help").stdout)
for command in ("train detector d", "prune m --data d --gflops 1", "export m --out m.onnx", "compare d m"):
    print(run(*command.split()).exception)
"""


def test_without_the_extra_they_are_listed_and_explained_and_say_what_to_install():
    result = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    listed = {line.split()[0] for line in result.stdout.splitlines() if line.startswith("  ")}
    assert {"train", "prune", "export", "compare"} <= listed
    assert "Example: pickline train classifier" in result.stdout
    assert result.stdout.count("pip install '.[train]'") == 4


def test_every_entry_point_leads_somewhere():
    own = [entry for group in ("pickline.commands", "pickline.extras") for entry in entry_points(group=group)]
    assert len(own) > 4
    assert all(callable(entry.load()) for entry in own)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("prune detector --data {data}", "Give --gflops or --latency-ms"),
        ("prune segmenter --data {data} --gflops 1", "a detector cannot start from pruned light-segmenter"),
        ("train classifier {data} --init detector", "a classifier cannot start from pruned fe-yolo"),
        ("train detector {data} --init detector --width 2", "--width cannot change a trained"),
        ("train detector {data} --init best.pt", "yolo export model=.*best.pt format=onnx"),
        ("train detector {data} --init nothing", "cannot load the weights"),
        ("train detector {data} --device 99", "--device is 99"),
        ("train segmenter {data} --network fcn --width 2", "--width cannot change fcn"),
        ("train instances {data} --network htc", "Choose from fe-yolo-masks, mask-rcnn, pointrend"),
        ("train classifier {data} --network hf-hub:someone/model", "timm cannot build"),
        ("compare {data} fe-yolo yolo99", "There is no network or file yolo99"),
    ],
)
def test_what_cannot_train_says_why_and_writes_nothing(drawn_photos, tmp_path, arguments, message):
    with pytest.raises(PicklineError, match=message):
        output_of(*arguments.format(data=drawn_photos).split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
