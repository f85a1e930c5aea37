"""Pictures of the pieces that the model doubted, the operators' corrections, and the dataset that they make."""

import contextlib
import os
import re
import threading
import zipfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from pickline.arrays import Box
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.geometry import PADDING, framing, shifting, warp
from pickline.photos import read_photo
from pickline.tracking.piece import Piece
from pickline.vision.card import PIECE, Card
from pickline.vision.sighting import Sighting
from pickline_bridge.messages import unix_ms

EVERY_S, WHEN_FULL_S, THUMBNAIL = 2.0, 60.0, 192
WAITING, CORRECTED = ".waiting.json", ".corrected.json"
"""The name tells, so that making room reads no file."""
NOT_A_PIECE = "-"


class Doubt(BaseModel):
    format: int = 1
    id: str
    unix_ms: int
    score: float
    photo_side: int
    boxes: list[tuple[str, Box]]
    """What the model saw in the picture, the doubted piece first."""
    corrected: str | None = None


class Review:
    def __init__(self, state_dir: str) -> None:
        self.folder = Path(state_dir, "review")

    def doubts(self, suffix: str, most: int | None = None) -> list[Doubt]:
        """The latest first."""
        return list(filter(None, map(self.read, self._ids(self._files(), suffix)[:most])))

    def read(self, piece_id: str) -> Doubt | None:
        for suffix in (CORRECTED, WAITING):
            with contextlib.suppress(OSError, ValidationError):
                return Doubt.model_validate_json(self._path(piece_id, suffix).read_bytes())
        return None

    def write(self, doubt: Doubt, picture: bytes | None = None) -> None:
        if picture:
            write_whole(self._path(doubt.id, ".jpg"), picture)
        write_whole(self._path(doubt.id, CORRECTED if doubt.corrected else WAITING), doubt.model_dump_json().encode())
        if doubt.corrected:
            self._path(doubt.id, WAITING).unlink(missing_ok=True)

    def thumbnail(self, doubt: Doubt) -> bytes:
        x0, y0, x1, y1 = box = doubt.boxes[0][1]
        matrix = framing(box, THUMBNAIL, THUMBNAIL / (1.5 * max(x1 - x0, y1 - y0, 16)))
        return cv2.imencode(".jpg", warp(read_photo(self._path(doubt.id, ".jpg")), matrix, (THUMBNAIL,) * 2, 0))[
            1
        ].tobytes()

    def export(self, archive: IO[bytes], materials: Sequence[str]) -> None:
        """The corrected pictures in YOLO's format, as a zip file. Their other pieces are model-labelled."""
        corrected = [doubt for doubt in self.doubts(CORRECTED) if self._path(doubt.id, ".jpg").exists()]
        if not corrected:
            raise PicklineError("No piece has been corrected yet.")
        boxes = {d.id: [(d.corrected, d.boxes[0][1])] * (d.corrected != NOT_A_PIECE) + d.boxes[1:] for d in corrected}
        names = sorted({*materials, *(str(name) for each in boxes.values() for name, _ in each)})
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("corrections/data.yaml", yaml.safe_dump({"names": names}))
            for doubt in corrected:
                # Training takes a photo's long side for its scale, so each gets the side that the model expects.
                side, centre = doubt.photo_side, np.reshape(doubt.boxes[0][1], (2, 2)).mean(axis=0)
                image = read_photo(self._path(doubt.id, ".jpg"))
                origin = np.clip(centre - side / 2, 0, np.maximum(np.subtract(image.shape[1::-1], side), 0)).round()
                picture = warp(image, shifting(*-origin), (side, side), PADDING)
                files.writestr(f"corrections/images/train/{doubt.id}.jpg", cv2.imencode(".jpg", picture)[1].tobytes())
                rows = []
                for name, box in boxes[doubt.id]:
                    start, end = np.clip((np.reshape(box, (2, 2)) - origin) / side, 0, 1)
                    if (end > start).all():
                        rows.append(" ".join(map(str, (names.index(str(name)), *(start + end) / 2, *end - start))))
                files.writestr(f"corrections/labels/train/{doubt.id}.txt", "\n".join(rows))

    def make_room(self, most_bytes: float) -> bool:
        """Deletes the oldest uncorrected pictures. False if the corrected ones alone fill the space."""
        files = self._files()
        used = sum(status.st_blocks * 512 for status in files.values())
        for piece_id in reversed(self._ids(files, WAITING)) if used > most_bytes else ():
            for name in (piece_id + WAITING, f"{piece_id}.jpg") if used > 0.9 * most_bytes else ():
                used -= files[name].st_blocks * 512 if name in files else 0
                (self.folder / name).unlink(missing_ok=True)
        return used <= most_bytes

    def count(self, suffix: str) -> int:
        return sum(1 for _ in self.folder.glob(f"*{suffix}"))

    def _files(self) -> dict[str, os.stat_result]:
        files = {}
        for entry in os.scandir(self.folder) if self.folder.exists() else ():
            with contextlib.suppress(FileNotFoundError):  # the other process has just removed it
                files[entry.name] = entry.stat()
        return files

    def _ids(self, files: dict[str, os.stat_result], suffix: str) -> list[str]:
        """The latest first. Pieces' numbers settle it within a tick of the clock."""
        names = sorted(files, key=lambda name: (files[name].st_mtime_ns, len(name), name), reverse=True)
        return [name.removesuffix(suffix) for name in names if name.endswith(suffix)]

    def _path(self, piece_id: str, suffix: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{12}-[0-9]+", piece_id):
            raise FileNotFoundError(piece_id)
        return self.folder / f"{piece_id}{suffix}"


class Collector:
    """Saves a doubted piece now and then, on a thread of its own."""

    def __init__(self, review: Review, below: float, most_mb: float, window_mm: tuple[float, float]) -> None:
        self._review, self._below, self._most_bytes, self._window_mm = review, below, most_mb * 1e6, window_mm
        self._next: deque[tuple[Piece, Sighting, Sequence[str], Card]] = deque(maxlen=1)
        self._closing = threading.Event()
        self.problem: str | None = None
        self._thread = threading.Thread(target=self._serve, name="review", daemon=True)
        self._thread.start()

    def offer(self, piece: Piece, seen: Sighting, materials: Sequence[str], card: Card) -> None:
        if piece.score < self._below:
            self._next.append((piece, seen, materials, card))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        room = 0.0
        while not self._closing.wait(WHEN_FULL_S if self.problem else EVERY_S):
            if not self._next:
                continue
            # The journal raises the alarm for a full disk.
            with contextlib.suppress(OSError):
                if room <= 0:  # weighing the folder is slow, so it is done for each twentieth of the limit
                    room = self._most_bytes / 20 * self._review.make_room(self._most_bytes * 0.95)
                    self.problem = (
                        None if room else f"Corrections fill {self._review.folder}. Export them, and empty it."
                    )
                room -= self._save(*self._next.pop()) if room else 0

    def _save(self, piece: Piece, seen: Sighting, materials: Sequence[str], card: Card) -> int:
        image, found = seen.look.image, seen.look.detections.around(seen.index, card.min_score)
        boxes = (found.boxes * np.tile(np.divide(image.shape[1::-1], self._window_mm), 2)).round(1).tolist()
        # A class-agnostic detector's other pieces have no name yet, and as `unknown` they would teach falsely.
        names = [piece.material, *(PIECE if card.class_agnostic else materials[each] for each in found.materials[1:])]
        picture = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
        fields = {"id": piece.id, "unix_ms": int(unix_ms()), "score": piece.score, "photo_side": card.photo_side}
        self._review.write(Doubt.model_validate(fields | {"boxes": list(zip(names, boxes, strict=True))}), picture)
        return len(picture) + 8192
