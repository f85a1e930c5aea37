"""Judges each ticket once, whichever way its readings come, and corrects and voids tickets."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pickline.errors import PicklineError
from pickline.gate.columns import letters_and_digits
from pickline.gate.config import GateConfig
from pickline.gate.journal import Fields, GateJournal, JournalTables, Ticket, TrailEntry
from pickline.gate.judge import Judge
from pickline.gate.loads import lacking, loads_in
from pickline.gate.photo import Inspector
from pickline.gate.readings import LONGEST_NAME, TicketChange, TicketCorrection, Weighing
from pickline.gate.trucks import read_trucks
from pickline.photos import decode_photo
from pickline.tables import Chunk
from pickline.workbooks import cell_text
from pickline_bridge.messages import unix_ms

log = logging.getLogger(__name__)

VOID = "void"
USED_AGAIN = "used again"
PHOTO_FIELDS = "shares", "photo_inert_share", "photo_inert_range"


class TicketConflictError(PicklineError):
    """A request that does not fit the ticket as it stands. `decision` is the ticket's present answer."""

    def __init__(self, message: str, decision: Fields) -> None:
        super().__init__(message)
        self.decision = decision


class UnknownTicketError(PicklineError):
    """A request about a ticket that was never judged."""


class GateJournalError(PicklineError):
    """The journal cannot be written."""


@dataclass(frozen=True, slots=True)
class TicketAnswer:
    """A ticket's decision, and whether the request was a repeat that changed nothing."""

    decision: Fields
    repeated: bool


@dataclass(frozen=True, slots=True)
class _Load:
    """The net weight and the volume that a reading comes to."""

    weight_t: float
    volume_m3: float

    def is_that_of(self, answer: Fields) -> bool:
        """To the three decimals that an answer has."""
        return bool(max(abs(self.weight_t - answer["weight_t"]), abs(self.volume_m3 - answer["volume_m3"])) < 0.00051)


