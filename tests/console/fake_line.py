"""The real console, journal and switches in the test's own process, with a stand-in for the daemon's loop."""

import asyncio
import multiprocessing
import threading
import time
from collections import Counter
from contextlib import closing

import cv2
import numpy as np
import tomlkit

from pickline.camera.frame import Picture
from pickline.config.effective import effective_config
from pickline.config.operator_state import OperatorState
from pickline.console.api import make_app
from pickline.console.messages import ConsoleSetup, ExpiringRequest, JournalEntry, PictureRequest
from pickline.console.relay import Relay
from pickline.console.review import Doubt, Review
from pickline.console.site import server_for
from pickline.events.requests import Request
from pickline.journal.journal import Journal
from pickline.journal.pictures import PictureStore
from pickline.twin.broker import free_port
from tests.console.caller import Caller
from tests.journal.stories import passing
from tests.support.peers import eventually

SIZE = (640, 320)
PICKER = {"name": "arm1", "url": "mqtt://127.0.0.1:1883", "reach_mm": [900, 1500], "cycle_s": 0.1}
STATUS_EVERY_S = 0.2


def jpeg_of(colour, seed=0, side=192):
    """A block of this colour on a grey belt. Each seed gives other bytes."""
    image = np.random.default_rng(seed).integers(40, 48, (side, side, 3), np.uint8)
    image[side // 6 : -side // 6, side // 6 : -side // 6] = colour
    return cv2.imencode(".jpg", image)[1].tobytes()


class FakeLine(Caller):
    def __init__(self, folder):
        self.file = folder / "line.toml"
        self.state_dir = str(folder / "test.state")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = {
            "name": "test",
            "camera": {"source": "rtsp://admin:secret@camera.invalid/stream"},
            "belt": {"corners_px": [[0, 0], [0, 320], [640, 320], [640, 0]], "width_mm": 320, "length_mm": 640},
            "console": {"port": self.port},
            "picker": [PICKER],
            "recipe": {"brick": {"bin": 1, "value": 3}},
            "recipes": {"clean": {"*": {"bin": 2}}},
        }
        self.requests = []
        self.hangs = False
        self.pieces_a_minute = 0
        self.ending = "picked"
        self._threads = []
        self._count = 0

    def start(self):
        """As with --arm."""
        self.file.write_text("# A remark.\n" + tomlkit.dumps(self.config))
        config = effective_config(self.file)
        with closing(OperatorState(self.state_dir)) as state:
            self.held_by = state.read().held_by
        self.recipes = list(config.all_recipes)
        self.recipe = self.recipes[0]
        self.journal = Journal(self.file.with_name("test.state"), 100)
        self._started_s = time.time()
        self._stopping = threading.Event()
        self._server = None
        pipe, far_end = multiprocessing.Pipe()
        serving = self._serve(ConsoleSetup(config, self.file, SIZE), far_end)
        self._threads = [
            threading.Thread(target=self._loop, args=(pipe,)),
            threading.Thread(target=asyncio.run, args=(serving,)),
        ]
        for thread in self._threads:
            thread.start()
        eventually(lambda: self._server and self._server.started and self.ask("/healthz")[0] == 200)
        return self

    def close(self):
        """As a kill does, this cuts every connection."""
        if not self._threads:
            return
        self._stopping.set()
        self._server.should_exit = True
        self._server.force_exit = True
        for thread in self._threads:
            thread.join()
        self._threads = []
        self.journal.close()
        self.hangs = False

    def switches(self):
        with closing(OperatorState(self.state_dir)) as state:
            return state.read()

    def add_doubts(self, colour, count, material="unknown"):
        doubts = []
        for _ in range(count):
            self._count += 1
            picture = jpeg_of(colour, self._count)
            piece_id = f"0123456789ab-{self._count}"
            doubts.append(Doubt(piece_id, self._count, material, 0.4, picture, picture, [(32, 32, 160, 160)], 320))
        Review(self.state_dir).add(doubts, 100)
        return [doubt.id for doubt in doubts]

    def add_pieces(self, count, material, colour=None, **keys):
        """With a colour, they have pictures."""
        pictures = []
        for _ in range(count):
            self._count += 1
            events = passing(self._count, material, **keys)
            for event in events:
                self.journal(event)
            if colour:
                pictures.append((events[0]["id"], jpeg_of(colour, self._count, 96)))
        if pictures:
            with closing(PictureStore(self.state_dir, 100)) as store:
                store.add(pictures)

    async def _serve(self, setup, pipe):
        with pipe, setup.config.console.listen(self.port) as listener:
            self._server = server_for(make_app(setup, Relay(pipe, on_lost=lambda: None)))
            self._server.config.log_level = "critical"
            self._server.config.configure_logging()
            await self._server.serve([listener])
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()

    def _loop(self, pipe):
        with pipe:
            while not self._stopping.is_set():
                if self.hangs:
                    time.sleep(0.02)
                    continue
                try:
                    pipe.send(self._status())
                    if pipe.poll(STATUS_EVERY_S):
                        self._take(pipe.recv(), pipe)
                except (EOFError, OSError):
                    return

    def _take(self, message, pipe):
        if self.hangs:
            return
        match message:
            case ExpiringRequest(request):
                self._take(request, pipe)
            case Request(by, armed, recipe):
                self.requests.append(message)
                self.recipe = recipe or self.recipe
                if armed is not None:
                    self.held_by = None if armed else by
            case JournalEntry(event):
                self.journal(event)
            case PictureRequest():
                pipe.send({"event": "picture", "picture": Picture((np.full((*SIZE[::-1], 3), 70, np.uint8),))})

    def _status(self):
        now_s = time.time()
        # Not whole pieces, so that a rate is exact over any time.
        pieces = (now_s - self._started_s) / 60 * self.pieces_a_minute
        alarms = {"arming": f"Disarmed by {self.held_by}. `pickline arm` arms the line again."} if self.held_by else {}
        return {
            "event": "status",
            "unix_ms": now_s * 1000,
            "monotonic_s": time.monotonic(),
            "ended": False,
            "known_materials": ["brick", "concrete", "tile", "unknown"],
            "armed": not self.held_by,
            "held_by": self.held_by,
            "recipe": self.recipe,
            "recipes": self.recipes,
            "speed_mm_s": 500,
            "total_travel_mm": 0,
            "coverage": 0.1,
            **dict.fromkeys(("under_way", "frames", "looks"), 0),
            "skipped": {},
            "returned": {},
            "pieces": pieces,
            "materials": Counter(brick=0.75 * pieces, unknown=0.25 * pieces),
            "states": {self.ending: pieces / 2, "not_wanted": pieces / 2},
            "alarms": alarms,
        }
