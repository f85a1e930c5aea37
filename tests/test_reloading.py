"""A running line changes its model, its examples and its recipes."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx
import pytest
import tomlkit

from pickline.cli import switches
from pickline.config.effective import effective_config, examples_file
from pickline.daemon.config_file import load_config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.errors import PicklineError
from pickline.models import SHIPPED
from pickline.reloading import Loaded, Reloader
from pickline.twin.truth import Drive
from pickline.vision.detections import Detections
from pickline.vision.examples import Examples, TaughtPiece
from pickline.vision.naming import NO_PIECE
from tests.cli.test_run import config_for
from tests.support.colour_models import PURPLE
from tests.support.painted import BELT, ColourDetector, Painter, block, config, line_for, pieces_in
from tests.support.peers import eventually, pickline


class Taught(ColourDetector):
    """It has another order of materials, another spelling, and one more."""

    card = ColourDetector.card.model_copy(update={"materials": ("wood", "Brick", "concrete", "tile")})

    def decode(self, image, min_score):
        found = super().decode(image, min_score)
        return Detections(found.boxes, np.column_stack([np.zeros(len(found)), found.scores[:, ::-1]]))


def test_no_piece_is_lost_doubled_or_renamed_when_the_model_changes_and_changes_back():
    blocks = [block(100 + 90 * n, 60 + 100 * (n % 3), ("tile", "brick", "concrete")[n % 3]) for n in range(20)]
    line, pieces = line_for(config(speed_mm_s=600)), []
    for number, frame in enumerate(Painter(Drive.steady(600), blocks).frames(4.5)):
        if number in (40, 80):
            line.window_detector.adopt(
                replace(line.window_detector.models, detector=Taught() if number == 40 else ColourDetector())
            )
        pieces += pieces_in(line, [frame])
    assert [piece.material for piece in pieces + line.finish()] == [each.material for each in blocks]
    assert {piece.looks for piece in pieces} >= {3}


def test_the_command_switches_a_running_line_and_takes_it_back(clip, tmp_path, closed):
    config = config_for(clip, tmp_path, "", 'name = "twin"', 'name = "twin"\nstate_dir = "state"')
    line = load_config(config)
    with closing(open_source(line.camera)) as source, start(line, source) as daemon:
        for arguments, precision in (([SHIPPED / "tensorrt/detector-fp16.onnx"], "fp16"), (["--back"], "int8")):
            assert pickline("model", config, *arguments).returncode == 0
            eventually(lambda precision=precision: daemon.step(None) or precision in daemon.status()["model"])
            daemon.step(source.read(0))
        assert daemon.status()["alarms"] == {}
    assert "none to go back to" in pickline("model", config, "--back").stderr
    assert "is a segmenter. Give a detector." in pickline("model", config, SHIPPED / "segmenter.onnx").stderr


@pytest.fixture
def line_file(tmp_path, colour_models):
    tables = {"name": "line1", "camera": {"source": "gst://unused"}, "belt": BELT | {"speed_mm_s": 600}}
    model = {"runtime": "onnxruntime", "min_score": 0.77}
    (tmp_path / "line.toml").write_text(tomlkit.dumps(tables | {"model": model, "recipe": {"brick": {"bin": 1}}}))
    return tmp_path / "line.toml"


@pytest.fixture
def reloader(line_file):
    """With its thread ended, so that the test polls."""
    reloader = Reloader(Loaded.of(effective_config(line_file)), line_file, None)
    reloader.close()
    return reloader


def teach(line_file, material, colour):
    close_up = np.full((192, 192, 3), colour, np.uint8)
    Examples(examples_file(effective_config(line_file))).add([TaughtPiece.of(material, [close_up])])


def test_a_recipe_for_a_material_that_is_not_known_waits_until_it_is_taught(line_file, reloader):
    line_file.write_text(line_file.read_text() + "\n[recipe.Wood]\nbin = 2\n")
    reloader.poll()
    assert "does not know this material" in reloader.problems["config"]
    assert reloader.loaded.recipes["default"].bins == {"brick": 1}
    teach(line_file, "wood", PURPLE)
    reloader.poll()
    assert not any(reloader.problems.values())
    assert reloader.loaded.recipes["default"].bins == {"brick": 1, "wood": 2}


def test_what_is_taught_to_be_no_piece_is_not_reported(line_file, reloader):
    def materials():
        line = line_for(config(speed_mm_s=600))
        line.window_detector.adopt(reloader.loaded.models)
        blocks = [block(100, 60, "brick"), block(200, 240, "tile")]
        return [piece.material for piece in pieces_in(line, Painter(Drive.steady(600), blocks, 0).frames(1.6))]

    assert materials() == ["brick", "tile"]
    teach(line_file, NO_PIECE, (190, 30, 30))
    reloader.poll()
    assert materials() == ["brick"]


def test_a_set_threshold_goes_with_the_configs_own_detector_alone(line_file, reloader, colour_models):
    switches.model(line_file, colour_models / "detector.onnx")
    assert effective_config(line_file).model.min_score is None
    for wanted, min_score in ((str(colour_models / "detector.onnx"), None), (None, 0.77)):
        reloader.wanted_model = wanted
        reloader.poll()
        assert reloader.loaded.models.set_min_score == min_score


def test_a_model_that_the_runtime_cannot_load_is_not_chosen(line_file, colour_models, tmp_path):
    model = onnx.load(colour_models / "detector.onnx")
    model.graph.node[-1].op_type = "NoSuchOperator"
    onnx.save(model, tmp_path / "odd.onnx")
    with pytest.raises(PicklineError, match="cannot run it"):
        switches.model(line_file, tmp_path / "odd.onnx")
    assert effective_config(line_file).model.file == "detector"
