"""One connection to an MQTT broker."""

import contextlib
import logging
import math
import select
import socket
import ssl
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions
from pydantic import ValidationError

from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.messages import Message

log = logging.getLogger(__name__)

KEEPALIVE_S = 3
OPEN_TIMEOUT_S, ANSWER_S = 5, 1.0
RECONNECT_S, POLL_S = 0.5, 0.1
MOST_QUEUED = 10_000
LONGEST_MESSAGE = 4096

Handler = Callable[[paho.MQTTMessage], None]
M = TypeVar("M", bound=Message)


def parsed(kind: type[M], message: paho.MQTTMessage) -> M | None:
    """The message's content, or None after a warning, for anyone on the broker may have sent it."""
    try:
        return kind.model_validate_json(message.payload[:LONGEST_MESSAGE])
    except ValidationError as error:
        fault = error.errors()[0]
        log.warning("Ignored a message on %s: %s %s", message.topic, fault["loc"], fault["msg"])
        return None


class Connection:
    """Connected and subscribed when made; it then reconnects by itself. Handlers run on its thread.

    With paho's own thread, each message would wait for that to wake. Here the caller's thread writes it.
    """

    def __init__(
        self,
        address: Address,
        handlers: Mapping[str, Handler],
        presence: tuple[str, str, str] | None = None,
        fresh_only: bool = False,
    ) -> None:
        """`presence` is a retained topic, with its payloads for while connected and for afterwards."""
        self._address, self._handlers, self._presence = address, handlers, presence
        self._fresh_only = fresh_only
        self._version_5 = address.options.get("version") == "5"
        self._answered, self._closing = threading.Event(), threading.Event()
        self._lock = threading.RLock()
        self._opening = contextlib.ExitStack()
        self._probe: tuple[paho.MQTTMessageInfo, float] | None = None
        self._problem: str | None = f"{address} did not answer as an MQTT broker. Check the port and the scheme."
        try:
            self._client = self._new_client()
            with self._opening:
                self._client.connect(address.place, address.port, KEEPALIVE_S)
        except ssl.SSLError as error:
            raise LinkError(f"{address}: TLS failed: {error}.\nCheck the port, ca_file and host name.") from error
        except (OSError, UnicodeError) as error:
            remedy = "Check the URL, and that the broker is running."
            raise LinkError(f"Cannot connect to {address}: {error}.\n{remedy}") from error
        self._thread = threading.Thread(target=self._serve, name="mqtt", daemon=True)
        self._thread.start()
        self._answered.wait(OPEN_TIMEOUT_S)
        if problem := self.problem:
            self.close()
            raise LinkError(problem)

    @property
    def problem(self) -> str | None:
        frozen = time.monotonic() - self._unanswered_since_s() > ANSWER_S
        return self._problem or (f"The broker {self._address} has stopped answering." if frozen else None)

    def probe(self, topic: str, payload: str) -> None:
        """Publishes, unless the last probe is unanswered. That shows a frozen broker sooner than the keepalive."""
        with self._lock:
            if not self._problem and self._unanswered_since_s() == math.inf:
                sent = self._client.publish(topic, payload, 1)
                self._probe = (sent, time.monotonic()) if sent.rc == paho.MQTT_ERR_SUCCESS else None

    def publish_now(self, topic: str, payload: str, life_s: float) -> bool:
        """At QoS 0, which neither paho nor the broker keeps for later. False if it was not written."""
        if self.problem:
            return False
        properties = None
        if self._version_5:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = max(1, math.ceil(life_s))
        with self._lock:
            return self._client.publish(topic, payload, properties=properties).rc == paho.MQTT_ERR_SUCCESS

    def publish(self, topic: str, payload: str, retain: bool = False) -> bool:
        """At QoS 1: kept through a reconnection. False if too many are waiting."""
        with self._lock:
            return self._client.publish(topic, payload, 1, retain).rc != paho.MQTT_ERR_QUEUE_SIZE

    def close(self) -> None:
        if self._presence and not self.problem:
            with self._lock:
                last = self._client.publish(self._presence[0], self._presence[2], 1, True)
            with contextlib.suppress(RuntimeError, ValueError):  # the connection is gone, and the will speaks
                last.wait_for_publish(OPEN_TIMEOUT_S)
        self._closing.set()
        self._thread.join()
        self._client.disconnect()

    def _unanswered_since_s(self) -> float:
        """paho's on_publish would tell too, but paho builds its arguments for every pick that is written."""
        probe = self._probe
        return probe[1] if probe and not probe[0].is_published() else math.inf

    def _serve(self) -> None:
        while not self._closing.is_set():
            connection: Any = self._client.socket()
            with contextlib.suppress(OSError, ValueError):  # a failed write on another thread closes the socket
                if connection is None:
                    if not self._closing.wait(RECONNECT_S):
                        with self._opening:
                            self._client.reconnect()
                    continue
                if not (isinstance(connection, ssl.SSLSocket) and connection.pending()):
                    select.select([connection], [connection] * self._client.want_write(), [], POLL_S)
                # After one call of paho's loop(), each message would also be announced on a second socket.
                with self._lock:
                    self._client.loop_read()
                    self._client.loop_write()
                    self._client.loop_misc()

    def _new_client(self) -> paho.Client:
        address, options = self._address, self._address.options
        protocol = paho.MQTTv5 if self._version_5 else paho.MQTTv311
        client = paho.Client(CallbackAPIVersion.VERSION2, f"pickline{uuid.uuid4().hex[:12]}", protocol=protocol)
        for name, path in options.items():
            if name.endswith("_file") and not Path(path).is_file():
                raise LinkError(f"{address}: its {name}, {path}, does not exist. Correct the path in the URL.")
        if address.user is not None:
            file = options.get("password_file")
            client.username_pw_set(address.user, Path(file).read_text().rstrip("\r\n") if file else address.password)
        if address.scheme == "mqtts":
            client.tls_set(options.get("ca_file"), options.get("cert_file"), options.get("key_file"))
        if self._presence:
            client.will_set(self._presence[0], self._presence[2], 1, True)
        for topic, handler in self._handlers.items():
            client.message_callback_add(topic, lambda _c, _u, message, h=handler: h(message))  # type: ignore[misc]
        client.max_queued_messages_set(MOST_QUEUED)
        client.on_socket_open, client.on_connect = self._on_socket_open, self._on_connect
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        return client

    def _on_socket_open(self, client: paho.Client, _: Any, connection: Any) -> None:
        # From here until CONNECT is written, nothing else may write. Locking earlier would stall the line.
        self._opening.enter_context(self._lock)
        # Nagle's algorithm holds the second of two quick messages back for up to 40 ms.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._settle(f"{self._address} refused the connection: {reason}. Check the user and password.")
            return
        if self._handlers:
            # Under MQTT 5, a retained message shows as such even to those who were subscribed when it came.
            options = SubscribeOptions(1, retainAsPublished=self._fresh_only) if self._version_5 else 1
            client.subscribe([(topic, options) for topic in self._handlers])  # type: ignore[arg-type]
        # After subscribing, so that what is sent on seeing it is heard.
        if self._presence:
            client.publish(self._presence[0], self._presence[1], 1, True)
        if not self._handlers:
            self._settle(None)

    def _on_subscribe(self, client: paho.Client, _: Any, mid: int, reasons: Any, properties: Any) -> None:
        refused = [topic for topic, reason in zip(self._handlers, reasons, strict=False) if reason.is_failure]
        self._settle(f"{self._address} does not let this user read {refused[0]}." if refused else None)

    def _on_disconnect(self, client: paho.Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._settle(self._problem or f"The connection to the broker {self._address} is lost. Reconnecting.")

    def _settle(self, problem: str | None) -> None:
        self._problem, self._probe = problem, None
        self._answered.set()
