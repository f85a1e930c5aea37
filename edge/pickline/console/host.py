"""The daemon's side of the console."""

import contextlib
import multiprocessing
import queue
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any

from pickline.belt.position import Position
from pickline.camera.frame import Frame
from pickline.config.listening import url_of
from pickline.console.messages import ConsoleSetup, ExpiringRequest, JournalEntry, PictureRequest, ToDaemon, Watching
from pickline.events.bus import Event, Listener
from pickline.events.requests import Request
from pickline.vision.look import Look

USUAL_PORT = 8090
MOST_QUEUED = 2000
MOTION_EVERY_S = 0.1
LOOK_EVERY_S = 0.08
RESTART_AFTER_S = 1


class Host:
    """The owner of the console's port and of its process, and the listener that feeds it.

    The server is another process, so that no request can hold up a pick. The first connection starts it.
    """

    def __init__(self, setup: ConsoleSetup, ask: Callable[[Request], None], record: Listener, live: bool) -> None:
        """`ask` takes requests to the line, and `record` takes events to its journal."""
        self._setup = setup
        self._ask = ask
        self._record = record
        self._live = live
        setup.config.console.token()  # a bad token must stop the start, and not the first visitor
        self._socket = setup.config.console.listen(USUAL_PORT)
        self.url = url_of(self._socket)
        self._outbox: queue.Queue[Event | None] = queue.Queue(MOST_QUEUED)
        self._status: Event | None = None
        self._serving = False
        self._watched = False
        self._wants_picture = False
        self._ended = False
        self._frame: Frame | None = None
        self._shown_look: Look | None = None
        self._look_s = 0.0
        self._motion_s = 0.0
        self._wake, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name="console", daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        if event["event"] == "status":
            self._post_status(event)
        elif self._watched:
            self._post(event)

    def show(self, frame: Frame | None, position: Position | None, look: Look | None, run_id: str) -> None:
        """Called by the main loop when its picks are out."""
        if frame:
            self._frame = frame
            self._post_picture_if_wanted()
        if not (self._watched and position):
            return
        now_s = time.monotonic()
        if now_s - self._motion_s >= MOTION_EVERY_S:
            self._motion_s = now_s
            # A recording at full speed runs on its own clock.
            travel_mm = position.travel_at(now_s) if self._live else position.travel_mm
            self._post({"event": "motion", "run_id": run_id, "travel_mm": travel_mm, "speed_mm_s": position.speed_mm_s})
        if look and look is not self._shown_look and now_s - self._look_s >= LOOK_EVERY_S:
            self._shown_look = look
            self._look_s = now_s
            content = {"image": look.image, "found": look.detections}
            self._post({"event": "look", "run_id": run_id, "travel_mm": look.travel_mm, **content})

    def stay_up(self, status: Mapping[str, Any], stopping: threading.Event) -> None:
        """After a recording's end, keeps the console serving its last status until `stopping` is set."""
        self._ended = True
        while not stopping.is_set():
            self._post_status({"event": "status", **status, "unix_ms": round(time.time() * 1000)})
            self._post_picture_if_wanted()
            stopping.wait(0.25)

    def close(self) -> None:
        self._wake.close()
        self._thread.join()
        self._woken.close()
        self._socket.close()

    def _post_status(self, status: Event) -> None:
        self._status = status | {"ended": self._ended, "monotonic_s": time.monotonic()}
        if self._serving:
            self._post(self._status)

    def _post_picture_if_wanted(self) -> None:
        if self._wants_picture and self._frame:
            self._wants_picture = False
            self._post({"event": "picture", "picture": self._frame.picture})

    def _post(self, event: Event | None) -> None:
        with contextlib.suppress(queue.Full):  # a page that is behind loses nothing that lasts
            self._outbox.put_nowait(event)

    def _serve(self) -> None:
        while self._wait_for(self._socket):
            self._run_server()
            select.select([self._woken], [], [], RESTART_AFTER_S)

    def _wait_for(self, readable: socket.socket | Connection) -> bool:
        """False once the host is closing."""
        ready, _, _ = select.select([readable, self._woken], [], [])
        return self._woken not in ready

    def _run_server(self) -> None:
        pipe, far_end = multiprocessing.Pipe()
        descriptors = self._socket.fileno(), far_end.fileno()
        command = [sys.executable, "-m", "pickline.console.server", *map(str, descriptors)]
        with pipe, subprocess.Popen(command, pass_fds=descriptors, start_new_session=True) as server:
            far_end.close()
            self._outbox = queue.Queue(MOST_QUEUED)
            self._serving = True
            writer = threading.Thread(target=self._write, args=(pipe,), name="console out", daemon=True)
            writer.start()
            with contextlib.suppress(EOFError, OSError):
                while self._wait_for(pipe):
                    self._take(pipe.recv())
            self._serving = False
            self._watched = False
            server.kill()
            self._post(None)
            writer.join()

    def _write(self, pipe: Connection) -> None:
        with contextlib.suppress(OSError):
            pipe.send(self._setup)
            if self._status:
                pipe.send(self._status)
            for event in iter(self._outbox.get, None):
                pipe.send(event)

    def _take(self, message: ToDaemon) -> None:
        match message:
            case Request():
                self._ask(message)
            case ExpiringRequest(request, expires_s) if time.monotonic() < expires_s:
                self._ask(request)
            case JournalEntry(event):
                self._record(event)
            case PictureRequest():
                self._wants_picture = True
            case Watching(watched):
                self._watched = watched
                self._shown_look = None
