"""The Modbus register map. docs/modbus.md lays it out. Times are on the PLC's own millisecond clock."""

import struct
from dataclasses import dataclass
from typing import Any

from pickline_bridge.clock import WRAP
from pickline_bridge.controller import Moment, State
from pickline_bridge.fields import DETAILS, details_of, pick_fields
from pickline_bridge.messages import RESULTS, Cancel, Outcome, Pick, Pulse
from pickline_bridge.wire import COMPLETE_PICKS, READY, STOPPED, join_id, outcome_of, split_id

TICKS_PER_MS = 1

# Where each block begins. The PLC writes the first, and the daemon the others.
STATUS = 0
CONTROL = 20
COMMAND = 30
COMMAND_NUMBER = 57
COMMAND_DETAILS = 58

# The kinds of command.
PICK = 1
FIRE_BY_TIME = 2
FIRE_BY_COUNT = 3
CANCEL = 4

_STATUS = struct.Struct(">HHHHIH6sIHHH")
_HEAD = struct.Struct(">H6sIHH")
_PICK = struct.Struct(">HIIIiihHH")
_PULSE = struct.Struct(">HHiH")
_DETAILS = struct.Struct(f">{len(DETAILS)}f")
STATUS_LENGTH = _STATUS.size // 2
DETAILS_LENGTH = _DETAILS.size // 2
COMPLETE_LENGTH = COMMAND_DETAILS + DETAILS_LENGTH
"""Of the whole map, with complete picks."""
LAST_NUMBER = 2**16 - 1


@dataclass(frozen=True, slots=True)
class PlcStatus:
    """The block of registers that the PLC writes."""

    state: State
    taken: int
    """The number of the last command that the PLC has copied."""
    outcome: Outcome | None
    outcome_number: int


def next_number(number: int) -> int:
    """Of a command or an outcome. They go round, and 0 stands for none."""
    return number % LAST_NUMBER + 1


def to_words(data: bytes) -> list[int]:
    return list(struct.unpack(f">{len(data) // 2}H", data))


def to_bytes(words: list[int]) -> bytes:
    return struct.pack(f">{len(words)}H", *words)


def pack_status(status: PlcStatus) -> list[int]:
    state = status.state
    flags = READY * state.ready | STOPPED * state.stopped | COMPLETE_PICKS * state.complete_picks
    head = state.version, flags, state.lanes, state.boot, state.clock % WRAP
    told = b"", 0, 0, 0
    if outcome := status.outcome:
        told = *split_id(outcome.id), outcome.revision or 0, RESULTS.index(outcome.result)
    return to_words(_STATUS.pack(*head, status.taken, *told, status.outcome_number))


def unpack_status(words: list[int]) -> PlcStatus:
    version, flags, lanes, boot, clock, taken, run, piece, revision, result, number = _STATUS.unpack(to_bytes(words))
    state = State(
        ready=bool(flags & READY),
        boot=boot,
        clock=clock,
        stopped=bool(flags & STOPPED),
        lanes=lanes,
        version=version,
        complete_picks=bool(flags & COMPLETE_PICKS),
    )
    outcome = outcome_of(run, piece, revision, result) if number and result < len(RESULTS) else None
    return PlcStatus(state, taken, outcome, number)


def pack_command(message: Pick | Cancel, now: Moment) -> list[int]:
    """The registers from COMMAND up to COMMAND_NUMBER."""
    if isinstance(message, Cancel):
        kind = CANCEL
        body = bytes(_PICK.size + _PULSE.size)
    else:
        kind = _kind_of(message)
        body = _pack_pick(message, now) + _pack_pulse(message.pulse)
    return to_words(_HEAD.pack(kind, *split_id(message.id), message.revision, now.boot) + body)


def pack_details(message: Pick | Cancel) -> list[int]:
    """The registers from COMMAND_DETAILS on."""
    if isinstance(message, Cancel):
        return [0] * DETAILS_LENGTH
    return to_words(_DETAILS.pack(*details_of(message)))


def unpack_command(words: list[int], now: Moment, details: list[int] | None = None) -> Pick | Cancel | None:
    """None for a command to an earlier boot. What the registers do not carry is empty or zero."""
    data = to_bytes(words)
    kind, run, number, revision, boot = _HEAD.unpack_from(data)
    if boot != now.boot:
        return None
    fields: dict[str, Any] = {"id": join_id(run, number), "run_id": run.hex(), "revision": revision}
    if kind == CANCEL:
        return Cancel.model_validate(fields | {"reason": ""})
    if details:
        fields |= pick_fields(dict(zip(DETAILS, _DETAILS.unpack(to_bytes(details)), strict=True)))
    if kind != PICK:
        fields["pulse"] = _unpack_pulse(data[_HEAD.size + _PICK.size :], by_count=kind == FIRE_BY_COUNT)
    return Pick.model_validate(fields | _unpack_pick(data[_HEAD.size :], now))


def _kind_of(pick: Pick) -> int:
    if pick.pulse is None:
        return PICK
    return FIRE_BY_COUNT if pick.pulse.counts else FIRE_BY_TIME


def _pack_pick(pick: Pick, now: Moment) -> bytes:
    return _PICK.pack(
        pick.bin,
        now.to_clock(pick.due_unix_ms),
        now.to_clock(pick.expires_unix_ms),
        pick.count or 0,
        round(pick.x_mm * 10),
        round(pick.y_mm * 10),
        round(pick.speed_mm_s),
        # The register has no sign, so -30 degrees goes as 330.
        round(pick.angle_deg * 10) % 3600,
        round(pick.opening_mm * 10),
    )


def _unpack_pick(data: bytes, now: Moment) -> dict[str, Any]:
    bin_number, due, expires, count, x, y, speed, angle, opening = _PICK.unpack_from(data)
    return {
        "material": "",
        "bin": bin_number,
        "belt_mm": 0,
        "x_mm": x / 10,
        "y_mm": y / 10,
        "speed_mm_s": speed,
        "due_unix_ms": now.to_unix(due),
        "expires_unix_ms": now.to_unix(expires),
        "count": count,
        "angle_deg": angle / 10,
        "opening_mm": opening / 10,
    }


def _pack_pulse(pulse: Pulse | None) -> bytes:
    if pulse is None:
        return bytes(_PULSE.size)
    length = pulse.counts or round(pulse.length_ms)
    return _PULSE.pack(pulse.first_lane, pulse.last_lane, length, round(pulse.lead_ms))


def _unpack_pulse(data: bytes, by_count: bool) -> Pulse:
    first, last, length, lead = _PULSE.unpack_from(data)
    if by_count:
        return Pulse(first_lane=first, last_lane=last, lead_ms=lead, length_ms=0, counts=length)
    return Pulse(first_lane=first, last_lane=last, lead_ms=lead, length_ms=length)
