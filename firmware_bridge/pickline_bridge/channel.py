"""Numbered, acknowledged packets over an open serial port. Both ends use it."""

import contextlib
import itertools
import logging
import math
import os
import select
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from pickline_bridge.framing import Deframer, Packet
from pickline_bridge.wire import UNANSWERED, Kind

log = logging.getLogger(__name__)

RESEND_S = 0.05
MOST_UNACKNOWLEDGED = 256


@dataclass(slots=True)
class _Unacknowledged:
    frame: bytes
    sent_s: float
    give_up_s: float
    subject: str


class Channel:
    """A serial port that repeats each packet until it is acknowledged.

    One thread calls `serve` in a loop, and any thread may send.
    """

    def __init__(self, descriptor: int, deliver: Callable[[Packet], None]) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._deliver = deliver
        self._deframer = Deframer()
        self._numbers = itertools.count()
        self._unacknowledged: dict[int, _Unacknowledged] = {}
        self._lock = threading.RLock()
        self._closed = False
        self.damaged_s = -math.inf
        """When garbage last came in."""

    def tell(self, kind: Kind, body: bytes) -> None:
        """Sends a packet that needs no answer."""
        self._write(Packet(kind, 0, body).framed())

    def send(self, kind: Kind, body: bytes, life_s: float, subject: str) -> bool:
        """Sends a packet, and again until it is acknowledged, `life_s` is over or its subject is abandoned."""
        with self._lock:
            if self._closed or life_s <= 0 or len(self._unacknowledged) >= MOST_UNACKNOWLEDGED:
                return False
            number = next(self._numbers) % 2**16
            now = time.monotonic()
            frame = Packet(kind, number, body).framed()
            self._unacknowledged[number] = _Unacknowledged(frame, now, now + life_s, subject)
            self._write(frame)
        return True

    def abandon(self, subject: str) -> None:
        with self._lock:
            self._unacknowledged = {n: each for n, each in self._unacknowledged.items() if each.subject != subject}

    def serve(self) -> None:
        """Reads for a moment, then repeats what is unanswered. Raises OSError when the port is gone."""
        if select.select([self._descriptor], [], [], RESEND_S / 2)[0]:
            data = os.read(self._descriptor, 4096)
            if not data:
                raise OSError("the device hung up")
            for packet in self._deframer.feed(data):
                self._receive(packet)
            if self._deframer.damaged:
                self.damaged_s = time.monotonic()
        self._resend()

    def drain(self, timeout_s: float) -> None:
        """Waits until all that was sent is acknowledged or given up."""
        deadline = time.monotonic() + timeout_s
        while self._unacknowledged and time.monotonic() < deadline:
            time.sleep(0.005)

    def close(self) -> None:
        """Call before the port is closed, for its descriptor may then be given to another file."""
        with self._lock:
            self._closed = True
            self._unacknowledged.clear()

    def _receive(self, packet: Packet) -> None:
        if packet.kind == Kind.ACK:
            with self._lock:
                self._unacknowledged.pop(packet.number, None)
            return
        try:
            self._deliver(packet)
        except (struct.error, ValueError):
            self.damaged_s = time.monotonic()
            log.debug("Ignored a serial packet of kind %d: its body does not fit the protocol.", packet.kind)
            return
        if packet.kind not in UNANSWERED:
            self._write(Packet(Kind.ACK, packet.number).framed())

    def _resend(self) -> None:
        now = time.monotonic()
        with self._lock:
            for number, waiting in list(self._unacknowledged.items()):
                if now >= waiting.give_up_s:
                    del self._unacknowledged[number]
                elif now - waiting.sent_s >= RESEND_S:
                    waiting.sent_s = now
                    self._write(waiting.frame)

    def _write(self, frame: bytes) -> None:
        # A frame that a full or failed port cuts short fails its checksum, like one damaged on the wire.
        with self._lock, contextlib.suppress(OSError):
            if not self._closed:
                os.write(self._descriptor, frame)
