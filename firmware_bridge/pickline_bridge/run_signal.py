"""The drive's signal that the belt runs, from an MQTT topic. The Modbus and serial links have readers of their own."""

import json
import math
import time

from paho.mqtt.client import MQTTMessage

from pickline_bridge.address import Address
from pickline_bridge.broker import LONGEST_MESSAGE, SMALL_PACKET_BYTES, Connection

USUAL_STALE_S = 3.0
WORDS = {
    **dict.fromkeys(("1", "1.0", "true", "on", "run", "running"), True),
    **dict.fromkeys(("0", "0.0", "false", "off", "stop", "stopped"), False),
}


def running_in(payload: bytes) -> bool | None:
    """Reads a bare word, or a JSON object with `running` or `value`. None for anything else."""
    text = payload[:LONGEST_MESSAGE].decode("utf-8-sig", "replace").strip()
    if text.startswith("{"):
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            return None
        text = str(fields.get("running", fields.get("value")))
    return WORDS.get(text.strip('"').casefold())


class MqttRunSignal:
    """A run signal that is published again and again, or with `stale_s=0` retained and only when it changes."""

    def __init__(self, address: Address) -> None:
        self._topic = address.options["topic"]
        self._stale_s = float(address.options.get("stale_s", USUAL_STALE_S)) or math.inf
        self._inverted = address.options.get("invert") == "true"
        self._running: bool | None = None
        self._heard_s: float | None = None
        self._heard_on = 1
        """The connection on which it came. A change may have been missed between two."""
        self._connection: Connection | None = None
        self._connection = Connection(address, {self._topic: self._on_signal}, most_bytes=SMALL_PACKET_BYTES)
        self.close = self._connection.close

    @property
    def running(self) -> bool | None:
        return None if self.outage else self._running != self._inverted

    @property
    def outage(self) -> str | None:
        assert self._connection
        if problem := self._connection.problem:
            return problem
        heard_s = self._heard_s
        if heard_s is None or self._heard_on != self._connection.connections:
            return f"Nothing has come on {self._topic}. Check its sender, and the broker's ACL."
        if time.monotonic() - heard_s > self._stale_s:
            return f"Nothing has come on {self._topic} for {self._stale_s:g} s. Have it sent every second."
        if self._running is None:
            return f"The last message on {self._topic} cannot be read. It should be true or false."
        return None

    def _on_signal(self, message: MQTTMessage) -> None:
        # A retained message may be of any age.
        if message.retain and self._stale_s != math.inf:
            return
        self._running = running_in(bytes(message.payload))
        self._heard_s = time.monotonic()
        if self._connection:
            self._heard_on = self._connection.connections
