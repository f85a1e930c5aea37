"""Picks and outcomes over MQTT, under pickline/<line>/picker/<picker>/, and an encoder on any topic."""

import math
import secrets
import threading
import time
from collections import deque
from contextlib import ExitStack, closing, suppress

from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from pickline_bridge.address import Address
from pickline_bridge.broker import ANSWER_S, LONGEST_MESSAGE, SMALL_PACKET_BYTES, Connection, Handler, parsed
from pickline_bridge.clock import RemoteClock
from pickline_bridge.controller import HeartbeatTimer
from pickline_bridge.inbox import Inbox
from pickline_bridge.incoming import RateLimit
from pickline_bridge.link import REMEMBERED, Reading, StopInput, drained
from pickline_bridge.messages import Cancel, EncoderCount, Heartbeat, Message, Outcome, Pick, PickerState, unix_ms
from pickline_bridge.mqtt_checks import HEARTBEAT_LOST_S, RoundTrip, SingleRobotCheck, StateCheck

EVERY_S = 0.25
MOST_PER_S = 2000
MOST_UNREADABLE_PER_S = 100
HUGE_BLAMED_S = 10.0


class _Stop(Message):
    """The part of a message that counts whatever else is wrong with it."""

    stopped: bool | None = None


def root_topic(line: str, picker: str) -> str:
    return f"pickline/{line}/picker/{picker}"


def _stop_in(message: MQTTMessage) -> bool | None:
    with suppress(ValidationError):
        return _Stop.model_validate_json(message.payload).stopped
    return None


class _Traffic:
    """The rate of messages on one of the topics that a picker writes."""

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self._all = RateLimit(MOST_PER_S, 1)
        self._unreadable = RateLimit(MOST_UNREADABLE_PER_S, 1)
        self.huge_s = -math.inf
        """When a message last came that had to be cut."""

    @property
    def problem(self) -> str | None:
        for limit, kind in ((self._unreadable, "unreadable messages"), (self._all, "messages")):
            if limit.exceeded:
                return f"{self.topic} is flooded with over {limit.most} {kind} a second. Mend or stop their sender."
        return None

    def count(self, message: MQTTMessage, readable: bool) -> None:
        if len(message.payload) > SMALL_PACKET_BYTES / 2:
            self.huge_s = time.monotonic()
        self._all.admits()
        if not readable:
            self._unreadable.admits()


class MqttLink:
    """The daemon's end of a link through a broker.

    Commands, states and outcomes each have a connection, so that no backlog on one topic holds up the others.
    """

    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._root = root_topic(line, picker)
        self._sender = secrets.token_hex(6)
        self._timer = HeartbeatTimer(EVERY_S)
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._stop = StopInput()
        self._round_trip = RoundTrip(self._root)
        self._state = StateCheck()
        self._single_robot = SingleRobotCheck()
        self._state_traffic = _Traffic(f"{self._root}/state")
        self._outcome_traffic = _Traffic(f"{self._root}/outcome")
        self._echoed = threading.Event()
        self._connections: list[Connection] = []
        with ExitStack() as stack:
            self._connect(stack, address, {"state": self._on_state})
            self._connect(stack, address, {"outcome": self._on_outcome})
            echoes: dict[str, Handler] = {"heartbeat": self._on_beat, "pick": self._on_echo, "cancel": self._on_echo}
            self._commands = self._connect(stack, address, echoes)
            self.close = stack.pop_all().close
        self._connections_seen = self._commands.connections
        self.beat(armed=False)
        self._echoed.wait(ANSWER_S)

    @property
    def problem(self) -> str | None:
        problem = self._first_problem()
        for traffic in (self._outcome_traffic, self._state_traffic):
            if problem and time.monotonic() - traffic.huge_s < HUGE_BLAMED_S:
                return f"A huge message came on {traffic.topic}, so limit the broker's max_packet_size. {problem}"
        return problem

    @property
    def stopped(self) -> bool:
        return self._stop.read()

    @property
    def warning(self) -> str | None:
        return self._single_robot.warning

    @property
    def publishes_state(self) -> bool:
        return self._state.heard

    def beat(self, armed: bool) -> None:
        self._state.check_own_clock()
        self._single_robot.follow_arming(armed)
        if not self._timer.due(armed):
            return
        if self._commands.connections != self._connections_seen:
            self._connections_seen = self._commands.connections
            self._round_trip.expect_nothing()
        heartbeat = Heartbeat(armed=armed, unix_ms=int(unix_ms()), sender=self._sender)
        if self._commands.probe(f"{self._root}/heartbeat", heartbeat.as_json()):
            self._round_trip.beat_sent()

    def send(self, message: Pick | Cancel) -> bool:
        if isinstance(message, Cancel):
            self._round_trip.sending("cancel")
            return self._commands.publish(f"{self._root}/cancel", message.as_json())
        life_s = (message.expires_unix_ms - unix_ms()) / 1000
        if life_s <= 0 or self._commands.problem:
            return False
        self._round_trip.sending("pick")
        return self._commands.publish_now(f"{self._root}/pick", message.as_json(), life_s)

    def outcomes(self) -> list[Outcome]:
        return drained(self._outcomes)

    def _first_problem(self) -> str | None:
        # A cause comes before what it brings about: a flood delays states, and then the clock seems to be off.
        checks: list[_Traffic | Connection] = [self._outcome_traffic, self._state_traffic, *self._connections]
        for check in checks:
            if problem := check.problem:
                return problem
        if self._stop.active:
            return "Its stop input is active."
        if problem := self._round_trip.problem or self._single_robot.problem or self._state.problem:
            return problem
        if self._state.deaf_s - self._round_trip.beating_since_s > HEARTBEAT_LOST_S:
            return f"It does not hear the heartbeat. In the broker's ACL, let its login read {self._root}/#."
        return None

    def _connect(self, stack: ExitStack, address: Address, handlers: dict[str, Handler]) -> Connection:
        by_topic = {f"{self._root}/{name}": handler for name, handler in handlers.items()}
        connection = stack.enter_context(closing(Connection(address, by_topic, most_bytes=SMALL_PACKET_BYTES)))
        self._connections.append(connection)
        return connection

    def _on_beat(self, message: MQTTMessage) -> None:
        heartbeat = parsed(Heartbeat, message)
        if heartbeat is None or message.retain:
            return
        if heartbeat.sender == self._sender:
            self._round_trip.hear_own_beat()
            self._echoed.set()
        else:
            self._round_trip.hear_other_beat()

    def _on_echo(self, message: MQTTMessage) -> None:
        self._round_trip.hear(message.topic.rpartition("/")[2])

    def _on_outcome(self, message: MQTTMessage) -> None:
        outcome = parsed(Outcome, message)
        self._outcome_traffic.count(message, readable=outcome is not None)
        if outcome:
            self._single_robot.hear_outcome(outcome)
            self._outcomes.append(outcome)

    def _on_state(self, message: MQTTMessage) -> None:
        if not message.payload:
            self._stop.set(False)
            self._state.hear_deletion()
            return
        state = parsed(PickerState, message)
        self._state_traffic.count(message, readable=state is not None)
        stopped = state.stopped if state else _stop_in(message)
        if stopped is not None:
            self._stop.set(stopped)
        if state and state.sender is not None and not message.retain:
            self._single_robot.hear_sender(state.sender)
        self._state.hear(state, message.retain)


