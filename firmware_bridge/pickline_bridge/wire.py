"""The bodies of serial packets. docs/serial.md lays them out byte by byte.

A controller has no calendar, so times on the wire are on its own microsecond clock, which wraps.
"""

import struct
from enum import IntEnum

from pickline_bridge.clock import WRAP
from pickline_bridge.controller import VERSION, Moment, State
from pickline_bridge.messages import Cancel, Outcome, Pick, Pulse

TICKS_PER_MS = 1000
LONGEST_NAME = 32
RESULTS = ("picked", "missed", "late", "cancelled")
READY, STOPPED, COUNTING = 1, 2, 4


class Kind(IntEnum):
    ACK = 1
    STATE = 2
    PICK = 3
    CANCEL = 4
    OUTCOME = 5
    HEARTBEAT = 6
    FIRE = 7


UNANSWERED = Kind.STATE, Kind.HEARTBEAT

_STATE = struct.Struct("<BBBIII")
_HEAD = struct.Struct("<6sIHI")
"""Of each command: the run, the piece's number, the revision and the boot."""
_PICK = struct.Struct("<HIIqqfffff")
_FIRE = struct.Struct("<BB?IiHI")
_OUTCOME = struct.Struct("<6sIHB")


def pack_state(state: State) -> bytes:
    flags = READY * state.ready | STOPPED * state.stopped | COUNTING * (state.count is not None)
    return _STATE.pack(state.version, flags, state.lanes, state.boot, state.clock % WRAP, (state.count or 0) % WRAP)


def unpack_state(body: bytes) -> State:
    if body and body[0] != VERSION:
        return State(False, 0, 0, version=body[0])
    _, flags, lanes, boot, clock, count = _STATE.unpack_from(body)
    return State(bool(flags & READY), boot, clock, bool(flags & STOPPED), lanes, count if flags & COUNTING else None)


def pack_command(message: Pick | Cancel, now: Moment) -> tuple[Kind, bytes]:
    head = _HEAD.pack(*split_id(message.id), message.revision, now.boot)
    if isinstance(message, Cancel):
        return Kind.CANCEL, head + _pack_text(message.reason)
    due, expires = now.to_clock(message.due_unix_ms), now.to_clock(message.expires_unix_ms)
    if pulse := message.pulse:
        counted = pulse.counts is not None
        stretch = (message.count, pulse.counts) if counted else (due, round(pulse.length_ms * now.ticks_per_ms))
        lanes = pulse.first_lane, pulse.last_lane
        return Kind.FIRE, head + _FIRE.pack(*lanes, counted, *stretch, round(pulse.lead_ms * 10), expires)
    place = -1 if message.count is None else message.count, round(message.belt_mm * 10)
    grasp = message.x_mm, message.y_mm, message.speed_mm_s, message.angle_deg, message.opening_mm
    return Kind.PICK, head + _PICK.pack(message.bin, due, expires, *place, *grasp) + _pack_text(message.material)


def unpack_command(kind: int, body: bytes, now: Moment) -> Pick | Cancel | None:
    """None for a command to an earlier boot. Of a fire, what its packet does not carry is zero."""
    run, number, revision, boot = _HEAD.unpack_from(body)
    head, rest = {"id": join_id(run, number), "run_id": run.hex(), "revision": revision}, body[_HEAD.size :]
    if boot != now.boot:
        return None
    if kind == Kind.CANCEL:
        return Cancel.model_validate(head | {"reason": rest.decode(errors="ignore")})
    if kind == Kind.FIRE:
        first, last, counted, start, length, lead, expires = _FIRE.unpack_from(rest)
        lengths = {"length_ms": 0, "counts": length} if counted else {"length_ms": length / now.ticks_per_ms}
        head["pulse"] = Pulse(first_lane=first, last_lane=last, lead_ms=lead / 10, **lengths)
        bin_, due, count, belt, grasp, text = 0, expires if counted else start, start if counted else -1, 0, [0] * 5, ""
    else:
        bin_, due, expires, count, belt, *grasp = _PICK.unpack_from(rest)
        text = rest[_PICK.size :].decode(errors="ignore")
    return Pick.model_validate(
        head
        | dict(zip(("x_mm", "y_mm", "speed_mm_s", "angle_deg", "opening_mm"), grasp, strict=True))
        | {"material": text, "bin": bin_, "belt_mm": belt / 10, "count": None if count < 0 else count}
        | {"due_unix_ms": now.to_unix(due), "expires_unix_ms": now.to_unix(expires)}
    )


def pack_outcome(outcome: Outcome) -> bytes:
    return _OUTCOME.pack(*split_id(outcome.id), outcome.revision or 0, RESULTS.index(outcome.result))


def unpack_outcome(body: bytes) -> Outcome:
    return outcome_of(*_OUTCOME.unpack_from(body))


def outcome_of(run: bytes, number: int, revision: int, result: int) -> Outcome:
    """Raises ValueError for a result that is not known."""
    fields = {"id": join_id(run, number), "revision": revision, "result": dict(enumerate(RESULTS)).get(result)}
    return Outcome.model_validate(fields)


def split_id(piece_id: str) -> tuple[bytes, int]:
    run_id, number = piece_id.split("-")
    return bytes.fromhex(run_id), int(number)


def join_id(run: bytes, number: int) -> str:
    return f"{run.hex()}-{number}"


def _pack_text(text: str) -> bytes:
    return text.encode()[:LONGEST_NAME].decode(errors="ignore").encode()
