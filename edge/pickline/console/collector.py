"""Keeps pictures of the line's pieces: a small one of each, and larger ones of those that are unknown or doubtful."""

import sqlite3
import threading
import time
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Image, Size
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.config.reporting import ConsoleConfig
from pickline.console.review import Doubt, Review
from pickline.errors import PicklineError
from pickline.geometry import close_up
from pickline.journal.pictures import PictureStore
from pickline.tracking.piece import Piece
from pickline.vision.card import UNKNOWN, Card
from pickline.vision.examples import CLOSE_UP_SIZE, JPEG_QUALITY
from pickline.vision.sighting import Sighting
from pickline_bridge.link import drained
from pickline_bridge.messages import unix_ms

SMALL_SIZE = (96, 96)
SMALL_QUALITY = 75
CUT_EVERY_S = 0.2
WRITE_EVERY_S = 2.0
MOST_FRAMES_HELD = 12
"""Whole frames wait with their pieces, and one of 4K takes 12 MB."""
DOUBTS_AT_ONCE = 200
DOUBT_EVERY_S = 2.0
"""The first so many doubtful pieces are all kept, and then one in this time, which spares the disk."""
SURROUNDINGS = 3
"""The side of the picture around a doubtful piece, in lengths of the piece."""
ALARM_S = 5.0
REVIEW_FULL = (
    "The console's Teach view is full of named pieces, and takes no new ones. Export them there, and clear the list."
)


@dataclass(frozen=True, slots=True)
class _SeenPiece:
    piece: Piece
    sighting: Sighting
    picture: Picture
    card: Card


class PictureCollector:
    """A queue of reported pieces, and the thread that cuts, encodes and stores their pictures."""

    def __init__(self, state_dir: str, settings: ConsoleConfig, window: Window, patient: bool) -> None:
        """If the thread falls behind, a `patient` line waits for it. Another line's pieces then get no picture."""
        self._settings = settings
        self._window = window
        self._patient = patient
        self._store = PictureStore(state_dir, settings.pictures_mb)
        self._review = Review(state_dir)
        self._queue: deque[_SeenPiece] = deque()
        self._frames_held: set[int] = set()
        self._small: list[tuple[str, bytes]] = []
        self._doubts: list[Doubt] = []
        self._next_doubt_s = -np.inf
        self._dropped_s = -np.inf
        self._disk_problem: str | None = None
        self.review_problem: str | None = None
        self._wake = threading.Event()
        self._emptied = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="pictures", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        if self._disk_problem or time.monotonic() - self._dropped_s > ALARM_S:
            return self._disk_problem
        return "Some pieces get no picture, as the disk or the processor is too busy. Sorting goes on."

    def add(self, piece: Piece, sighting: Sighting, picture: Picture, card: Card) -> None:
        """For the main loop. `picture` is the camera's whole picture, from which the sighting was made."""
        if len(self._frames_held) >= MOST_FRAMES_HELD and id(picture) not in self._frames_held:
            if not self._patient:
                self._dropped_s = time.monotonic()
                return
            self._emptied.clear()
            self._wake.set()
            self._emptied.wait(ALARM_S)
        self._frames_held.add(id(picture))
        self._queue.append(_SeenPiece(piece, sighting, picture, card))

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._store.close()

    def _serve(self) -> None:
        written_s = time.monotonic()
        while not self._closing:
            self._wake.wait(CUT_EVERY_S)
            self._wake.clear()
            self._cut_queued()
            if time.monotonic() - written_s >= WRITE_EVERY_S:
                written_s = time.monotonic()
                self._write()
        self._cut_queued()
        self._write()

    def _cut_queued(self) -> None:
        self._frames_held = set()
        for seen in drained(self._queue):
            if self._settings.pictures_mb:
                self._small.append((seen.piece.id, _jpeg(self._close_up(seen, SMALL_SIZE), SMALL_QUALITY)))
            if self._is_to_review(seen.piece):
                self._doubts.append(self._doubt(seen))
        self._emptied.set()

    def _is_to_review(self, piece: Piece) -> bool:
        if piece.material != UNKNOWN and piece.score >= self._settings.doubt_below:
            return False
        next_s = max(self._next_doubt_s, piece.time_s - (DOUBTS_AT_ONCE - 1) * DOUBT_EVERY_S)
        if next_s > piece.time_s:
            return False
        self._next_doubt_s = next_s + DOUBT_EVERY_S
        return True

    def _close_up(self, seen: _SeenPiece, size: Size) -> Image:
        return self._window.warp_by(close_up(seen.sighting.box, size), size).colour(seen.picture)

    def _doubt(self, seen: _SeenPiece) -> Doubt:
        look = seen.sighting.look
        found = look.detections.around(seen.sighting.index, seen.card.min_score)
        height, width = look.image.shape[:2]
        boxes = found.boxes.reshape(-1, 2, 2) * np.divide((width, height), self._window.size_mm)
        margin = (SURROUNDINGS - 1) / 2 * np.ptp(boxes[0], axis=0).max()
        left, top = np.maximum(boxes[0, 0] - margin, 0).astype(int)
        right, bottom = np.ceil(boxes[0, 1] + margin + 1).astype(int)
        return Doubt(
            id=seen.piece.id,
            unix_ms=int(unix_ms()),
            material=seen.piece.material,
            score=seen.piece.score,
            close_up=_jpeg(self._close_up(seen, CLOSE_UP_SIZE), JPEG_QUALITY),
            scene=_jpeg(look.image[top:bottom, left:right], JPEG_QUALITY),
            boxes=(boxes - (left, top)).reshape(-1, 4).round(1).tolist(),
            photo_side=seen.card.photo_side,
        )

    def _write(self) -> None:
        """What cannot be written is dropped, so that memory stays bounded."""
        if not (self._small or self._doubts):
            return
        try:
            if self._small:
                self._store.add(self._small)
            if self._doubts:
                has_room = self._review.add(self._doubts, self._settings.review_mb)
                self.review_problem = None if has_room else REVIEW_FULL
            self._disk_problem = None
        except (sqlite3.Error, OSError, PicklineError) as error:
            cause = str(error).rstrip(".")
            self._disk_problem = f"Pictures of the pieces cannot be saved: {cause}. Sorting goes on. Check the disk."
        self._small = []
        self._doubts = []


def _jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
