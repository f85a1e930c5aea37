"""Audits of the bins and the belt."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, Field

from pickline.console.messages import ConsoleSetup
from pickline.console.relay import Relay
from pickline.console.routes.common import RowNumber, status_of
from pickline.errors import PicklineError
from pickline.journal.audit import Audits
from pickline.materials import Spellings
from pickline.vision.card import UNKNOWN
from pickline.vision.examples import material_name
from pickline.vision.naming import NO_PIECE


class Drawing(BaseModel, extra="forbid"):
    """The sample to draw."""

    hours: float = Field(8, gt=0, le=24 * 31, description="How far back it reaches, at most.")
    per_bin: int = Field(30, ge=1, le=500, description="The pieces from each bin, and from the belt.")


class AuditAnswer(BaseModel, extra="forbid"):
    """What a piece of the sample really is."""

    answer: str | None = Field(
        max_length=1000, description='A material, "unknown" for any other, "-" for no piece, "?", or null to undo.'
    )


def routes(setup: ConsoleSetup, relay: Relay) -> APIRouter:
    router = APIRouter(prefix="/api/audit")
    audits = Audits(setup.state_dir)

    @router.get("")
    def progress() -> dict[str, Any]:
        """The latest audit, with its results so far, and the materials to choose from."""
        known = [*status_of(relay)["known_materials"], *status_of(relay)["materials"]]
        return {"audit": audits.progress(), "materials": [name for name in Spellings(known).names if name != UNKNOWN]}

    @router.post("", status_code=204)
    def draw(drawing: Drawing) -> None:
        """Ends the latest audit, and draws a sample of the pieces that have gone by since."""
        if not setup.config.console.pictures_mb:
            raise PicklineError("This line is set to keep no pictures, so it cannot be audited.")
        audits.draw(drawing.hours, drawing.per_bin)

    @router.get("/{sample}.jpg", response_class=Response)
    def picture(sample: RowNumber) -> Response:
        jpeg = audits.picture(sample)
        if jpeg is None:
            raise HTTPException(404, "That picture is no longer kept.")
        return Response(jpeg, media_type="image/jpeg")

    @router.put("/{sample}", status_code=204)
    def answer(sample: RowNumber, given: AuditAnswer) -> None:
        """It answers 409, and changes nothing, if the piece has another answer already."""
        text = given.answer
        if text is not None and text != NO_PIECE:
            text = Spellings(status_of(relay)["known_materials"]).of(material_name(text))
        audits.answer(sample, text)

    return router
