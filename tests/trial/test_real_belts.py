"""The counts that `pickline try` gives on real belts, with the shipped models and no option."""

import json
from contextlib import closing

import pytest

from pickline.config.camera import CameraConfig
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.trial.choices import Choices
from pickline.trial.finder import find_belt
from pickline.trial.footage import Footage
from tests.support.peers import pickline
from tests.support.real_belts import COUNTS, MINERALS, WITHOUT_MINERALS, real_belt


def assert_right(belt, events):
    materials = [event["material"] for event in events if event["event"] == "piece"]
    assert len(materials) == COUNTS[belt]
    alarms = " ".join(event["message"] for event in events if event["event"] == "alarm" and event["active"])
    assert "backwards" not in alarms
    assert "jerks" not in alarms
    if belt in WITHOUT_MINERALS:
        assert not set(materials) & set(MINERALS)


@pytest.mark.parametrize("belt", COUNTS)
def test_the_count_is_exact(real_data, tmp_path, belt):
    video, _ = real_belt(real_data, belt, "plain", tmp_path)
    result = pickline("try", video, "--json", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert_right(belt, list(map(json.loads, result.stdout.splitlines())))


@pytest.mark.parametrize("variant", ["mirrored", "half rate", "CRF 30"])
@pytest.mark.parametrize("belt", COUNTS)
def test_the_count_is_exact_as_another_camera_would_film_it(real_data, variants_folder, belt, variant):
    """The same steps as the command's, without the drawing, which takes most of its time."""
    video, _ = real_belt(real_data, belt, variant, variants_folder)
    footage, choices, events = Footage(CameraConfig(source=str(video))), Choices(), []
    window = choices.fitted(find_belt(footage.frames(), footage.size))
    assert (window.lens is not None) == (belt == "glossy")
    config = Config(name=belt, **choices.tables(str(video), window))
    with closing(open_source(config.camera)) as source, start(config, source, [events.append]) as daemon:
        daemon.run()
    assert_right(belt, events)
