"""The Modbus register map. docs/modbus.md lays it out. Times are on the PLC's own millisecond clock."""

import struct
from dataclasses import dataclass

from pickline_bridge.clock import WRAP
from pickline_bridge.controller import Moment, State
from pickline_bridge.messages import Cancel, Outcome, Pick, Pulse
from pickline_bridge.wire import READY, RESULTS, STOPPED, join_id, outcome_of, split_id

TICKS_PER_MS = 1
STATUS, CONTROL, COMMAND, END = 0, 20, 30, 60
"""Where each block begins. The PLC writes the first, and the daemon the others."""
PICK, FIRE_BY_TIME, FIRE_BY_COUNT, CANCEL = 1, 2, 3, 4

_STATUS = struct.Struct(">HHHHIH6sIHHH")
_HEAD = struct.Struct(">H6sIHH")
_PICK = struct.Struct(">HIIIiihHH")
_PULSE = struct.Struct(">HHiH")
STATUS_LENGTH = _STATUS.size // 2
COMMAND_LENGTH = (_HEAD.size + _PICK.size + _PULSE.size) // 2 + 1


@dataclass(frozen=True, slots=True)
class PlcStatus:
    state: State
    taken: int
    """The number of the last command that the PLC has copied."""
    outcome: Outcome | None
    outcome_number: int


def to_words(data: bytes) -> list[int]:
    return list(struct.unpack(f">{len(data) // 2}H", data))


def to_bytes(words: list[int]) -> bytes:
    return struct.pack(f">{len(words)}H", *words)


def pack_status(status: PlcStatus) -> list[int]:
    state, outcome = status.state, status.outcome
    told = (*split_id(outcome.id), outcome.revision or 0, RESULTS.index(outcome.result)) if outcome else (b"", 0, 0, 0)
    head = state.version, READY * state.ready | STOPPED * state.stopped, state.lanes, state.boot, state.clock % WRAP
    return to_words(_STATUS.pack(*head, status.taken, *told, status.outcome_number))


def unpack_status(words: list[int]) -> PlcStatus:
    version, flags, lanes, boot, clock, taken, run, piece, revision, result, number = _STATUS.unpack(to_bytes(words))
    state = State(bool(flags & READY), boot, clock, bool(flags & STOPPED), lanes, version=version)
    outcome = outcome_of(run, piece, revision, result) if number and result < len(RESULTS) else None
    return PlcStatus(state, taken, outcome, number)


def pack_command(message: Pick | Cancel, now: Moment) -> list[int]:
    """All but its number, which goes in the last register."""
    kind, pick, pulse = CANCEL, bytes(_PICK.size), bytes(_PULSE.size)
    if isinstance(message, Pick):
        times = now.to_clock(message.due_unix_ms), now.to_clock(message.expires_unix_ms), message.count or 0
        place = round(message.x_mm * 10), round(message.y_mm * 10), round(message.speed_mm_s)
        jaws = round(message.angle_deg * 10), round(message.opening_mm * 10)
        kind, pick = PICK, _PICK.pack(message.bin, *times, *place, *jaws)
        if each := message.pulse:
            kind, length = (FIRE_BY_COUNT, each.counts) if each.counts else (FIRE_BY_TIME, round(each.length_ms))
            pulse = _PULSE.pack(each.first_lane, each.last_lane, length, round(each.lead_ms))
    return to_words(_HEAD.pack(kind, *split_id(message.id), message.revision, now.boot) + pick + pulse)


def unpack_command(words: list[int], now: Moment) -> Pick | Cancel | None:
    """None for a command to an earlier boot. What the registers do not carry is empty or zero."""
    data = to_bytes(words)
    kind, run, number, revision, boot = _HEAD.unpack_from(data)
    head = {"id": join_id(run, number), "run_id": run.hex(), "revision": revision}
    if boot != now.boot:
        return None
    if kind == CANCEL:
        return Cancel.model_validate(head | {"reason": ""})
    bin_, due, expires, count, x, y, speed, angle, opening = _PICK.unpack_from(data, _HEAD.size)
    if kind != PICK:
        first, last, length, lead = _PULSE.unpack_from(data, _HEAD.size + _PICK.size)
        lengths = {"length_ms": 0, "counts": length} if kind == FIRE_BY_COUNT else {"length_ms": length}
        head["pulse"] = Pulse(first_lane=first, last_lane=last, lead_ms=lead, **lengths)
    return Pick.model_validate(
        head
        | {"material": "", "bin": bin_, "belt_mm": 0, "x_mm": x / 10, "y_mm": y / 10, "speed_mm_s": speed}
        | {"due_unix_ms": now.to_unix(due), "expires_unix_ms": now.to_unix(expires), "count": count}
        | {"angle_deg": angle / 10, "opening_mm": opening / 10}
    )
