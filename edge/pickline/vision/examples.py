"""A plant's own examples: close-ups of pieces with their materials, in one SQLite file.

The file holds the pictures, so it outlives the network that embeds them. Embeddings are only a cache.
"""

import os
import sqlite3
import time
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2

from pickline.arrays import Image
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.photos import decode_photo
from pickline.vision.card import PIECE, UNKNOWN
from pickline.vision.example_embeddings import ExampleEmbeddings, digest_of
from pickline.vision.examples_database import FORMAT, opened
from pickline.vision.naming import NO_PIECE, Namer
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for

CLOSE_UP_SIZE = (192, 192)
"""More than today's embedder takes, for the sake of a later one."""
JPEG_QUALITY = 92
MOST_EXAMPLES = 20_000
MOST_MATERIALS = 64
LONGEST_NAME = 64
ID_DIGITS = 10
CHANGES_KEPT = 200
"""Older changes can no longer be undone, and the pictures that they removed are deleted."""
RESERVED_NAMES = (PIECE, "*", NO_PIECE, "no piece")
"""What a detector calls a piece of no material, a recipe any piece, and pickline and its users a stain."""


@dataclass(frozen=True, slots=True)
class TaughtPiece:
    """One real piece, with one close-up or more. They are JPEGs, so that a long batch takes little memory."""

    material: str
    """`unknown` makes it a counter-example, and NO_PIECE an example of what is no piece."""
    pictures: tuple[bytes, ...]
    """Square, and framed by `geometry.close_up`. CLOSE_UP_SIZE is best."""

    @property
    def id(self) -> str:
        return digest_of(self.pictures[0])[:ID_DIGITS]

    @classmethod
    def of(cls, material: str, close_ups: Sequence[Image]) -> "TaughtPiece":
        quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        return cls(material, tuple(cv2.imencode(".jpg", close_up, quality)[1].tobytes() for close_up in close_ups))


@dataclass(frozen=True, slots=True)
class StoredPiece:
    """One real piece in a file of examples."""

    id: str
    material: str
    examples: int
    unix_ms: int


@dataclass(frozen=True, slots=True)
class ExamplesChange:
    """One change to a file of examples, which can be undone."""

    id: int
    unix_ms: int
    description: str


def plainly_spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def material_name(text: str) -> str:
    """A user's name for a material, with plain spacing. It is refused if it could not stand in a recipe."""
    name = plainly_spaced(text)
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
        with opened(self.path) as database:
            return _counts(database)

    def pieces(self) -> list[StoredPiece]:
        """The oldest first."""
        query = "SELECT piece, material, count(*), min(unix_ms) FROM taught GROUP BY piece, material ORDER BY min(id)"
        with opened(self.path) as database:
            return [StoredPiece(*row) for row in database.execute(query)]

    def with_pictures(self, pieces: Iterable[StoredPiece]) -> list[TaughtPiece]:
        """Those that have been removed meanwhile are left out."""
        examples: dict[tuple[str, str], list[int]] = {}
        found = []
        with opened(self.path) as database:
            for example, piece_id, material in database.execute("SELECT id, piece, material FROM taught ORDER BY id"):
                examples.setdefault((piece_id, material), []).append(example)
            for piece in pieces:
                pictures = tuple(_picture(database, each) for each in examples.get((piece.id, piece.material), ()))
                if pictures:
                    found.append(TaughtPiece(piece.material, pictures))
        return found

    def changes(self) -> list[ExamplesChange]:
        """Those that can be undone, the latest first."""
        with opened(self.path) as database:
            return _changes(database)

    def revision(self) -> tuple[int, ...] | None:
        """A value that differs after each change, for the cost of a `stat`. None while there is no file."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Makes the file, or checks that it can be added to. One that it has made does not stay if it is left empty."""
        is_new = not self.path.exists()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with opened(self.path, create=True) as database:
            database.execute(f"PRAGMA user_version = {FORMAT}")
        if is_new and os.geteuid() == 0:  # under sudo, the file must still belong to the line's own user
            owner = self.path.parent.stat()
            with suppress(PermissionError):
                os.chown(self.path, owner.st_uid, owner.st_gid)
        try:
            yield
        finally:
            if is_new and not self.changes():
                self.path.unlink()

    def add(self, pieces: Sequence[TaughtPiece]) -> ExamplesChange:
        """Makes the file if there is none. A picture that is there already takes the new material."""
        for piece in pieces:
            for picture in piece.pictures:
                decode_photo(picture, f"A close-up of {piece.material}")
        with self.reserved(), opened(self.path, create=True) as database:
            spellings = Spellings([UNKNOWN, *_counts(database)])
            names = [spellings.add(_stored_name(piece.material)) for piece in pieces]
            change = _begin_change(database, f"added {_described(names)}")
            for piece, name in zip(pieces, names, strict=True):
                _insert(database, piece, name, change)
            self._require_room(_counts(database))
            _forget_old_changes(database)
        return change

    def remove(self, pieces: Sequence[StoredPiece], needed: Sequence[str] = ()) -> ExamplesChange:
        """It is refused if it would take the last examples of one of the `needed` materials."""
        wanted = {(piece.id, piece.material) for piece in pieces}
        with opened(self.path, write=True) as database, _keeping(database, needed):
            rows = database.execute("SELECT id, piece, material FROM taught").fetchall()
            change = _begin_change(database, f"removed {_described([piece.material for piece in pieces])}")
            labels = [(example, change.id) for example, piece, material in rows if (piece, material) in wanted]
            database.executemany("INSERT INTO labels VALUES (?, ?, NULL)", labels)
            _forget_old_changes(database)
        return change

    def undo(self, change_id: int | None = None, needed: Sequence[str] = ()) -> ExamplesChange:
        """Takes back that change, or the latest. What later changes did stays. `needed` is as for `remove`."""
        with opened(self.path, write=True) as database, _keeping(database, needed):
            matching = [change for change in _changes(database) if change_id in (None, change.id)]
            if not matching:
                what = "There is no change" if change_id is None else f"There is no change {change_id}"
                raise PicklineError(f"{what} to undo. Each can be undone once, and only the last {CHANGES_KEPT}.")
            change = matching[0]
            database.execute("DELETE FROM labels WHERE change = ?", [change.id])
            database.execute("DELETE FROM changes WHERE id = ?", [change.id])
            _delete_unlabelled(database)
            self._require_room(_counts(database))
        return change

    def _require_room(self, counts: dict[str, int]) -> None:
        if sum(counts.values()) > MOST_EXAMPLES or len(counts) > MOST_MATERIALS:
            raise PicklineError(
                f"{self.path} would hold {sum(counts.values()):,} examples of {len(counts)} materials, and the limits "
                f"are {MOST_EXAMPLES:,} and {MOST_MATERIALS}. Nothing was changed.\n"
                "Teach fewer pieces, or make room with `pickline examples remove`."
            )


