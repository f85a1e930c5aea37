"""Naming the pieces that the line does not know, or doubts."""

import tempfile
from collections.abc import Iterator
from typing import IO, Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from pickline.console.config_editor import ConfigEditor
from pickline.console.messages import ConsoleSetup
from pickline.console.relay import Relay
from pickline.console.review import PieceCorrection
from pickline.console.review_editor import MOST_GROUPED, ReviewEditor
from pickline.console.review_export import export_corrections
from pickline.console.routes.common import RowNumber, attachment, status_of
from pickline.materials import Spellings
from pickline.vision.card import UNKNOWN
from pickline.vision.naming import NO_PIECE
from pickline.vision.needed_materials import needed_from_examples

CORRECTIONS_LISTED = 50


class NewName(BaseModel, extra="forbid"):
    """What some pieces really are."""

    ids: list[str] = Field(min_length=1, max_length=MOST_GROUPED)
    material: str = Field(max_length=1000, description='A known or a new material, or "-" for no piece.')


def routes(setup: ConsoleSetup, relay: Relay, config_editor: ConfigEditor, review_editor: ReviewEditor) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/doubts")
    def doubts() -> dict[str, Any]:
        """The latest pieces that wait for a name, in groups that look alike."""
        return {"groups": review_editor.groups()}

    @router.get("/doubts/{piece_id}.jpg", response_class=Response)
    def picture(piece_id: str) -> Response:
        doubt = review_editor.review().doubt(piece_id)
        if doubt is None:
            raise HTTPException(404, "That picture is no longer kept.")
        return Response(doubt.close_up, media_type="image/jpeg")

    @router.get("/corrections")
    def corrections() -> dict[str, Any]:
        """The latest names that operators gave, and how many pieces wait and have been named."""
        return _overview(relay, review_editor)

    @router.post("/corrections")
    def name(new: NewName) -> PieceCorrection:
        """Names pieces and teaches the line. It answers 409, and changes nothing, if one has another name already."""
        return review_editor.name(
            new.ids, new.material, _materials(relay, review_editor), teach=_learns_from_examples(relay)
        )

    @router.delete("/corrections/{number}", status_code=204)
    def undo(number: RowNumber) -> None:
        """The pieces wait again, and the line forgets them."""
        review_editor.undo(number, needed=needed_from_examples(config_editor.on_disk()))

    @router.delete("/corrections", status_code=204)
    def clear(through: RowNumber) -> None:
        """Deletes the corrections up to this number, with their pictures. The line keeps what it has learnt."""
        with review_editor.records() as records:
            records.clear(through)

    @router.get("/corrections.zip", response_class=Response)
    def export() -> Response:
        """A dataset for `pickline teach --labelled`, or for `pickline train`."""
        archive = tempfile.TemporaryFile(dir=setup.state_dir)  # noqa: SIM115 - it is closed when it has been sent
        export_corrections(review_editor.review(), archive, status_of(relay)["known_materials"])
        return StreamingResponse(_chunks(archive), media_type="application/zip", headers=attachment("corrections.zip"))

    return router


def _overview(relay: Relay, review_editor: ReviewEditor) -> dict[str, Any]:
    with review_editor.records() as records:
        waiting, named = records.counts()
        latest = records.corrections(CORRECTIONS_LISTED)
    about = {"materials": _materials(relay, review_editor), "learns": _learns_from_examples(relay)}
    # A correction of this number or higher that is not listed has been undone.
    oldest_listed = latest[-1].number if len(latest) == CORRECTIONS_LISTED else 0
    return about | {"waiting": waiting, "named": named, "corrections": latest, "oldest_listed": oldest_listed}


def _materials(relay: Relay, review_editor: ReviewEditor) -> list[str]:
    with review_editor.records() as records:
        given = records.materials()
    names = Spellings([*status_of(relay)["known_materials"], *review_editor.taught_materials(), *given]).names
    return [name for name in names if name not in (UNKNOWN, NO_PIECE)]


def _learns_from_examples(relay: Relay) -> bool:
    """Only the embedder calls a piece unknown. A detector that names its pieces itself has no use for examples."""
    return UNKNOWN in status_of(relay)["known_materials"]


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
