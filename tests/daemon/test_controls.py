import os
import shutil
import threading
from collections import deque

import pytest

from pickline.cli import switches
from pickline.config.operator_state import FILE, OperatorState
from pickline.config.running import LineLock, is_running
from pickline.daemon import controls
from pickline.daemon.controls import Controls
from pickline.errors import PicklineError
from pickline.events import bus as events
from pickline.events.bus import EventBus
from pickline.events.requests import Request
from pickline.planning.recipe import Recipe
from tests.config.test_schema import EXAMPLE
from tests.support.painted import config
from tests.support.peers import pickline


def with_state(folder):
    (folder / "line1.state").mkdir(exist_ok=True)
    return config().model_copy(update={"state_dir": str(folder / "line1.state")})


@pytest.fixture
def start(tmp_path, closed, monkeypatch):
    monkeypatch.setattr(controls, "WATCH_EVERY_S", 0)

    lock = closed(LineLock(with_state(tmp_path)))

    def started(*names):
        recipes = {name: Recipe(name, {}) for name in names or ["default"]}
        state = OperatorState(str(tmp_path / "line1.state"))
        return Controls(state, lock, True, recipes, deque(), closed(EventBus([], True)))

    return started


def turn(line):
    line.update([])
    line.save()
    return line.armed


def test_a_disarm_through_a_link_to_the_config_reaches_the_line(start, tmp_path):
    (tmp_path / "line.toml").write_text(EXAMPLE)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/line.toml").symlink_to(tmp_path / "line.toml")
    line = start()
    assert pickline("disarm", tmp_path / "elsewhere/line.toml").returncode == 0
    assert (turn(line), start().armed) == (False, False)


@pytest.mark.parametrize(
    "spoilt",
    [
        EXAMPLE.replace("0.75", "0,75"),
        EXAMPLE.replace("cycle_s", "cycle"),
        f"armed = yes\n{EXAMPLE}",
        'state_dir = "line1.state"\nname = "renamed"\n[camera',
    ],
)
def test_a_running_line_is_disarmed_although_its_config_has_a_mistake(start, tmp_path, spoilt):
    (tmp_path / "line.toml").write_text(spoilt)
    line = start()
    result = pickline("disarm", tmp_path / "line.toml")
    assert (result.returncode, turn(line)) == (0, False)
    assert "all the same" in result.stderr


def test_a_disarm_that_finds_no_line_through_a_faulty_config_says_so(start, tmp_path):
    (tmp_path / "line.toml").write_text(EXAMPLE.replace('"line1"', "line1"))
    line = start()
    result = pickline("disarm", tmp_path / "line.toml")
    assert (result.returncode, turn(line)) == (1, True)
    assert "Nothing was disarmed" in result.stderr


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: path.write_text("{")])
def test_switches_that_are_gone_or_damaged_disarm(start, tmp_path, spoil):
    line = start()
    spoil(tmp_path / "line1.state" / FILE)
    assert not turn(line)
    OperatorState(str(tmp_path / "line1.state")).arm("a test")
    assert turn(line)


@pytest.mark.parametrize("content", [b"", bytes(1024)])
def test_a_line_that_starts_on_damaged_switches_is_held_and_says_that_its_recipe_is_lost(start, tmp_path, content):
    (tmp_path / "line1.state" / FILE).write_bytes(content)
    line = start("a", "b")
    assert not turn(line)
    assert "recipe was lost" in line.problem


def test_arming_waits_for_a_recipe_in_place_of_one_that_was_lost(tmp_path):
    (tmp_path / "line.toml").write_text(EXAMPLE + "\n[recipes.other]\nbrick = { bin = 2 }")
    (tmp_path / "line1.state").mkdir()
    (tmp_path / "line1.state" / FILE).write_bytes(bytes(1024))
    with pytest.raises(PicklineError, match="recipe was lost"):
        switches.arm(tmp_path / "line.toml")
    switches.recipe(tmp_path / "line.toml", "other")
    switches.arm(tmp_path / "line.toml")
    assert OperatorState(str(tmp_path / "line1.state")).read().held_by is None


def test_a_deleted_state_folder_admits_no_second_daemon_and_is_written_again(start, tmp_path):
    line = start("a", "b")
    line.requests.append(Request("MQTT", recipe="b"))
    turn(line)
    shutil.rmtree(tmp_path / "line1.state")
    assert is_running(str(tmp_path / "line1.state"))
    with pytest.raises(PicklineError, match="running already"):
        LineLock(with_state(tmp_path))
    assert not turn(line)
    assert (start("a", "b").recipe.name, start("a", "b").armed) == ("b", False)


def test_two_configs_with_their_own_state_cannot_drive_one_picker(tmp_path, closed):
    arm = {"name": tmp_path.name, "url": "mqtt://127.0.0.1:1", "reach_mm": [900, 1500], "cycle_s": 1}
    line = config().model_validate(config().model_dump() | {"picker": [arm]})
    closed(LineLock(line))
    with pytest.raises(PicklineError, match="sends picks to"):
        LineLock(line)


def test_a_recipe_that_the_running_line_lacks_is_refused(start, tmp_path, monkeypatch):
    monkeypatch.setattr(switches, "RELOAD_WAIT_S", 0)
    (tmp_path / "line.toml").write_text(EXAMPLE + "\n[recipes.other]\nbrick = { bin = 2 }")
    line = start()
    with pytest.raises(PicklineError, match="running line has no recipe other"):
        switches.recipe(tmp_path / "line.toml", "other")
    line.adopt({name: Recipe(name, {}) for name in ("default", "other")})
    turn(line)
    switches.recipe(tmp_path / "line.toml", "other")
    turn(line)
    assert line.recipe.name == "other"


def test_a_disarm_just_after_an_arming_over_mqtt_stands(start, tmp_path):
    line = start()
    line.requests.append(Request("MQTT", armed=True))
    line.update([])
    OperatorState(str(tmp_path / "line1.state")).change(held_by="a person")
    line.save()
    assert not turn(line)


def test_a_chosen_recipe_outlasts_a_restart_and_its_loss_disarms(start):
    line = start("a", "b")
    line.requests.append(Request("MQTT", recipe="b"))
    turn(line)
    assert (start("a", "b").recipe.name, start("a", "b").armed, start("a").armed) == ("b", True, False)


def test_a_listener_that_blocks_holds_up_neither_the_journal_nor_the_end(monkeypatch):
    monkeypatch.setattr(events, "CLOSING_S", 0.05)
    journal, stuck = [], threading.Event()
    told = EventBus([lambda _: stuck.wait()], False, journal.append)
    for _ in range(100):
        told.note("piece", {})
    told.close()
    stuck.set()
    assert (len(journal), "lost" in told.loss) == (100, True)
