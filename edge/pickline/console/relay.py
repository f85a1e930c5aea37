"""The server's side of the pipe to the daemon."""

import asyncio
import base64
import contextlib
import json
import math
import queue
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from multiprocessing.connection import Connection

import cv2
import numpy as np

from pickline.camera.frame import Picture
from pickline.console.messages import PictureRequest, ToDaemon, Watching
from pickline.events.bus import Event
from pickline.geometry import Warp

MOST_BEHIND = 500
MOST_UNSENT = 200
STALLED_S = 3
PICTURE_WAIT_S = 3
LEAST_SCORE_SHOWN = 0.4
SNAPSHOTS = "status", "look"
"""The events that show the line as it is now. Each takes the place of the one before."""


class _Backlog:
    """The events that one page has yet to be sent. On a slow link it skips ahead, so that it shows the present."""

    def __init__(self) -> None:
        self._events: deque[tuple[str, str]] = deque(maxlen=MOST_BEHIND)
        self._filled = asyncio.Event()

    def add(self, kind: str, text: str) -> None:
        self._events.append((kind, text))
        self._filled.set()

    async def take(self) -> str:
        """Waits until there is something to send."""
        await self._filled.wait()
        self._filled.clear()
        events = list(self._events)
        self._events.clear()
        latest = {kind: place for place, (kind, _) in enumerate(events)}
        return "".join(text for at, (kind, text) in enumerate(events) if kind not in SNAPSHOTS or at == latest[kind])


class Relay:
    """The line as the server knows it: the latest status, and a stream of events for each open page.

    Any thread may `send`. The rest belongs to the event loop in which it was made.
    """

    def __init__(self, pipe: Connection, on_lost: Callable[[], None]) -> None:
        self._pipe = pipe
        self._on_lost = on_lost
        self.status: Event | None = None
        self._status_s = -math.inf
        self._pages: set[_Backlog] = set()
        self._pictures: list[asyncio.Future[Picture]] = []
        self._unsent: queue.Queue[ToDaemon] = queue.Queue(MOST_UNSENT)
        cv2.setNumThreads(1)
        # A daemon that hangs reads nothing, and the pipe fills. The server must still take a disarm then.
        threading.Thread(target=self._write, name="to the daemon", daemon=True).start()
        asyncio.get_running_loop().add_reader(pipe.fileno(), self._receive)
        while pipe.poll() and self._receive():
            pass

    @property
    def status_age_s(self) -> float:
        return time.monotonic() - self._status_s

    @property
    def stalled(self) -> bool:
        return self.status_age_s > STALLED_S

    def send(self, message: ToDaemon) -> None:
        """Never waits. While the daemon reads nothing, the oldest messages give way."""
        if self._unsent.full():
            with contextlib.suppress(queue.Empty):
                self._unsent.get_nowait()
        with contextlib.suppress(queue.Full):
            self._unsent.put_nowait(message)

    async def picture(self) -> bytes:
        """The camera's whole picture, as JPEG. Raises asyncio.TimeoutError if none comes."""
        future: asyncio.Future[Picture] = asyncio.get_running_loop().create_future()
        self._pictures.append(future)
        self.send(PictureRequest())
        try:
            picture = await asyncio.wait_for(future, PICTURE_WAIT_S)
        finally:
            self._pictures.remove(future)
        image = Warp(picture.size, np.eye(3), picture.size).colour(picture)
        return cv2.imencode(".jpg", image)[1].tobytes()

    async def stream(self) -> AsyncGenerator[str, None]:
        """Server-sent events. They begin with the status, unless that is out of date."""
        page = _Backlog()
        self._pages.add(page)
        self.send(Watching(True))
        try:
            yield f"retry: 1000\ndata: {json.dumps({} if self.stalled else self.status)}\n\n"
            while True:
                yield await page.take()
                await asyncio.sleep(0.05)  # fewer and larger writes
        finally:
            self._pages.discard(page)
            if not self._pages:
                self.send(Watching(False))

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._pipe.send(self._unsent.get())

    def _receive(self) -> bool:
        """Takes one event, if there is one. False if the daemon is gone."""
        try:
            if self._pipe.poll():
                self._take(self._pipe.recv())
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(self._pipe.fileno())
            self._on_lost()
            return False
        return True

    def _take(self, event: Event) -> None:
        if event["event"] == "picture":
            for future in self._pictures:
                if not future.done():
                    future.set_result(event["picture"])
            return
        if event["event"] == "status":
            # By the daemon's stamp, as a status may have waited long for this process to start.
            self._status_s = event.pop("monotonic_s")
            self.status = event
        # This process has the lowest priority. What it reads late would pass for live on a page.
        if self.stalled and event["event"] in SNAPSHOTS:
            return
        if self._pages:
            text = f"data: {json.dumps(_for_a_page(event))}\n\n"
            for page in self._pages:
                page.add(event["event"], text)


def _for_a_page(event: Event) -> Event:
    if event["event"] != "look":
        return event
    found = event.pop("found").above(LEAST_SCORE_SHOWN)
    _, jpeg = cv2.imencode(".jpg", event["image"], [cv2.IMWRITE_JPEG_QUALITY, 80])
    # A detector of one class tells no material, so its boxes get no material's colour.
    materials = found.materials if found.scores.shape[1] > 1 else np.full(len(found), -1)
    boxes = np.column_stack([found.boxes, materials]).round().astype(int).tolist()
    return event | {"image": base64.b64encode(jpeg.tobytes()).decode(), "boxes": boxes}
