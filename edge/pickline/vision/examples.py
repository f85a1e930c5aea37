"""A plant's own examples: close-ups of pieces with their materials, in one SQLite file.

The file holds the pictures, so it outlives the network that embeds them. Embeddings are only a cache.
"""

import hashlib
import logging
import os
import sqlite3
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.vision.card import PIECE
from pickline.vision.naming import Namer
from pickline.vision.own_examples import OwnExamples
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for

log = logging.getLogger(__name__)

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"pkex", "big")
CLOSE_UP_SIZE = (192, 192)
"""More than today's embedder takes, for the sake of a later one."""
JPEG_QUALITY = 92
MOST_EXAMPLES, MOST_MATERIALS, LONGEST_NAME = 20_000, 64, 64
RESERVED_NAMES = (PIECE, "*", "-")
"""What a detector, a recipe and the console call a piece of no material, any piece, and no piece."""

_SCHEMA = (
    """CREATE TABLE examples (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        material TEXT NOT NULL,
        piece TEXT NOT NULL,          -- the same for all the examples of one real piece
        unix_ms INTEGER NOT NULL,
        digest TEXT NOT NULL UNIQUE,  -- of the picture
        picture BLOB NOT NULL         -- JPEG, framed by geometry.close_up
    )""",
    """CREATE TABLE embeddings (
        embedder TEXT NOT NULL,       -- the digest of its ONNX file
        example INTEGER NOT NULL REFERENCES examples,
        embedding BLOB NOT NULL,      -- little-endian float32
        PRIMARY KEY (embedder, example)
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_ADD = """INSERT INTO examples (material, piece, unix_ms, digest, picture) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (digest) DO UPDATE SET material = excluded.material"""
_WITH_EMBEDDINGS = """SELECT id, material, embedding FROM examples
    LEFT JOIN embeddings ON example = id AND embedder = ? ORDER BY id"""


@dataclass(frozen=True, slots=True)
class TaughtPiece:
    """One real piece, with one close-up or more. They are JPEGs, so that a long batch takes little memory."""

    material: str
    pictures: tuple[bytes, ...]

    @classmethod
    def of(cls, material: str, close_ups: Sequence[Image]) -> "TaughtPiece":
        quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        return cls(material, tuple(cv2.imencode(".jpg", close_up, quality)[1].tobytes() for close_up in close_ups))


def material_name(text: str) -> str:
    """A user's name for a material, with plain spacing. It is refused if it could not stand in a recipe."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise PicklineError(f"{text!a} is no name for a material. Give 1 to {LONGEST_NAME} printable characters.")
    if name.casefold() in RESERVED_NAMES:
        raise PicklineError(f'"{name}" has a meaning of its own in pickline. Give the material another name.')
    return name


class Examples:
    """A file of examples. Each change is one transaction, so a crash or a refusal leaves the file as it was."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def counts(self) -> dict[str, int]:
        """The number of examples of each material."""
        with self._opened() as database:
            return _counts(database)

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Makes the file, or checks that it can be added to. One that it has made does not stay if it is left empty."""
        is_new = not self.path.exists()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._opened(create=True) as database:
            database.execute(f"PRAGMA user_version = {FORMAT}")
        if is_new and os.geteuid() == 0:  # under sudo, the file must still belong to the line's own user
            owner = self.path.parent.stat()
            with suppress(PermissionError):
                os.chown(self.path, owner.st_uid, owner.st_gid)
        try:
            yield
        finally:
            if is_new and not self.counts():
                self.path.unlink()

    def add(self, pieces: Sequence[TaughtPiece]) -> int:
        """Returns how many examples are new. A picture that is there already takes the new material."""
        with self.reserved(), self._opened(create=True) as database:
            before, unix_ms = _counts(database), round(time.time() * 1000)
            spellings = Spellings(before)
            for piece in pieces:
                name = spellings.add(material_name(piece.material))
                rows = [(name, _digest(piece.pictures[0]), unix_ms, _digest(each), each) for each in piece.pictures]
                database.executemany(_ADD, rows)
            after = _counts(database)
            self._require_room(after)
        return sum(after.values()) - sum(before.values())

    def embedded_by(self, embedder: Runner) -> OwnExamples | None:
        """None if there are none. Pictures that are new to this embedder are embedded now, and cached if possible."""
        digest, namer = _digest(embedder.model.onnx), Namer(embedder)
        with self._opened() as database:
            rows = database.execute(_WITH_EMBEDDINGS, [digest]).fetchall()
        if not rows:
            return None
        missing = [example for example, _, embedding in rows if embedding is None]
        if len(missing) > 500:
            log.info("Embedding the %d examples of %s", len(missing), self.path)
        fresh = {}
        for example, picture in self._read(missing):
            _, embedding = namer.classify(picture)
            fresh[example] = embedding.astype("<f4").tobytes()
        if fresh:
            self._cache(digest, fresh)
        embeddings = self._checked([embedding or fresh.get(example, b"") for example, _, embedding in rows])
        return OwnExamples([material for _, material, _ in rows], embeddings)

    def _read(self, examples: Sequence[int]) -> Iterator[tuple[int, Image]]:
        with self._opened() as database:
            for example in examples:
                query = "SELECT picture, digest FROM examples WHERE id = ?"
                ((picture, digest),) = database.execute(query, [example]).fetchall()
                if not isinstance(picture, bytes) or _digest(picture) != digest:
                    raise self._damaged(f"the picture of example {example} has changed")
                yield example, np.asarray(cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR))

    def _cache(self, digest: str, embeddings: dict[int, bytes]) -> None:
        try:
            with self._opened() as database:
                rows = [(digest, example, embedding) for example, embedding in embeddings.items()]
                database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)
        except PicklineError as error:
            log.warning("The examples will be embedded again at the next start. %s", str(error).splitlines()[0])

    def _checked(self, embeddings: list[bytes]) -> Floats:
        try:
            rows = np.stack([np.frombuffer(embedding, "<f4") for embedding in embeddings])
        except (TypeError, ValueError) as error:
            raise self._damaged("an embedding is cut short") from error
        if not (np.abs(rows) <= 1.1).all():
            raise self._damaged("an embedding has changed")
        return rows

    def _require_room(self, counts: dict[str, int]) -> None:
        if sum(counts.values()) > MOST_EXAMPLES or len(counts) > MOST_MATERIALS:
            raise PicklineError(
                f"{self.path} would hold {sum(counts.values()):,} examples of {len(counts)} materials, and the limits "
                f"are {MOST_EXAMPLES:,} and {MOST_MATERIALS}. Nothing was added.\n"
                "Teach from a smaller batch, or with --per-material, or into a new file."
            )

    @contextmanager
    def _opened(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """What is changed within is committed at the end, or not at all."""
        if not create and not self.path.exists():
            raise PicklineError(f"{self.path}: there is no such file of examples. Make it with `pickline teach`.")
        try:
            with closing(sqlite3.connect(self.path.absolute(), timeout=10)) as database, database:
                if create:
                    database.execute("BEGIN IMMEDIATE")
                self._require_format(database, create)
                yield database
        except sqlite3.OperationalError as error:
            raise PicklineError(
                f"{self.path}: cannot use the examples: {error}.\n"
                "Check that it is a file, that this user may write to it and its folder, and that the disk has room."
            ) from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error

    def _require_format(self, database: sqlite3.Connection, create: bool) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        (application,) = database.execute("PRAGMA application_id").fetchone()
        if create and not database.execute("SELECT 1 FROM sqlite_master").fetchall():
            for statement in _SCHEMA:
                database.execute(statement)
        elif application != APPLICATION_ID:
            raise self._damaged("it has no table of examples")
        elif version > FORMAT:
            raise PicklineError(f"{self.path}: examples of format {version} are newer than this pickline. Upgrade it.")

    def _damaged(self, cause: str) -> PicklineError:
        return PicklineError(
            f"{self.path} is damaged, or is no file of examples: {cause}.\n"
            "Check the path, restore the file from a copy, or move it away and teach again."
        )


def load_embedder(name: str = "embedder", runtime: str | None = None) -> Runner:
    """Its pictures are too small to share between threads."""
    embedder = Runner(model_for(name, runtime), runtime, 1)
    embedder.require("embed", name)
    return embedder


def load_namer(embedder: Runner, examples: str | Path | None = None, min_score: float | None = None) -> Namer:
    """The namer of a class-agnostic model's pieces: by the embedder's shipped examples, and by a file's."""
    own = Examples(examples).embedded_by(embedder) if examples else None
    return Namer(embedder, min_score=min_score, examples=own)


def _counts(database: sqlite3.Connection) -> dict[str, int]:
    return dict(database.execute("SELECT material, count(*) FROM examples GROUP BY material ORDER BY min(id)"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
