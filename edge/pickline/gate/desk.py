"""Answers one weighbridge reading at a time, whichever way it came."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, StringConstraints

from pickline.errors import PicklineError
from pickline.gate.config import GateConfig
from pickline.gate.judge import Judge
from pickline.gate.ledger import Ledger
from pickline.gate.loads import lacking, loads_in, read_trucks
from pickline.gate.photo import Inspector
from pickline.photos import decode_photo
from pickline.tables import Chunk
from pickline_bridge.messages import unix_ms

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Amount = Annotated[float | None, Field(strict=True)]


class Weighing(BaseModel):
    """A weight, net or in and out, and a volume or else the load's height with its truck."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    id: Text
    """The ticket's number. A reading that is sent again gets its first answer."""
    truck: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)] | None = None
    weight_t: Amount = None
    weight_kg: Amount = None
    in_t: Amount = None
    out_t: Amount = None
    in_kg: Amount = None
    out_kg: Amount = None
    volume_m3: Amount = None
    height_m: Amount = None
    photo: Base64Bytes | None = None
    """A JPEG or PNG file."""


class Desk:
    def __init__(self, config: GateConfig, ledger: Ledger) -> None:
        self.judge, self._ledger = Judge.of(config.densities, config.rule, config.inert_above, config.tariff), ledger
        self._trucks = read_trucks(Path(config.trucks) if config.trucks else None)
        self._inspector = Inspector.of(config.model, config.taxonomy) if config.model else None

    def answer(self, reading: Weighing) -> dict[str, Any]:
        given = reading.model_dump(exclude={"id", "photo"}, exclude_none=True)
        digest = {"photo_sha256": hashlib.sha256(reading.photo).hexdigest()} if reading.photo else {}
        return self._ledger.once(reading.id, json.dumps(given | digest), lambda: self._decide(reading, given))

    def _decide(self, reading: Weighing, given: dict[str, Any]) -> dict[str, Any]:
        if needed := lacking(set(given), self._trucks):
            raise PicklineError(f"A reading needs {needed}.")
        cells = {name: [value if isinstance(value, str) else f"{value:e}"] for name, value in given.items()}
        loads = loads_in(Chunk([1], dict(cells)), self._trucks)
        if fault := loads.chunk.faults.get(0):
            raise PicklineError(f"The reading cannot be judged: {fault}.")
        if reading.photo == b"":
            raise PicklineError("The photo is empty, or not in base64.")
        if reading.photo and not self._inspector:
            raise PicklineError("This gate has no model for photos. Leave the photo out, or set model in its config.")
        surface = (
            reading.photo and self._inspector and self._inspector.inspect(decode_photo(reading.photo, "The photo"))
        )
        verdict = self.judge.load(loads.weight_t[0], loads.volume_m3[0], surface.inert if surface else None)
        ticket = {"id": reading.id, "unix_ms": int(unix_ms()), "truck": reading.truck}
        return ticket | verdict | {"inert_above": self.judge.inert_above} | (surface.figures() if surface else {})
