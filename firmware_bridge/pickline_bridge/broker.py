"""One connection to an MQTT broker."""

import contextlib
import functools
import logging
import math
import select
import socket
import ssl
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions
from pydantic import ValidationError

from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.incoming import PacketCutter, RateLimit
from pickline_bridge.messages import Message

log = logging.getLogger(__name__)

KEEPALIVE_S = 3
OPEN_TIMEOUT_S = 5
ANSWER_S = 1.0
RECONNECT_S = 0.5
POLL_S = 0.1
MOST_QUEUED = 10_000
LONGEST_MESSAGE = 4096
"""Of the JSON messages. The rest of a longer one is not read."""
SMALL_PACKET_BYTES = 2**16
LARGE_PACKET_BYTES = 2**25
"""Room for a photo."""
READ_BYTES = 2**16
MOST_WARNINGS = 5
WARNING_PERIOD_S = 60

Handler = Callable[[paho.MQTTMessage], None]
M = TypeVar("M", bound=Message)

_warnings: dict[str, RateLimit] = defaultdict(functools.partial(RateLimit, MOST_WARNINGS, WARNING_PERIOD_S))


def parsed(kind: type[M], message: paho.MQTTMessage) -> M | None:
    """The message's content, or None after a warning, for anyone on the broker may have sent it."""
    try:
        return kind.model_validate_json(message.payload[:LONGEST_MESSAGE])
    except ValidationError as error:
        if len(message.payload) > LONGEST_MESSAGE:
            warn_of_ignored(message.topic, f"it is longer than {LONGEST_MESSAGE} bytes")
        else:
            fault = error.errors()[0]
            warn_of_ignored(message.topic, " ".join([*map(str, fault["loc"]), fault["msg"]]))
        return None


def warn_of_ignored(topic: str, reason: str) -> None:
    """Only a few times a minute for each topic, so that a flood cannot fill the log."""
    limit = _warnings[topic]
    if limit.admits():
        log.warning("Ignored a message on %s: %s", topic, reason)
    elif limit.count == MOST_WARNINGS + 1:
        log.warning("More messages on %s are ignored. For a minute they are not logged.", topic)


class _Client(paho.Client):
    """paho's client, reading through a `PacketCutter`. paho itself calls the system three times for each message."""

    cutter: PacketCutter

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self.cutter.kept:
            data = super()._sock_recv(READ_BYTES)
            if not data:
                return data
            self.cutter.feed(data)
        if not self.cutter.kept:
            raise BlockingIOError
        return self.cutter.take(bufsize)


