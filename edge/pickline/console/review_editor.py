"""Teaching from the console: an operator names doubtful pieces, and the line's examples follow."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

from pickline.arrays import Image
from pickline.config.effective import examples_file
from pickline.config.schema import Config
from pickline.console.review import PieceCorrection, Review, ReviewRecords, WaitingDoubt
from pickline.console.review_folder import adopt_review_folder
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.photos import decode_photo
from pickline.vision.example_embeddings import digest_of
from pickline.vision.examples import Examples, TaughtPiece, load_embedder, material_name, shown_name
from pickline.vision.naming import NO_PIECE, Namer
from pickline.vision.similar_pieces import SimilarPieces
from pickline_bridge.messages import unix_ms

MOST_GROUPED = 200


class NamedAlreadyError(PicklineError):
    """A piece was given another name before this one came. Nothing is overwritten."""


class ReviewEditor:
    """The review and the line's file of examples, changed together. Any thread may use it."""

    def __init__(self, config: Config) -> None:
        self._review = Review(str(config.state_dir))
        self.examples = Examples(examples_file(config).resolve())
        self._embedder = config.model.embedder
        self._similar: SimilarPieces | None = None
        self._grouping = threading.Lock()
        self._adopting = threading.Lock()
        self._adopted = False

    def review(self) -> Review:
        """The first call takes in the records of an older pickline."""
        with self._adopting:
            if not self._adopted:
                adopt_review_folder(self._review)
                self._adopted = True
        return self._review

    def records(self) -> AbstractContextManager[ReviewRecords]:
        return self.review().opened()

    def groups(self) -> list[list[WaitingDoubt]]:
        """The latest pieces that wait, in groups that look alike. The largest group comes first."""
        with self.records() as records:
            waiting = {each.id: each for each in reversed(records.waiting(MOST_GROUPED))}
            close_ups = {doubt.id: doubt.close_up for doubt in map(records.doubt, waiting) if doubt}

        def close_up_of(piece_id: str) -> Image:
            return decode_photo(close_ups[piece_id], f"The picture of {piece_id}")

        with self._grouping:
            groups = self._similar_pieces().groups(list(waiting), close_up_of) if waiting else []
        return [[waiting[piece_id] for piece_id in group] for group in groups]

    def name(self, ids: Sequence[str], material: str, known: Sequence[str], teach: bool) -> PieceCorrection:
        """All of the pieces are named, or none. A repeat gives the first one's correction.

        `known` are the line's materials, whose spelling is used. With `teach` the pieces become examples.
        """
        material = material if material == NO_PIECE else Spellings(known).of(material_name(material))
        ids = list(dict.fromkeys(ids))
        with self.records() as records:
            earlier = [records.correction_of(piece_id) for piece_id in ids]
            _refuse_other_names(material, earlier)
            unnamed = [piece_id for piece_id, correction in zip(ids, earlier, strict=True) if correction is None]
            if not unnamed and earlier[0]:
                return earlier[0]
            doubts = [doubt for doubt in map(records.doubt, unnamed) if doubt]
            if not doubts:
                raise NamedAlreadyError("Those pictures are no longer kept, as newer ones have taken their room.")
            kept = [doubt.id for doubt in doubts]
            if not teach:
                return records.correct(kept, material, int(unix_ms()), None)
            change = self.examples.add([TaughtPiece(material, (doubt.close_up,)) for doubt in doubts])
            return records.correct(kept, material, change.unix_ms, change.id)

    def undo(self, number: int, needed: Sequence[str] = ()) -> None:
        """The pieces wait again, and the line forgets them. A repeat does nothing.

        It is refused if it would take the last examples of one of the `needed` materials.
        """
        with self.records() as records:
            correction = records.correction(number)
            if correction is None:
                return
            if correction.examples_change is not None and self.examples.path.exists():
                self._remove_examples(correction, records, needed)
            records.take_back(number)

    def taught_materials(self) -> list[str]:
        counts = self.examples.counts() if self.examples.path.exists() else {}
        return [name for name in counts if name != NO_PIECE]

    def _remove_examples(self, correction: PieceCorrection, records: ReviewRecords, needed: Sequence[str]) -> None:
        # The time tells the change from one of the same number in a file that has been replaced.
        undoable = {(change.id, change.unix_ms) for change in self.examples.changes()}
        if (correction.examples_change, correction.unix_ms) in undoable:
            self.examples.undo(correction.examples_change, needed)
            return
        digests = [digest_of(doubt.close_up) for doubt in map(records.doubt, correction.ids) if doubt]
        pieces = [piece for piece in self.examples.pieces() if any(each.startswith(piece.id) for each in digests)]
        if pieces:
            self.examples.remove(pieces, needed)

    def _similar_pieces(self) -> SimilarPieces:
        if self._similar is None:
            # On the CPU, whatever the line uses: a GPU belongs to the line.
            self._similar = SimilarPieces(Namer(load_embedder(self._embedder, "onnxruntime")))
        return self._similar


def _refuse_other_names(material: str, earlier: Sequence[PieceCorrection | None]) -> None:
    others = [each.material for each in earlier if each and each.material.casefold() != material.casefold()]
    if others:
        which = "This piece has" if len(earlier) == 1 else f"{len(others)} of these pieces have"
        raise NamedAlreadyError(
            f'{which} just been named "{shown_name(others[0])}", so nothing was changed. '
            "To give another name, undo that in the list of named pieces."
        )
