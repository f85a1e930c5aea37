import os
import threading
from collections import deque

import pytest

from pickline.config.operator_state import FILE, OperatorState
from pickline.daemon import controls
from pickline.daemon.controls import Controls
from pickline.events import bus as events
from pickline.events.bus import EventBus
from pickline.events.requests import Request
from pickline.planning.recipe import Recipe
from tests.config.test_schema import EXAMPLE
from tests.support.peers import pickline


@pytest.fixture
def start(tmp_path, closed, monkeypatch):
    monkeypatch.setattr(controls, "WATCH_EVERY_S", 0)

    def started(*names):
        recipes = {name: Recipe(name, {}) for name in names or ["default"]}
        return Controls(
            OperatorState(str(tmp_path / "line1.state")), True, recipes, deque(), closed(EventBus([], True))
        )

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


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: path.write_text("{")])
def test_switches_that_are_gone_or_damaged_disarm(start, tmp_path, spoil):
    line = start()
    spoil(tmp_path / "line1.state" / FILE)
    assert not turn(line)
    OperatorState(str(tmp_path / "line1.state")).arm("a test")
    assert turn(line)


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
