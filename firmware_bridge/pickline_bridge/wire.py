"""The bodies of serial packets. docs/links.md lays them out byte by byte.

A controller has no calendar, so times on the wire are on its own millisecond clock, which wraps.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum

from pickline_bridge.messages import Cancel, Outcome, Pick

VERSION = 1
WRAP = 2**32
LONGEST_NAME = 32


class Kind(IntEnum):
    ACK = 1
    STATE = 2
    PICK = 3
    CANCEL = 4
    OUTCOME = 5


_STATE = struct.Struct("<B?II")
_ID = struct.Struct("<6sI")
_PICK = struct.Struct("<HHIIIqfffff")
_RESULTS = ("picked", "missed", "late", "cancelled")


def ms_between(earlier: int, later: int) -> int:
    """Right across a wrap, for times up to 24 days apart."""
    return (later - earlier + WRAP // 2) % WRAP - WRAP // 2


@dataclass(frozen=True, slots=True)
class State:
    ready: bool
    boot: int
    """Differs after each start of the controller."""
    clock_ms: int
    version: int = VERSION

    def packed(self) -> bytes:
        return _STATE.pack(self.version, self.ready, self.boot, self.clock_ms % WRAP)

    @classmethod
    def unpack(cls, body: bytes) -> "State":
        version, ready, boot, clock_ms = _STATE.unpack_from(body)
        return cls(ready, boot, clock_ms, version)


@dataclass(frozen=True, slots=True)
class Moment:
    """One instant on both clocks, within one boot of the controller."""

    boot: int
    clock_ms: int
    unix_ms: int

    def to_clock(self, unix_ms: int) -> int:
        return (self.clock_ms + unix_ms - self.unix_ms) % WRAP

    def to_unix(self, clock_ms: int) -> int:
        return self.unix_ms + ms_between(self.clock_ms, clock_ms)


def pack_pick(pick: Pick, now: Moment) -> bytes:
    times = now.boot, now.to_clock(pick.due_unix_ms), now.to_clock(pick.expires_unix_ms)
    grasp = pick.x_mm, pick.y_mm, pick.speed_mm_s, pick.angle_deg, pick.opening_mm
    fields = _PICK.pack(pick.revision, pick.bin, *times, round(pick.belt_mm * 10), *grasp)
    return _pack_id(pick.id) + fields + _pack_text(pick.material)


def unpack_pick(body: bytes, now: Moment) -> Pick | None:
    """None for a pick that was timed by the clock of an earlier boot."""
    revision, bin_, boot, due, expires, belt, x, y, speed, angle, opening = _PICK.unpack_from(body, _ID.size)
    if boot != now.boot:
        return None
    run_id, piece_id = _unpack_id(body)
    return Pick(
        id=piece_id,
        run_id=run_id,
        revision=revision,
        material=body[_ID.size + _PICK.size :].decode(errors="ignore"),
        bin=bin_,
        belt_mm=belt / 10,
        x_mm=x,
        y_mm=y,
        due_unix_ms=now.to_unix(due),
        expires_unix_ms=now.to_unix(expires),
        speed_mm_s=speed,
        angle_deg=angle,
        opening_mm=opening,
    )


def pack_cancel(cancel: Cancel) -> bytes:
    return _pack_id(cancel.id) + struct.pack("<H", cancel.revision) + _pack_text(cancel.reason)


def unpack_cancel(body: bytes) -> Cancel:
    run_id, piece_id = _unpack_id(body)
    (revision,) = struct.unpack_from("<H", body, _ID.size)
    reason = body[_ID.size + 2 :].decode(errors="ignore")
    return Cancel(id=piece_id, run_id=run_id, revision=revision, reason=reason)


def pack_outcome(outcome: Outcome) -> bytes:
    return _pack_id(outcome.id) + bytes([_RESULTS.index(outcome.result)])


def unpack_outcome(body: bytes) -> Outcome:
    result = dict(enumerate(_RESULTS)).get(struct.unpack_from("B", body, _ID.size)[0])
    return Outcome.model_validate({"id": _unpack_id(body)[1], "result": result})


def _pack_id(piece_id: str) -> bytes:
    run_id, number = piece_id.split("-")
    return _ID.pack(bytes.fromhex(run_id), int(number))


def _unpack_id(body: bytes) -> tuple[str, str]:
    run, number = _ID.unpack_from(body)
    return run.hex(), f"{run.hex()}-{number}"


def _pack_text(text: str) -> bytes:
    return text.encode()[:LONGEST_NAME].decode(errors="ignore").encode()