def hears_a_daemon(address: Address, line: str, picker: str) -> bool:
    """Whether a running line sends heartbeats to this picker. It listens for a moment, and publishes nothing."""
    heard = threading.Event()

    def on_beat(message: MQTTMessage) -> None:
        if not message.retain:
            heard.set()

    handlers = {f"{root_topic(line, picker)}/heartbeat": on_beat}
    with closing(Connection(address, handlers, most_bytes=SMALL_PACKET_BYTES)):
        return heard.wait(2.5 * EVERY_S)


class MqttEncoder:
    """An encoder whose count is published on a topic."""

    def __init__(self, address: Address) -> None:
        self._readings: deque[Reading] = deque(maxlen=REMEMBERED)
        self._clock = RemoteClock()
        self._boot = 0
        self._stop = StopInput()
        handlers = {address.options["topic"]: self._on_count}
        self._connection = Connection(address, handlers, most_bytes=SMALL_PACKET_BYTES)
        self.close = self._connection.close

    @property
    def outage(self) -> str | None:
        return self._connection.problem

    @property
    def stopped(self) -> bool:
        return self._stop.read()

    def readings(self) -> list[Reading]:
        return drained(self._readings)

    def _on_count(self, message: MQTTMessage) -> None:
        at_s = time.monotonic()
        if message.retain:
            return
        if not message.payload.lstrip().startswith(b"{"):
            message.payload = b'{"count":%b}' % bytes(message.payload[:LONGEST_MESSAGE])
        told = parsed(EncoderCount, message)
        self._stop.set(told.stopped if told else bool(_stop_in(message)))
        if told is None:
            return
        if told.boot != self._boot:
            self._clock = RemoteClock()
            self._boot = told.boot
        if told.clock_ms is None:
            self._readings.append(Reading(at_s, told.count, told.boot))
        else:
            fit = self._clock.fit(told.clock_ms / 1000, at_s)
            self._readings.extend(fit.readings(told.count, told.boot))


class MqttPickerEnd:
    """The picker's end of a link through a broker. It publishes its state by itself."""

    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._root = root_topic(line, picker)
        self._inbox = Inbox(self.report, knows_boots=False)
        self.receive = self._inbox.receive
        self._sender = secrets.token_hex(6)
        self._heartbeat_s = -math.inf
        handlers = {
            f"{self._root}/pick": self._on_command,
            f"{self._root}/cancel": self._on_command,
            f"{self._root}/heartbeat": self._on_beat,
        }
        presence = f"{self._root}/state", '{"ready":true}', '{"ready":false}'
        self._connection = Connection(address, handlers, presence, most_bytes=SMALL_PACKET_BYTES)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._tell_state, name="state", daemon=True)
        self._thread.start()

    def report(self, outcome: Outcome) -> None:
        self._connection.publish(f"{self._root}/outcome", outcome.as_json())

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._connection.close()

    def _tell_state(self) -> None:
        while not self._closing.wait(EVERY_S):
            hears = time.monotonic() - self._heartbeat_s < HEARTBEAT_LOST_S
            state = PickerState(ready=True, unix_ms=unix_ms(), sender=self._sender, hears_heartbeat=hears)
            self._connection.publish_now(f"{self._root}/state", state.as_json(), EVERY_S)

    def _on_beat(self, message: MQTTMessage) -> None:
        self._heartbeat_s = time.monotonic()

    def _on_command(self, message: MQTTMessage) -> None:
        command = parsed(Pick, message) if message.topic.endswith("/pick") else parsed(Cancel, message)
        if command and not message.retain:
            self._inbox.put(command)
