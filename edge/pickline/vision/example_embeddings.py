"""The embeddings of a file's examples."""

import hashlib
import logging
import sqlite3
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.geometry import resize
from pickline.photos import decode_photo
from pickline.vision.examples_database import damaged, opened
from pickline.vision.naming import Namer
from pickline.vision.own_examples import EmbeddedExamples
from pickline.vision.runner import Runner

log = logging.getLogger(__name__)

STORED_AS = np.dtype("<f2")
BATCH = 500
"""So many pictures are read at a time, so that no other program waits long for the file."""
TURNED_PER_MATERIAL = 100
"""A material's first examples are also embedded turned and mirrored. That helps only while there are few."""


class ExampleEmbeddings:
    """A cache of the embeddings of one file's examples, in memory and in the file. Each picture is embedded once."""

    def __init__(self, path: Path, namer: Namer) -> None:
        assert isinstance(namer.network, Runner)
        self._path = path
        self._namer = namer
        self._embedder = digest_of(namer.network.model.onnx)
        self._by_digest: dict[str, Floats] = {}
        """By the picture's digest, as the file may be replaced by another with the same row numbers."""
        self._row_length = 0

    def read(self) -> EmbeddedExamples | None:
        """None if the file holds no examples."""
        with opened(self._path) as database:
            taught = database.execute("SELECT digest, material, piece FROM taught ORDER BY id").fetchall()
        missing = [digest for digest, _, _ in taught if digest not in self._by_digest]
        to_turn = _first_of_each_material(taught)
        for start in range(0, len(missing), BATCH):
            self._fetch(missing[start : start + BATCH], to_turn, left=len(missing) - start)
        # An example may have been undone meanwhile.
        taught = [example for example in taught if example[0] in self._by_digest]
        self._by_digest = {digest: self._by_digest[digest] for digest, _, _ in taught}
        if not taught:
            return None
        labels = []
        for digest, material, piece in taught:
            labels += [(material, piece, view > 0) for view in range(len(self._by_digest[digest]))]
        materials, pieces, turned = zip(*labels, strict=True)
        return EmbeddedExamples(materials, pieces, turned, np.concatenate(list(self._by_digest.values())))

    def _fetch(self, digests: Sequence[str], to_turn: set[str], left: int) -> None:
        with opened(self._path) as database:
            cached = self._cached(database, digests)
            pictures = _pictures(database, [digest for digest in digests if digest not in cached])
        if len(pictures) == BATCH:
            log.info("Embedding the examples of %s: %d are left", self._path, left)
        fresh = {}
        for example, digest, picture in pictures:
            if not isinstance(picture, bytes) or digest_of(picture) != digest:
                raise damaged(self._path, f"the picture of example {example} has changed")
            close_up = resize(decode_photo(picture, f"example {example}"), self._namer.size)
            views = turned_views(close_up) if digest in to_turn else [close_up]
            fresh[digest] = np.array([self._namer.embed(view) for view in views], STORED_AS).tobytes()
        if fresh:
            self._store(fresh)
        for digest, stored in (cached | fresh).items():
            self._by_digest[digest] = self._decoded(stored)

    def _cached(self, database: sqlite3.Connection, digests: Sequence[str]) -> dict[str, bytes]:
        query = f"""SELECT digest, embedding FROM examples CROSS JOIN embeddings ON example = id
            WHERE embedder = ? AND digest IN ({_placeholders(digests)})"""
        return dict(database.execute(query, [self._embedder, *digests]))

    def _store(self, embeddings: dict[str, bytes]) -> None:
        statement = "INSERT OR REPLACE INTO embeddings SELECT ?, id, ? FROM examples WHERE digest = ?"
        rows = [(self._embedder, embedding, digest) for digest, embedding in embeddings.items()]
        try:
            with opened(self._path, write=True) as database:
                database.executemany(statement, rows)
        except PicklineError as error:
            log.warning("The examples will be embedded again at the next start. %s", str(error).splitlines()[0])

    def _decoded(self, stored: bytes) -> Floats:
        if not self._row_length:
            width, height = self._namer.size
            self._row_length = len(self._namer.embed(np.zeros((height, width, 3), np.uint8)))
        try:
            rows = np.frombuffer(stored, STORED_AS).reshape(-1, self._row_length).astype(np.float32)
        except (TypeError, ValueError) as error:
            raise damaged(self._path, "an embedding is cut short") from error
        if not (len(rows) and np.isfinite(rows).all()):
            raise damaged(self._path, "an embedding has changed")
        return rows


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def turned_views(close_up: Image) -> list[Image]:
    """As it is, after a half turn, and mirrored in each diagonal."""
    half_turned = cv2.rotate(close_up, cv2.ROTATE_180)
    return [close_up, half_turned, cv2.transpose(close_up), cv2.transpose(half_turned)]


def _first_of_each_material(taught: Sequence[tuple[str, str, str]]) -> set[str]:
    counts = Counter[str]()
    digests = set()
    for digest, material, _ in taught:
        counts[material] += 1
        if counts[material] <= TURNED_PER_MATERIAL:
            digests.add(digest)
    return digests


def _pictures(database: sqlite3.Connection, digests: Sequence[str]) -> list[tuple[int, str, object]]:
    query = f"SELECT id, digest, picture FROM examples WHERE digest IN ({_placeholders(digests)})"
    return database.execute(query, digests).fetchall()


def _placeholders(values: Sequence[str]) -> str:
    return ", ".join("?" * len(values))
