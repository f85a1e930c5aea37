"""The bodies of serial packets. docs/serial.md lays them out byte by byte.

A controller has no calendar, so times on the wire are on its own microsecond clock, which wraps.
"""

import struct
from enum import IntEnum
from typing import Any

from pickline_bridge.clock import WRAP
from pickline_bridge.controller import VERSION, Moment, State
from pickline_bridge.fields import DETAILS, details_of, pick_fields
from pickline_bridge.messages import RESULTS, Cancel, Outcome, Pick, Pulse

TICKS_PER_MS = 1000
LONGEST_NAME = 32

# The flags of a state.
READY = 1
STOPPED = 2
COUNTING = 4
COMPLETE_PICKS = 8
HAS_RUN_INPUT = 16
RUNNING = 32


class Kind(IntEnum):
    """The first byte of a packet."""

    ACK = 1
    STATE = 2
    PICK = 3
    CANCEL = 4
    OUTCOME = 5
    HEARTBEAT = 6
    FIRE = 7
    COMPLETE_PICK = 8


UNANSWERED = Kind.STATE, Kind.HEARTBEAT
COMMANDS = Kind.PICK, Kind.COMPLETE_PICK, Kind.FIRE, Kind.CANCEL

_STATE = struct.Struct("<BBBIII")
_HEAD = struct.Struct("<6sIHI")
"""Of each command: the run, the piece's number, the revision and the boot."""
_PICK = struct.Struct("<HIIqqfffff")
_PICK_FLOATS = ("x_mm", "y_mm", "speed_mm_s", "angle_deg", "opening_mm")
_DETAILS = struct.Struct(f"<{len(DETAILS)}f")
_FIRE = struct.Struct("<BB?IiHI")
_OUTCOME = struct.Struct("<6sIHB")


def pack_state(state: State) -> bytes:
    conditions = {
        READY: state.ready,
        STOPPED: state.stopped,
        COUNTING: state.count is not None,
        COMPLETE_PICKS: state.complete_picks,
        HAS_RUN_INPUT: state.running is not None,
        RUNNING: state.running,
    }
    flags = sum(flag for flag, holds in conditions.items() if holds)
    return _STATE.pack(state.version, flags, state.lanes, state.boot, state.clock % WRAP, (state.count or 0) % WRAP)


def unpack_state(body: bytes) -> State:
    if body and body[0] != VERSION:
        return State(False, 0, 0, version=body[0])
    _, flags, lanes, boot, clock, count = _STATE.unpack_from(body)
    return State(
        ready=bool(flags & READY),
        boot=boot,
        clock=clock,
        stopped=bool(flags & STOPPED),
        lanes=lanes,
        count=count if flags & COUNTING else None,
        complete_picks=bool(flags & COMPLETE_PICKS),
        running=bool(flags & RUNNING) if flags & HAS_RUN_INPUT else None,
    )


def pack_command(message: Pick | Cancel, now: Moment, complete: bool = False) -> tuple[Kind, bytes]:
    """`complete` is whether the controller has asked for complete picks."""
    head = _HEAD.pack(*split_id(message.id), message.revision, now.boot)
    if isinstance(message, Cancel):
        return Kind.CANCEL, head + _pack_text(message.reason)
    if message.pulse:
        return Kind.FIRE, head + _pack_fire(message, message.pulse, now)
    basics = _PICK.pack(
        message.bin,
        now.to_clock(message.due_unix_ms),
        now.to_clock(message.expires_unix_ms),
        -1 if message.count is None else message.count,
        round(message.belt_mm * 10),
        *(getattr(message, name) for name in _PICK_FLOATS),
    )
    material = _pack_text(message.material)
    if complete:
        return Kind.COMPLETE_PICK, head + basics + _DETAILS.pack(*details_of(message)) + material
    return Kind.PICK, head + basics + material


def unpack_command(kind: int, body: bytes, now: Moment) -> Pick | Cancel | None:
    """None for a command to an earlier boot. Of a fire, what its packet does not carry is zero."""
    run, number, revision, boot = _HEAD.unpack_from(body)
    if boot != now.boot:
        return None
    head = {"id": join_id(run, number), "run_id": run.hex(), "revision": revision}
    rest = body[_HEAD.size :]
    if kind == Kind.CANCEL:
        return Cancel.model_validate(head | {"reason": rest.decode(errors="ignore")})
    if kind == Kind.FIRE:
        return Pick.model_validate(head | _unpack_fire(rest, now))
    return Pick.model_validate(head | _unpack_pick(rest, now, complete=kind == Kind.COMPLETE_PICK))


def pack_outcome(outcome: Outcome) -> bytes:
    return _OUTCOME.pack(*split_id(outcome.id), outcome.revision or 0, RESULTS.index(outcome.result))


def unpack_outcome(body: bytes) -> Outcome:
    return outcome_of(*_OUTCOME.unpack_from(body))


def outcome_of(run: bytes, number: int, revision: int, result: int) -> Outcome:
    """Raises ValueError for a result that is not known."""
    if result >= len(RESULTS):
        raise ValueError(f"{result} is no result")
    return Outcome(id=join_id(run, number), revision=revision, result=RESULTS[result])


def split_id(piece_id: str) -> tuple[bytes, int]:
    run_id, number = piece_id.split("-")
    return bytes.fromhex(run_id), int(number)


def join_id(run: bytes, number: int) -> str:
    return f"{run.hex()}-{number}"


def _pack_fire(pick: Pick, pulse: Pulse, now: Moment) -> bytes:
    by_count = pulse.counts is not None
    start = pick.count if by_count else now.to_clock(pick.due_unix_ms)
    length = pulse.counts if by_count else round(pulse.length_ms * now.ticks_per_ms)
    expires = now.to_clock(pick.expires_unix_ms)
    return _FIRE.pack(pulse.first_lane, pulse.last_lane, by_count, start, length, round(pulse.lead_ms * 10), expires)


def _unpack_fire(body: bytes, now: Moment) -> dict[str, Any]:
    first, last, by_count, start, length, lead, expires = _FIRE.unpack_from(body)
    pulse = Pulse(
        first_lane=first,
        last_lane=last,
        lead_ms=lead / 10,
        length_ms=0 if by_count else length / now.ticks_per_ms,
        counts=length if by_count else None,
    )
    return dict.fromkeys(("bin", "belt_mm", *_PICK_FLOATS), 0) | {
        "material": "",
        "pulse": pulse,
        "count": start if by_count else None,
        "due_unix_ms": now.to_unix(expires if by_count else start),
        "expires_unix_ms": now.to_unix(expires),
    }


def _unpack_pick(body: bytes, now: Moment, complete: bool) -> dict[str, Any]:
    bin_number, due, expires, count, belt_tenths, *floats = _PICK.unpack_from(body)
    fields = dict(zip(_PICK_FLOATS, floats, strict=True))
    text = body[_PICK.size :]
    if complete:
        fields |= pick_fields(dict(zip(DETAILS, _DETAILS.unpack_from(text), strict=True)))
        text = text[_DETAILS.size :]
    return fields | {
        "material": text.decode(errors="ignore"),
        "bin": bin_number,
        "belt_mm": belt_tenths / 10,
        "count": None if count < 0 else count,
        "due_unix_ms": now.to_unix(due),
        "expires_unix_ms": now.to_unix(expires),
    }


def _pack_text(text: str) -> bytes:
    return text.encode()[:LONGEST_NAME].decode(errors="ignore").encode()