def load_embedder(name: str = "embedder", runtime: str | None = None) -> Runner:
    """Its pictures are too small to share between threads."""
    embedder = Runner(model_for(name, runtime), runtime, 1)
    embedder.require("embed", name)
    return embedder


def load_namer(embedder: Runner, examples: str | Path | None = None, min_score: float | None = None) -> Namer:
    """The namer of a class-agnostic model's pieces: by the embedder's shipped examples, and by a file's."""
    namer = Namer(embedder, min_score=min_score)
    if not examples:
        return namer
    return namer.with_examples(ExampleEmbeddings(Path(examples), namer).read())


def taught_name(text: str) -> str:
    """What a user has named a batch: a material, or NO_PIECE for the words "no piece"."""
    return NO_PIECE if plainly_spaced(text).casefold() == shown_name(NO_PIECE) else material_name(text)


def shown_name(material: str) -> str:
    """As users read it."""
    return "no piece" if material == NO_PIECE else material


def _stored_name(material: str) -> str:
    return material if material == NO_PIECE else material_name(material)


def _described(materials: Sequence[str]) -> str:
    return ", ".join(f"{count} {shown_name(name)}" for name, count in Counter(materials).items()) or "nothing"


def _counts(database: sqlite3.Connection) -> dict[str, int]:
    return dict(database.execute("SELECT material, count(*) FROM taught GROUP BY material ORDER BY min(id)"))


@contextmanager
def _keeping(database: sqlite3.Connection, needed: Sequence[str]) -> Iterator[None]:
    """Refuses what is done within, before it is committed, if it takes a needed material's last examples."""
    before = Spellings(_counts(database))
    yield
    after = Spellings(_counts(database))
    for material in needed:
        if material in before and material not in after:
            raise PicklineError(
                f"These are the last examples of {material}, and the line could not start without them, as its config "
                f"names {material}. Take it out of the recipes first, or teach other pieces of {material}."
            )


def _changes(database: sqlite3.Connection) -> list[ExamplesChange]:
    return [ExamplesChange(*row) for row in database.execute("SELECT * FROM changes ORDER BY id DESC")]


def _picture(database: sqlite3.Connection, example: int) -> bytes:
    picture: bytes = database.execute("SELECT picture FROM examples WHERE id = ?", [example]).fetchone()[0]
    return picture


def _begin_change(database: sqlite3.Connection, description: str) -> ExamplesChange:
    unix_ms = round(time.time() * 1000)
    cursor = database.execute("INSERT INTO changes (unix_ms, description) VALUES (?, ?)", [unix_ms, description])
    assert cursor.lastrowid
    return ExamplesChange(cursor.lastrowid, unix_ms, description)


def _insert(database: sqlite3.Connection, piece: TaughtPiece, material: str, change: ExamplesChange) -> None:
    add_picture = "INSERT OR IGNORE INTO examples (piece, unix_ms, digest, picture) VALUES (?, ?, ?, ?)"
    add_label = "INSERT OR REPLACE INTO labels SELECT id, ?, ? FROM examples WHERE digest = ?"
    for picture in piece.pictures:
        digest = digest_of(picture)
        database.execute(add_picture, [piece.id, change.unix_ms, digest, picture])
        database.execute(add_label, [change.id, material, digest])


def _forget_old_changes(database: sqlite3.Connection) -> None:
    """Bounds the file. The oldest changes become final while there are too many, or too many removed pictures."""
    count_removed = "SELECT (SELECT count(*) FROM examples) - (SELECT count(*) FROM taught)"
    changes = _changes(database)
    while len(changes) > 1:
        (removed,) = database.execute(count_removed).fetchone()
        if len(changes) <= CHANGES_KEPT and removed <= MOST_EXAMPLES:
            return
        oldest = {"change": changes.pop().id}
        database.execute("DELETE FROM changes WHERE id = :change", oldest)
        overruled = "change < :change AND example IN (SELECT example FROM labels WHERE change = :change)"
        database.execute(f"DELETE FROM labels WHERE {overruled}", oldest)
        database.execute("DELETE FROM labels WHERE change = :change AND material IS NULL", oldest)
        _delete_unlabelled(database)


def _delete_unlabelled(database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM embeddings WHERE example NOT IN (SELECT example FROM labels)")
    database.execute("DELETE FROM examples WHERE id NOT IN (SELECT example FROM labels)")
