"""Pieces and the status on MQTT, under pickline/<name>/."""

import json

from pickline.daemon.events import Event
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection


class Feed:
    def __init__(self, url: str, line: str) -> None:
        self._root = f"pickline/{line}"
        self._connection = Connection(Address.parse(url), {}, (f"{self._root}/available", "online", "offline"))

    def __call__(self, event: Event) -> None:
        kind = event["event"]
        # Pieces wait out a lost connection, but an old status is of no use to anyone.
        wanted = kind == "piece" or (kind == "status" and not self._connection.problem)
        if wanted and not self._connection.publish(f"{self._root}/{kind}", json.dumps(event), retain=kind == "status"):
            raise OSError("the feed's broker has been away for too long")

    def close(self) -> None:
        self._connection.close()
