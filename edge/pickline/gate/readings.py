"""What a weighbridge or an operator sends to the gate."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, StringConstraints

MOST_BYTES = 16_000_000
LONGEST_NAME = 100
LONGEST_REASON = 500

TicketId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
OptionalName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_NAME)] | None
Amount = Annotated[float, Field(strict=True)] | Annotated[str, StringConstraints(max_length=40)] | None
"""A number, or text that is read as a table's cell is, such as "2,4"."""

_EXPECTED = {
    "id": f"the ticket's number, in 1 to {LONGEST_NAME} characters",
    "truck": f"the truck's plate, in up to {LONGEST_NAME} characters",
    "photo": "a JPEG or PNG file in base64",
    "reason": f"the reason for the change, in 1 to {LONGEST_REASON} characters",
    "by": f"the name of who makes the change, in up to {LONGEST_NAME} characters",
    "revision": "the ticket's revision, a whole number",
}


class _AboutTicket(BaseModel):
    """A request about one ticket."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    id: TicketId = Field(description="The ticket's number, in any letter case.")


class Weighing(_AboutTicket):
    """A reading: a weight, net or in and out, and a volume or else the load's height with its truck."""

    truck: OptionalName = None
    weight_t: Amount = None
    weight_kg: Amount = None
    in_t: Amount = None
    out_t: Amount = None
    in_kg: Amount = None
    out_kg: Amount = None
    volume_m3: Amount = None
    height_m: Amount = None
    photo: Base64Bytes | None = Field(None, description="A JPEG or PNG file.")

    def figures(self) -> dict[str, Any]:
        """The truck and the amounts that were given."""
        return self.model_dump(include=set(Weighing.model_fields) - {"id", "photo"}, exclude_none=True)

    def for_journal(self) -> dict[str, Any]:
        """The figures, with a digest in place of the photo."""
        digest = {"photo_sha256": hashlib.sha256(self.photo).hexdigest()} if self.photo else {}
        return self.figures() | digest


class TicketChange(_AboutTicket):
    """A request to change a ticket that has been judged. By itself, it is the request to void the ticket."""

    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_REASON)]
    by: OptionalName = Field(None, description="Who makes the change.")
    revision: int | None = Field(None, description="If given, the change is refused unless the ticket still has it.")


class TicketCorrection(Weighing, TicketChange):
    """A whole reading that takes the place of a ticket's."""


def problems_in_words(problems: Sequence[Any]) -> str:
    """For pydantic's errors. It quotes no value, as one may be a photo or a token."""
    sentences = dict.fromkeys(map(_sentence, problems))
    return " ".join(list(sentences)[:10])


def _sentence(problem: dict[str, Any]) -> str:
    location = problem["loc"]
    if location and location[0] in ("body", "query"):
        location = location[1:]
    if not location or not isinstance(location[0], str):
        return 'Send one JSON object, such as {"id": "T1", "weight_t": 9.5, "volume_m3": 8}.'
    name = location[0][:40]
    if problem["type"] == "extra_forbidden":
        return f"{name!r} is not a known field."
    if name in _EXPECTED:
        return f"Give {name}: {_EXPECTED[name]}."
    if name in Weighing.model_fields:
        return f"Give {name} as a number."
    return f"{name}: {problem['msg']}."
