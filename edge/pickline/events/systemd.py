"""Tells systemd that the line is ready, and feeds its watchdog while frames advance and nothing has stalled."""

import contextlib
import os
import socket

from pickline.events.bus import Event


class SystemdNotifier:
    """A listener for the status, which only a main loop that turns gives out."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._frames = 0

    def __call__(self, event: Event) -> None:
        if event["event"] == "status":
            alarms = "".join(f" {source}: {' '.join(text.split())}" for source, text in event["alarms"].items())
            summary = f"{'Armed' if event['armed'] else 'Disarmed'}, {event['pieces']} pieces.{alarms}"
            advances = event["frames"] > self._frames and "daemon" not in event["alarms"]
            self.tell(f"STATUS={summary}\nWATCHDOG=1" if advances else f"STATUS={summary}")
            self._frames = event["frames"]

    def tell(self, message: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
                address = f"\0{self._address[1:]}" if self._address[0] == "@" else self._address
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, address)
