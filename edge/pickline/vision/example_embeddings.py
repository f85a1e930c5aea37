"""The embeddings of a file's examples."""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.photos import decode_photo
from pickline.vision.examples_database import damaged, opened
from pickline.vision.naming import Namer
from pickline.vision.own_examples import EmbeddedExamples
from pickline.vision.runner import Runner

log = logging.getLogger(__name__)

STORED_AS = "<f2"
BATCH = 500
"""So many pictures are read at a time, so that no other program waits long for the file."""


class ExampleEmbeddings:
    """A cache of the embeddings of one file's examples, in memory and in the file. Each picture is embedded once."""

    def __init__(self, path: Path, namer: Namer) -> None:
        assert isinstance(namer.network, Runner)
        self._path = path
        self._namer = namer
        self._embedder = digest_of(namer.network.model.onnx)
        self._by_digest: dict[str, bytes] = {}
        """By the picture's digest, as the file may be replaced by another with the same row numbers."""

    def read(self) -> EmbeddedExamples | None:
        """None if the file holds no examples."""
        query = "SELECT digest, material, taught.piece FROM taught JOIN examples USING (id) ORDER BY id"
        with opened(self._path) as database:
            rows = database.execute(query).fetchall()
        missing = [digest for digest, _, _ in rows if digest not in self._by_digest]
        for start in range(0, len(missing), BATCH):
            self._fetch(missing[start : start + BATCH], len(missing) - start)
        # An example may have been undone meanwhile.
        rows = [row for row in rows if row[0] in self._by_digest]
        self._by_digest = {digest: self._by_digest[digest] for digest, _, _ in rows}
        if not rows:
            return None
        _, materials, pieces = zip(*rows, strict=True)
        return EmbeddedExamples(materials, pieces, self._as_matrix(list(self._by_digest.values())))

    def _fetch(self, digests: Sequence[str], left: int) -> None:
        with opened(self._path) as database:
            self._by_digest |= self._cached(database, digests)
            pictures = _pictures(database, [digest for digest in digests if digest not in self._by_digest])
        if len(pictures) == BATCH:
            log.info("Embedding the examples of %s: %d are left", self._path, left)
        fresh = {}
        for example, digest, picture in pictures:
            if not isinstance(picture, bytes) or digest_of(picture) != digest:
                raise damaged(self._path, f"the picture of example {example} has changed")
            embedding = self._namer.embed(decode_photo(picture, f"example {example}"))
            fresh[digest] = embedding.astype(STORED_AS).tobytes()
        self._by_digest |= fresh
        if fresh:
            self._store(fresh)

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

    def _as_matrix(self, embeddings: list[bytes]) -> Floats:
        try:
            (length,) = set(map(len, embeddings))
            rows = np.frombuffer(b"".join(embeddings), STORED_AS).reshape(len(embeddings), length // 2)
        except (TypeError, ValueError) as error:
            raise damaged(self._path, "an embedding is cut short") from error
        matrix = rows.astype(np.float32)
        if not np.isfinite(matrix.sum()):
            raise damaged(self._path, "an embedding has changed")
        return matrix


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _pictures(database: sqlite3.Connection, digests: Sequence[str]) -> list[tuple[int, str, object]]:
    query = f"SELECT id, digest, picture FROM examples WHERE digest IN ({_placeholders(digests)})"
    return database.execute(query, digests).fetchall()


def _placeholders(values: Sequence[str]) -> str:
    return ", ".join("?" * len(values))