class Connection:
    """An MQTT client that is connected and subscribed when made, and then reconnects by itself.

    Handlers run on its thread. A message is written by the caller's thread, so that it waits for no other to wake.
    """

    def __init__(
        self,
        address: Address,
        handlers: Mapping[str, Handler],
        presence: tuple[str, str, str] | None = None,
        fresh_only: bool = False,
        most_bytes: int = LARGE_PACKET_BYTES,
    ) -> None:
        """`presence` is a retained topic, with its payloads for while connected and for afterwards.

        A handler gets only the beginning of a message that is longer than `most_bytes`.
        """
        self._address = address
        self._handlers = handlers
        self._presence = presence
        self._fresh_only = fresh_only
        self._most_bytes = most_bytes
        self._version_5 = address.options.get("version") == "5"
        self._answered = threading.Event()
        self._closing = threading.Event()
        self._lock = threading.RLock()
        self._opening = contextlib.ExitStack()
        self._probe: tuple[paho.MQTTMessageInfo, float] | None = None
        self._problem: str | None = f"{address} did not answer as an MQTT broker. Check the port and the scheme."
        self.connections = 0
        """Rises with each connection. What was on its way at QoS 0 may be lost when it does."""
        self._connect()
        self._thread = threading.Thread(target=self._serve, name="mqtt", daemon=True)
        self._thread.start()
        self._answered.wait(OPEN_TIMEOUT_S)
        if problem := self.problem:
            self.close()
            raise LinkError(problem)

    @property
    def problem(self) -> str | None:
        if not self._problem and time.monotonic() - self._unanswered_since_s() > ANSWER_S:
            return f"The broker {self._address} has stopped answering."
        return self._problem

    def probe(self, topic: str, payload: str) -> bool:
        """Publishes, unless the last probe is unanswered. That shows a frozen broker sooner than the keepalive."""
        with self._lock:
            if self._problem or self._unanswered_since_s() != math.inf:
                return False
            sent = self._client.publish(topic, payload, 1)
            written = sent.rc == paho.MQTT_ERR_SUCCESS
            self._probe = (sent, time.monotonic()) if written else None
            return written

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
            topic, _, gone = self._presence
            with self._lock:
                last = self._client.publish(topic, gone, 1, True)
            with contextlib.suppress(RuntimeError, ValueError):  # the connection is gone, and the will speaks
                last.wait_for_publish(OPEN_TIMEOUT_S)
        self._closing.set()
        self._thread.join()
        self._client.disconnect()

    def _connect(self) -> None:
        address = self._address
        try:
            self._client = self._new_client()
            with self._opening:
                self._client.connect(address.place, address.port, KEEPALIVE_S)
        except ssl.SSLError as error:
            raise LinkError(f"{address}: TLS failed: {error}.\nCheck the port, ca_file and host name.") from error
        except (OSError, UnicodeError) as error:
            remedy = "Check the URL, and that the broker is running."
            raise LinkError(f"Cannot connect to {address}: {error}.\n{remedy}") from error

    def _unanswered_since_s(self) -> float:
        """paho's on_publish would tell too, but paho builds its arguments for every pick that is written."""
        probe = self._probe
        return probe[1] if probe and not probe[0].is_published() else math.inf

    def _serve(self) -> None:
        while not self._closing.is_set():
            connection = self._client.socket()
            with contextlib.suppress(OSError, ValueError):  # a failed write on another thread closes the socket
                if connection is not None:
                    self._exchange(connection)
                elif not self._closing.wait(RECONNECT_S):
                    with self._opening:
                        self._client.reconnect()

    def _exchange(self, connection: Any) -> None:
        decrypted = isinstance(connection, ssl.SSLSocket) and connection.pending()
        if not (decrypted or self._client.cutter.kept):
            to_write = [connection] if self._client.want_write() else []
            select.select([connection], to_write, [], POLL_S)
        # After one call of paho's loop(), each message would also be announced on a second socket.
        with self._lock:
            self._client.loop_read()
            self._client.loop_write()
            self._client.loop_misc()

    def _new_client(self) -> _Client:
        address = self._address
        protocol = paho.MQTTv5 if self._version_5 else paho.MQTTv311
        client = _Client(CallbackAPIVersion.VERSION2, f"pickline{uuid.uuid4().hex[:12]}", protocol=protocol)
        if address.user is not None:
            client.username_pw_set(address.user, address.secret())
        if address.scheme == "mqtts":
            client.tls_set(address.file("ca_file"), address.file("cert_file"), address.file("key_file"))
        if self._presence:
            topic, _, gone = self._presence
            client.will_set(topic, gone, 1, True)
        for topic, handler in self._handlers.items():
            client.message_callback_add(topic, functools.partial(_hand_over, handler))
        client.max_queued_messages_set(MOST_QUEUED)
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        return client

    def _on_socket_open(self, client: Any, _: Any, connection: Any) -> None:
        # From here until CONNECT is written, nothing else may write. Locking earlier would stall the line.
        self._opening.enter_context(self._lock)
        client.cutter = PacketCutter(self._most_bytes)
        # Nagle's algorithm holds the second of two quick messages back for up to 40 ms.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._settle(f"{self._address} refused the connection: {reason}. Check the user and password.")
            return
        self.connections += 1
        if self._handlers:
            # Under MQTT 5, a retained message shows as such even to those who were subscribed when it came.
            options = SubscribeOptions(1, retainAsPublished=self._fresh_only) if self._version_5 else 1
            client.subscribe([(topic, options) for topic in self._handlers])  # type: ignore[arg-type]
        # After subscribing, so that what is sent on seeing it is heard.
        if self._presence:
            topic, present, _ = self._presence
            client.publish(topic, present, 1, True)
        if not self._handlers:
            self._settle(None)

    def _on_subscribe(self, client: paho.Client, _: Any, mid: int, reasons: Any, properties: Any) -> None:
        refused = [topic for topic, reason in zip(self._handlers, reasons, strict=False) if reason.is_failure]
        self._settle(f"{self._address} does not let this user read {refused[0]}." if refused else None)

    def _on_disconnect(self, client: paho.Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._settle(self._problem or f"The connection to the broker {self._address} is lost. Reconnecting.")

    def _settle(self, problem: str | None) -> None:
        self._problem = problem
        self._probe = None
        self._answered.set()


def _hand_over(handler: Handler, client: paho.Client, _: Any, message: paho.MQTTMessage) -> None:
    handler(message)
