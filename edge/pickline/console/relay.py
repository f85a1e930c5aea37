"""The server's side of the pipe to the daemon: the latest status, and a stream of events for each open page."""

import asyncio
import base64
import contextlib
import json
import os
import time
from collections.abc import AsyncIterator
from multiprocessing.connection import Connection

import cv2
import numpy as np

from pickline.camera.frame import Picture
from pickline.events.bus import Event
from pickline.events.requests import Request
from pickline.geometry import Warp

MOST_BEHIND = 500


class Relay:
    def __init__(self, pipe: Connection, status: Event | None) -> None:
        self._pipe, self.status, self.status_s = pipe, status, time.monotonic()
        self._pages: set[asyncio.Queue[str]] = set()
        self._pictures: list[asyncio.Future[Picture]] = []
        cv2.setNumThreads(1)
        asyncio.get_running_loop().add_reader(pipe.fileno(), self._receive)

    def ask(self, request: Request) -> None:
        self._pipe.send(request)

    async def picture(self) -> bytes:
        """The camera's whole picture, as JPEG."""
        self._pictures.append(future := asyncio.get_running_loop().create_future())
        self._pipe.send("picture")
        picture = await asyncio.wait_for(future, 3)
        return cv2.imencode(".jpg", Warp(picture.size, np.eye(3), picture.size).colour(picture))[1].tobytes()

    async def stream(self) -> AsyncIterator[str]:
        page: asyncio.Queue[str] = asyncio.Queue(MOST_BEHIND)
        self._pages.add(page)
        self._pipe.send(True)
        try:
            yield f"retry: 1000\ndata: {json.dumps(self.status or {})}\n\n"
            while True:
                yield await page.get() + "".join(page.get_nowait() for _ in range(page.qsize()))
                await asyncio.sleep(0.05)  # fewer and larger writes
        finally:
            self._pages.discard(page)
            if not self._pages:
                self._pipe.send(False)

    def _receive(self) -> None:
        try:
            event = self._pipe.recv()
        except (EOFError, OSError):
            os._exit(0)  # the daemon is gone, and its port must be free for the next
        if event["event"] == "picture":
            while self._pictures:
                with contextlib.suppress(asyncio.InvalidStateError):
                    self._pictures.pop().set_result(event["picture"])
            return
        if event["event"] == "status":
            self.status, self.status_s = event, time.monotonic()
        text = f"data: {json.dumps(_for_a_page(event))}\n\n" if self._pages else ""
        for page in self._pages:
            with contextlib.suppress(asyncio.QueueFull):
                page.put_nowait(text)


def _for_a_page(event: Event) -> Event:
    if event["event"] != "look":
        return event
    found, jpeg = event.pop("found").above(0.4), cv2.imencode(".jpg", event["image"], [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    # A detector of one class tells no material, so its boxes get no material's colour.
    materials = found.materials if found.scores.shape[1] > 1 else np.full(len(found), -1)
    boxes = np.column_stack([found.boxes, materials]).round().astype(int).tolist()
    return event | {"image": base64.b64encode(jpeg.tobytes()).decode(), "boxes": boxes}
