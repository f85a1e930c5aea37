"""The examples of docs/python.md run as they are written."""

import re
import shutil
from pathlib import Path

import cv2
import pytest

from pickline.twin.camera import Optics
from pickline.twin.scenario import Scenario, ScenarioSettings
from tests.cli.test_run import config_for
from tests.support.peers import pickline

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/python.md").read_text(), re.DOTALL)
PRINTED = (
    r"((brick|concrete|tile|unknown) [01]\.\d+ \[.*\]\n)+",
    r"(?s).*rubble [01]\.\d+ \[.*",
    r"([0-9a-f]{12}-\d+ (brick|concrete|tile|unknown) [\d.]+\n)+\d+ pieces\n",
    r"(accept|reject) [01]\.\d+\n",
)


@pytest.mark.parametrize(
    ("example", "printed"), list(zip(EXAMPLES, PRINTED, strict=True)), ids=["model", "examples", "line", "gate"]
)
def test_an_example(example, printed, clip, densities, tmp_path, monkeypatch, capsys):
    cv2.imwrite(str(tmp_path / "photo.jpg"), Scenario.of(ScenarioSettings(2), Optics()).camera.picture(1.5))
    config_for(clip, tmp_path).rename(tmp_path / "line.toml")
    shutil.copy(densities, tmp_path / "densities.json")
    monkeypatch.chdir(tmp_path)
    if "plant.sqlite" in example:
        pickline("teach", "rubble", "--source", "photo.jpg", "--examples", "plant.sqlite", check=True)
    exec(example, {})
    assert re.fullmatch(printed, capsys.readouterr().out)
