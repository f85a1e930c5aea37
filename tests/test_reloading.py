"""A running line changes its model."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from pickline.daemon.config_file import load_config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.models import SHIPPED
from pickline.twin.truth import Drive
from pickline.vision.detections import Detections
from tests.cli.test_run import config_for
from tests.support.painted import ColourDetector, Painter, block, config, line_for, pieces_in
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