class Tickets:
    """A gate's tickets. Each has one decision and one charge, and is on the disk before anyone sees it."""

    def __init__(self, config: GateConfig, journal: GateJournal) -> None:
        self.judge = Judge.of(config.densities, config.rule, config.inert_above, config.tariff)
        self.trucks = read_trucks(Path(config.trucks)) if config.trucks else None
        self.journal = journal
        self.journal_problem: str | None = None
        self._inspector = Inspector.of(config.model, config.taxonomy) if config.model else None

    def answer(self, reading: Weighing) -> TicketAnswer:
        """A load that was judged before gets the ticket's present decision, even after a correction or a voiding."""
        with self._writing() as tables:
            ticket = tables.find(reading.id)
            if ticket is None:
                answer = {"id": reading.id, "unix_ms": int(unix_ms()), "revision": 0} | self._judged(reading)
                tables.add(reading.for_journal(), answer)
            elif self._was_judged(reading, ticket, tables.trail(ticket)):
                return TicketAnswer(ticket.answer, repeated=True)
            elif ticket.answer["decision"] == VOID:
                # A mistyped number, once voided, is free for the load to which it belongs.
                entry = TrailEntry(int(unix_ms()), USED_AGAIN)
                answer = _revised(ticket, self._judged(reading)) | {"unix_ms": entry.unix_ms}
                tables.replace(tables.move_to_end(ticket), reading.for_journal(), answer, entry)
            else:
                raise TicketConflictError(_other_figures(ticket.answer), ticket.answer)
        self.journal_problem = None
        return TicketAnswer(answer, repeated=False)

    def correct(self, correction: TicketCorrection, address: str | None = None) -> TicketAnswer:
        """Judges the ticket anew. A voided ticket then stands again. Its truck and photo stay, unless given."""
        with self._writing() as tables:
            ticket = existing(tables, correction.id)
            if correction.truck is None:
                correction = correction.model_copy(update={"truck": ticket.answer["truck"]})
            reading = correction.for_journal()
            if "photo_sha256" in ticket.reading:
                reading.setdefault("photo_sha256", ticket.reading["photo_sha256"])
            same_load = ticket.answer["decision"] != VOID and self._load(correction).is_that_of(ticket.answer)
            if same_load and reading.get("photo_sha256") == ticket.reading.get("photo_sha256"):
                if (correction.truck or None) == (ticket.answer["truck"] or None):
                    return TicketAnswer(ticket.answer, repeated=True)
                # Only the truck is put right, so the load keeps its fee, whatever the tariff is by now.
                fields = ticket.answer | {"truck": correction.truck}
            else:
                fields = self._judged(correction, ticket.answer)
            answer = _revised(ticket, fields)
            tables.replace(ticket, reading, answer, _trail_entry(ticket, correction, "corrected", address))
        return self._changed(answer, correction, "corrected")

    def void(self, change: TicketChange, address: str | None = None) -> TicketAnswer:
        """Takes back the ticket's decision and its charge."""
        with self._writing() as tables:
            ticket = existing(tables, change.id)
            if ticket.answer["decision"] == VOID:
                return TicketAnswer(ticket.answer, repeated=True)
            fields = {"decision": VOID, "accept": False, "reason": change.reason}
            fields |= {name: None for name in ("destination", "fee") if name in ticket.answer}
            answer = _revised(ticket, ticket.answer | fields)
            tables.replace(ticket, ticket.reading, answer, _trail_entry(ticket, change, "voided", address))
        return self._changed(answer, change, "voided")

    def note_refusal(self, sent: object, error: str, source: str) -> str | None:
        """Logs and journals a reading that was refused. Gives its ticket's id, if what was sent shows one."""
        ticket_id = _text_field(sent, "id")
        log.warning("Refused a reading over %s, for the ticket %r: %s", source, ticket_id, error)
        with suppress(GateJournalError), self._writing() as tables:
            tables.add_refusal(int(unix_ms()), ticket_id, _text_field(sent, "truck"), error, source)
        return ticket_id

    @contextmanager
    def _writing(self) -> Iterator[JournalTables]:
        try:
            with self.journal.writing() as tables:
                yield tables
        except sqlite3.Error as error:
            self.journal_problem = f"The journal cannot be written, so no load is judged: {error}. Check the disk."
            log.error("%s", self.journal_problem)
            raise GateJournalError(
                f"The journal cannot be written, so nothing was decided: {error}. Check the disk, and send it again."
            ) from error

    def _changed(self, answer: Fields, change: TicketChange, action: str) -> TicketAnswer:
        self.journal_problem = None
        log.info("The ticket %r was %s: %r", answer["id"], action, change.reason)
        return TicketAnswer(answer, repeated=False)

    def _was_judged(self, reading: Weighing, ticket: Ticket, trail: list[Fields]) -> bool:
        """Whether the ticket has, or once had, this load. A void ticket answers for every load that had its number."""
        versions = [(ticket.reading, ticket.answer)]
        for change in reversed(trail):
            if change["action"] == USED_AGAIN and ticket.answer["decision"] != VOID:
                break  # what came before was another load, which must not get this one's decision
            versions.append((change["reading_before"], change["answer_before"]))
        sent = reading.for_journal()
        # First, since the register of trucks may have changed, and the same height then gives another volume.
        if any(sent == stored for stored, _ in versions):
            return True
        load = self._load(reading)
        return any(load.is_that_of(answer) and not _contradicts(sent, stored) for stored, answer in versions)

    def _load(self, reading: Weighing) -> _Load:
        figures = reading.figures()
        if needed := lacking(set(figures), self.trucks):
            raise PicklineError(f"A reading needs {needed}.")
        chunk = Chunk([1], {name: [cell_text(value)] for name, value in figures.items()})
        loads = loads_in(chunk, self.trucks)
        if chunk.faults:
            raise PicklineError(f"The load cannot be judged: {chunk.faults[0]}.")
        return _Load(float(loads.weight_t[0]), float(loads.volume_m3[0]))

    def _judged(self, reading: Weighing, earlier: Fields | None = None) -> Fields:
        """Without a photo of its own, the reading is judged with what the `earlier` answer's photo showed."""
        load = self._load(reading)
        if reading.photo is not None:
            in_photo = self._inspected(reading.photo)
        else:
            in_photo = {name: value for name, value in (earlier or {}).items() if name in PHOTO_FIELDS}
        verdict = self.judge.load(load.weight_t, load.volume_m3, in_photo.get("photo_inert_range"))
        return {"truck": reading.truck} | verdict | {"inert_above": self.judge.inert_above} | in_photo

    def _inspected(self, photo: bytes) -> Fields:
        if not photo:
            raise PicklineError("The photo is empty, or not in base64.")
        if not self._inspector:
            raise PicklineError("This gate has no model for photos. Leave the photo out, or set model in its config.")
        return self._inspector.inspect(decode_photo(photo, "The photo")).figures()


def existing(tables: JournalTables, ticket_id: str) -> Ticket:
    ticket = tables.find(ticket_id)
    if ticket is None:
        raise UnknownTicketError(f"There is no ticket {ticket_id}.")
    return ticket


def _revised(ticket: Ticket, fields: Fields) -> Fields:
    """The ticket's next answer. It keeps the id's first spelling, and the time at which the load came."""
    identity = {name: ticket.answer[name] for name in ("id", "unix_ms")}
    return identity | fields | {"revision": ticket.answer["revision"] + 1}


def _trail_entry(ticket: Ticket, change: TicketChange, action: str, address: str | None) -> TrailEntry:
    if change.revision not in (None, ticket.answer["revision"]):
        message = f"Someone else has changed the ticket {ticket.answer['id']}. Look at it again before you change it."
        raise TicketConflictError(message, ticket.answer)
    return TrailEntry(int(unix_ms()), action, change.reason, change.by or None, address)


def _contradicts(one: Fields, other: Fields) -> bool:
    """Whether two readings name different trucks, or have different photos."""
    for name in ("truck", "photo_sha256"):
        values = {letters_and_digits(reading.get(name, "")) for reading in (one, other)}
        if len(values - {""}) > 1:
            return True
    return False


def _other_figures(answer: Fields) -> str:
    truck = f", on the truck {answer['truck']}" if answer["truck"] else ""
    load = f"{answer['weight_t']:g} t in {answer['volume_m3']:g} m³{truck}"
    return (
        f"The ticket {answer['id']} was already judged, with other figures: {load}. "
        "If those are wrong, correct that ticket. If this is another load, give it a ticket of its own."
    )


def _text_field(sent: object, name: str) -> str | None:
    value = sent.get(name) if isinstance(sent, dict) else None
    if not isinstance(value, str | int | float):
        return None
    return str(value)[:LONGEST_NAME].encode(errors="replace").decode()
