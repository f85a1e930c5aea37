"""The gate's MQTT topics."""

import json
import logging
import queue
import threading
from collections import deque
from contextlib import suppress

from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError
from pydantic_core import from_json

from pickline.errors import PicklineError
from pickline.gate.journal import Fields
from pickline.gate.readings import MOST_BYTES, Weighing, problems_in_words
from pickline.gate.tickets import Tickets
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection
from pickline_bridge.errors import LinkError

log = logging.getLogger(__name__)

RETRY_S = 1.0
FIRST_TRY_S = 2.0
"""How long the start waits for the broker."""
MOST_WAITING = 10_000
MOST_WAITING_BYTES = 200_000_000


class GateTopics:
    """The gate's link to its broker.

    Its thread keeps trying to connect, so that the gate can start without the broker. It then answers the readings,
    because a slow photo or disk would make the connection's own thread miss the broker's keepalive.
    """

    def __init__(self, url: str, name: str, tickets: Tickets) -> None:
        self._address = Address.parse(url)
        self._root = f"pickline/{name}/gate"
        self._tickets = tickets
        self._connection: Connection | None = None
        self._failure = f"The broker {self._address} has not answered yet."
        self._waiting: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._unannounced: deque[Fields] = deque(maxlen=MOST_WAITING)
        self._announcing = threading.Lock()
        # Each is counted by one thread alone.
        self._bytes_received = 0
        self._bytes_answered = 0
        self._tried = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="gate-mqtt", daemon=True)
        self._thread.start()
        self._tried.wait(FIRST_TRY_S)

    @property
    def problem(self) -> str | None:
        return self._connection.problem if self._connection else self._failure

    def announce_change(self, decision: Fields) -> None:
        """Not on the topic `decision`, where a barrier could take it for the truck that stands before it."""
        self._unannounced.append(decision)
        self._publish_changes()

    def close(self) -> None:
        self._closing.set()
        self._waiting.put(None)
        self._thread.join()
        if self._connection:
            self._connection.close()

    def _publish_changes(self) -> None:
        """Changes wait here until the first connection. After that, the connection keeps them through an outage."""
        with self._announcing:
            while self._connection and self._unannounced:
                self._connection.publish(f"{self._root}/change", json.dumps(self._unannounced.popleft()))

    def _serve(self) -> None:
        self._connect()
        self._publish_changes()
        while self._connection and not self._closing.is_set():
            payload = self._waiting.get()
            if payload is None:
                return
            self._connection.publish(f"{self._root}/decision", json.dumps(self._answer(payload)))
            self._bytes_answered += len(payload)

    def _connect(self) -> None:
        """Once it is made, the connection reconnects by itself."""
        handlers = {f"{self._root}/reading": self._on_reading}
        presence = f"{self._root}/available", "online", "offline"
        while True:
            try:
                self._connection = Connection(self._address, handlers, presence)
            except LinkError as error:
                failure = " ".join(str(error).split())
                if failure != self._failure:
                    log.warning("%s The gate keeps trying. Its page and HTTP work meanwhile.", failure)
                self._failure = failure
            self._tried.set()
            if self._connection:
                log.info("Connected to %s", self._address)
                return
            if self._closing.wait(RETRY_S):
                return

    def _on_reading(self, message: MQTTMessage) -> None:
        if not message.payload:  # it clears a retained reading
            return
        if self._waiting.qsize() >= MOST_WAITING or self._bytes_received - self._bytes_answered > MOST_WAITING_BYTES:
            log.warning("Dropped a reading, as too many are waiting. The weighbridge must send it again.")
            return
        self._bytes_received += len(message.payload)
        self._waiting.put(bytes(message.payload))

    def _answer(self, payload: bytes) -> Fields:
        if len(payload) > MOST_BYTES:
            return self._refusal(b"", f"A reading may have {MOST_BYTES:,} bytes at most.")
        try:
            return self._tickets.answer(Weighing.model_validate_json(payload)).decision
        except ValidationError as error:
            return self._refusal(payload, problems_in_words(error.errors()))
        except PicklineError as error:
            return self._refusal(payload, str(error))
        except Exception:  # the next truck must still get its answer
            log.exception("A reading could not be judged")
            return self._refusal(payload, "The gate failed on this reading. Its log says why.")

    def _refusal(self, payload: bytes, error: str) -> Fields:
        sent = None
        with suppress(ValueError):
            sent = from_json(payload)
        return {"id": self._tickets.note_refusal(sent, error, "MQTT"), "error": error}
