"""The daemon's side of the console. The server is another process, so that no request can hold up a pick, and it
is started by the first connection."""

import contextlib
import multiprocessing
import queue
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pickline.belt.position import Position
from pickline.camera.frame import Frame
from pickline.config.listening import url_of
from pickline.config.schema import Config
from pickline.events.bus import Event
from pickline.events.requests import Request
from pickline.vision.look import Look

USUAL_PORT = 8090
MOST_QUEUED, MOTION_EVERY_S, LOOK_EVERY_S = 2000, 0.1, 0.08


@dataclass(frozen=True, slots=True)
class ConsoleSetup:
    """What the server is told once."""

    config: Config
    file: Path | None
    token: str | None


class Host:
    def __init__(self, config: Config, file: Path | None, ask: Callable[[Request], None]) -> None:
        self._site, self._ask = ConsoleSetup(config, file, config.console.token()), ask
        self._socket = config.console.listen(USUAL_PORT)
        self.url = url_of(self._socket)
        self._outbox: queue.Queue[Event | None] = queue.Queue(MOST_QUEUED)
        self._status: Event | None = None
        self._serving = self._watched = self._wants_picture = False
        self._shown: tuple[Look | None, float] = None, 0
        self._motion_s = 0.0
        self._wake, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name="console", daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        if event["event"] == "status":
            self._status = event
        if self._watched or (self._serving and event["event"] == "status"):
            self._post(event)

    def show(self, frame: Frame | None, position: Position | None, look: Look | None, run_id: str) -> None:
        """Called by the main loop when its picks are out."""
        if self._wants_picture and frame:
            self._wants_picture = False
            self._post({"event": "picture", "picture": frame.picture})
        if not (self._watched and position):
            return
        now_s = time.monotonic()
        if now_s - self._motion_s >= MOTION_EVERY_S:
            self._motion_s, motion = now_s, {"travel_mm": position.travel_at(now_s), "speed_mm_s": position.speed_mm_s}
            self._post({"event": "motion", "run_id": run_id, **motion})
        if look and look is not self._shown[0] and now_s - self._shown[1] >= LOOK_EVERY_S:
            self._shown = look, now_s
            self._post(
                {
                    "event": "look",
                    "run_id": run_id,
                    "travel_mm": look.travel_mm,
                    "image": look.image,
                    "found": look.detections,
                }
            )

    def close(self) -> None:
        self._wake.close()
        self._thread.join()
        self._woken.close()
        self._socket.close()

    def _post(self, event: Event | None) -> None:
        with contextlib.suppress(queue.Full):  # a page that is behind loses nothing that lasts
            self._outbox.put_nowait(event)

    def _serve(self) -> None:
        while self._woken not in select.select([self._socket, self._woken], [], [])[0]:
            pipe, far = multiprocessing.Pipe()
            descriptors = self._socket.fileno(), far.fileno()
            command = [sys.executable, "-m", "pickline.console.server", *map(str, descriptors)]
            with pipe, subprocess.Popen(command, pass_fds=descriptors, start_new_session=True) as server:
                far.close()
                self._outbox = queue.Queue(MOST_QUEUED)
                writer = threading.Thread(target=self._write, args=(pipe,), name="console out", daemon=True)
                writer.start()
                self._listen_to(pipe)
                self._serving = self._watched = False
                server.kill()
                self._post(None)
                writer.join()
            select.select([self._woken], [], [], 1)

    def _write(self, pipe: Any) -> None:
        with contextlib.suppress(OSError):
            self._serving = True
            pipe.send((self._site, self._status))
            while event := self._outbox.get():
                pipe.send(event)

    def _listen_to(self, pipe: Any) -> None:
        with contextlib.suppress(EOFError, OSError):
            while self._woken not in select.select([pipe, self._woken], [], [])[0]:
                message = pipe.recv()
                if isinstance(message, Request):
                    self._ask(message)
                elif message == "picture":
                    self._wants_picture = True
                else:
                    self._watched, self._shown = message, (None, 0)
