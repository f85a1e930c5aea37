"""The server's side of the pipe to the daemon."""

import asyncio
import base64
import contextlib
import json
import math
import queue
import threading
import time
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


class Relay:
    """The line as the server knows it: the latest status, and a stream of events for each open page.

    Any thread may `send`. The rest belongs to the event loop in which it was made.
    """

    def __init__(self, pipe: Connection, on_lost: Callable[[], None]) -> None:
        self._pipe = pipe
        self._on_lost = on_lost
        self.status: Event | None = None
        self._status_s = -math.inf
        self._pages: set[asyncio.Queue[str]] = set()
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
        page: asyncio.Queue[str] = asyncio.Queue(MOST_BEHIND)
        self._pages.add(page)
        self.send(Watching(True))
        try:
            yield f"retry: 1000\ndata: {json.dumps({} if self.stalled else self.status)}\n\n"
            while True:
                first = await page.get()
                yield first + "".join(page.get_nowait() for _ in range(page.qsize()))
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
        if self._pages:
            text = f"data: {json.dumps(_for_a_page(event))}\n\n"
            for page in self._pages:
                with contextlib.suppress(asyncio.QueueFull):
                    page.put_nowait(text)


def _for_a_page(event: Event) -> Event:
    if event["event"] != "look":
        return event
    found = event.pop("found").above(LEAST_SCORE_SHOWN)
    _, jpeg = cv2.imencode(".jpg", event["image"], [cv2.IMWRITE_JPEG_QUALITY, 80])
    # A detector of one class tells no material, so its boxes get no material's colour.
    materials = found.materials if found.scores.shape[1] > 1 else np.full(len(found), -1)
    boxes = np.column_stack([found.boxes, materials]).round().astype(int).tolist()
    return event | {"image": base64.b64encode(jpeg.tobytes()).decode(), "boxes": boxes}
