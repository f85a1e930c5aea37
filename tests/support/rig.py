"""A running daemon in a process of its own, with pickers that know the truth."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import tomlkit

from pickline.config.pickers import ArmConfig, EjectorConfig
from pickline.twin.broker import free_port
from pickline.twin.picker import SimulatedPicker
from pickline_bridge.address import Address
from pickline_bridge.mqtt import MqttPickerEnd
from tests.support.board import MM_PER_COUNT, Board
from tests.support.painted import BELT, WIDTH, Scene
from tests.support.peers import eventually

VALVE_MS, LANES, ROW_MM = 15, 12, 1000


class Rig(ExitStack):
    def __init__(self, folder, **scene):
        super().__init__()
        self.folder, self.scene = folder, Scene(time.monotonic(), **scene)
        self.truth, self.pickers, self.board, self.process = self.scene.truth(), [], None, None
        self.config = {"name": "test", "camera": {"source": "painted"}, "belt": dict(BELT), "picker": []}
        self.config["console"] = {"port": free_port()}
        self.config["recipe"] = {"brick": {"bin": 1, "value": 3}, "concrete": {"bin": 1}}
        self.file, self._events, self._seen = folder / "line.toml", folder / "events.jsonl", 0
        (folder / "scene.json").write_text(json.dumps(asdict(self.scene)))
        self.camera_fault("")
        self._events.touch()

    def add_picker(self, url, end=None, **keys):
        """An arm, or with `lanes` a row. On a broker, it makes its own end of the link."""
        usual = {"reach_mm": [900, 1500], "cycle_s": 0.1}
        if "lanes" in keys:
            usual = {"kind": "ejector", "at_mm": ROW_MM, "lead_ms": VALVE_MS, "across_mm": [0, WIDTH]}
        keys = {"name": f"picker{len(self.config['picker']) + 1}", "url": url} | usual | keys
        self.config["picker"].append(keys)
        end = end or MqttPickerEnd(Address.parse(url), "test", keys["name"])
        config = (EjectorConfig if "lanes" in keys else ArmConfig)(**keys)
        self.pickers.append(self.enter_context(closing(SimulatedPicker(config, end, self.truth, self.scene.now_s))))

    def add_board(self, built, encoder=True, mm_per_count=MM_PER_COUNT):
        board = Board(built, self.folder, self.truth.drive, self.scene.origin_s, mm_per_count)
        self.board, url = self.enter_context(closing(board)), f"serial://{board.port.path}"
        row = {"name": "row", "kind": "ejector", "url": url, "at_mm": ROW_MM, "lanes": LANES, "lead_ms": VALVE_MS}
        self.config["picker"].append(row)
        if encoder:
            self.config["encoder"] = {"url": url, "mm_per_count": mm_per_count}

    def start(self, *before, events=True):
        self.file.write_text(tomlkit.dumps(self.config))
        command = [*before, sys.executable, "-m", "tests.support.painted_daemon", self.folder / "scene.json"]
        command += ["run", self.file, "--arm", "--json", *(["--events", self._events] if events else [])]
        self._seen = len(self.events())
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2])
        self.callback(self.process.communicate)
        self.callback(self.process.kill)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        status = json.load(self.process.stdout)
        assert self.process.wait() == 0
        return status

    def camera_fault(self, fault):
        (self.folder / "scene.camera").write_text(fault)

    def step_clock(self, seconds):
        (self.folder / "scene.clock").write_text(str(seconds))
        self.process.send_signal(signal.SIGUSR2)

    def events(self, kind=None):
        events = map(json.loads, self._events.read_text().split("\n")[:-1])
        return [event for event in events if kind in (None, event["event"])]

    def expect(self, kind, holding="", **fields):
        """Waits for such an event after the last one that was expected."""

        def found():
            assert self.process.poll() is None, "the daemon ended"
            for index, event in enumerate(self.events()[self._seen :], self._seen):
                if event["event"] == kind and fields.items() <= event.items() and holding in json.dumps(event):
                    self._seen = index + 1
                    return event
            return None

        return eventually(found, 30)

    def picks_again(self):
        """Waits until a piece whose pick goes out from now on has been picked."""
        since = self._seen = len(self.events())
        while True:
            piece_id = self.expect("outcome", result="picked")["id"]
            if any(event["event"] == "pick" and event["id"] == piece_id for event in self.events()[since:]):
                return

    def alarm(self, source, cause):
        return self.expect("alarm", cause, source=source, active=True)

    def journal(self, query, check=True):
        with closing(sqlite3.connect(self.folder / "test.state/journal.sqlite")) as database:
            assert not check or database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return database.execute(query).fetchall()

    def blasts(self):
        """For each pulse of the board: the piece, and how far past its front edge the air arrived."""
        blasts, latest_s, pitch_mm = [], {}, WIDTH / LANES
        for time_s, lane, _ in filter(lambda change: change[2], self.board.changes() if self.board else ()):
            belt_mm = self.truth.drive.travel_at(time_s + VALVE_MS / 1000) - ROW_MM
            errors = [
                (belt_mm - piece.belt_mm + piece.length_mm / 2, index)
                for index in self.truth.near(belt_mm, 5 * self.scene.spacing_mm + 100)
                if abs((piece := self.truth.pieces[index]).y_mm - (lane + 0.5) * pitch_mm) < piece.width_mm / 2 + 3
            ]
            error_mm, index = min(errors, key=lambda each: abs(each[0]))
            if time_s - latest_s.get(index, -1) > 0.001:  # else another lane of the same pulse
                blasts.append((index, error_mm))
            latest_s[index] = time_s
        return blasts

    def audit(self, within_mm=20):
        """Ends the daemon, and checks the promises."""
        status = self.stop()
        taken = [grasp.piece for picker in self.pickers for grasp in picker.grasps]
        taken += [index for index, _ in self.blasts()]
        assert taken
        assert len(taken) == len(set(taken)), "a piece was picked twice"
        assert sum(picker.misses for picker in self.pickers) == 0, "a pick came late, or in the wrong place"
        assert max((abs(error_mm) for _, error_mm in self.blasts()), default=0) < within_mm
        assert all(pick["unix_ms"] <= pick["expires_unix_ms"] for pick in self.events("pick"))
        assert (sum(status["states"].values()), status["under_way"]) == (status["pieces"], 0)
        latest = self.journal(f"SELECT state FROM pieces ORDER BY number DESC LIMIT {status['pieces']}")
        assert Counter(state for (state,) in latest) == status["states"]
        assert self.journal("SELECT count(*) FROM pieces WHERE state IS NULL") == [(0,)]
        return status
