"""Picks and outcomes over MQTT, under pickline/<line>/picker/<picker>/, and an encoder on any topic."""

import math
import threading
import time
from collections import deque

from paho.mqtt.client import MQTTMessage

from pickline_bridge.address import Address
from pickline_bridge.broker import Connection, parsed
from pickline_bridge.clock import RemoteClock, unix_ms_at_zero
from pickline_bridge.controller import Pace
from pickline_bridge.inbox import Inbox
from pickline_bridge.link import REMEMBERED, Reading, drained
from pickline_bridge.messages import Cancel, EncoderCount, Heartbeat, Outcome, Pick, PickerState, unix_ms

CLOCK_TOLERANCE_MS, MOST_DELAY_MS = 50, 150
EVERY_S, SILENT_AFTER_S = 0.25, 3.0
STEP_SETTLING_S = 2.0


def _root(line: str, picker: str) -> str:
    return f"pickline/{line}/picker/{picker}"


class MqttLink:
    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._root, self._pace = _root(line, picker), Pace(EVERY_S)
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._lags_ms: deque[float] = deque(maxlen=3)
        self._heard_s, self._stepped_s, self._wall_ms = 0.0, -math.inf, unix_ms_at_zero()
        self._refusal: str | None = None
        self._stops: deque[bool] = deque(maxlen=1)
        self._stopped = False
        handlers = {f"{self._root}/outcome": self._on_outcome, f"{self._root}/state": self._on_state}
        self._connection = Connection(address, handlers)

    @property
    def problem(self) -> str | None:
        now_s = time.monotonic()
        if now_s - self._stepped_s < STEP_SETTLING_S or (self._lags_ms and self._heard_s < self._stepped_s):
            return "This computer's clock has jumped, and picks are timed by it. Have NTP slew it, not step it."
        silent = self._lags_ms and now_s - self._heard_s > SILENT_AFTER_S
        return self._connection.problem or self._refusal or ("It has stopped publishing its state." if silent else None)

    @property
    def stopped(self) -> bool:
        """A stop that is over before the main loop asks still counts, once."""
        return bool(drained(self._stops)) or self._stopped

    def beat(self, armed: bool) -> None:
        before_ms, self._wall_ms = self._wall_ms, unix_ms_at_zero()
        if abs(self._wall_ms - before_ms) > CLOCK_TOLERANCE_MS / 2:
            self._stepped_s = time.monotonic()
        if self._pace.due(armed):
            self._connection.probe(f"{self._root}/heartbeat", Heartbeat(armed=armed, unix_ms=int(unix_ms())).as_json())

    def send(self, message: Pick | Cancel) -> bool:
        if isinstance(message, Cancel):
            return self._connection.publish(f"{self._root}/cancel", message.as_json())
        life_s = (message.expires_unix_ms - unix_ms()) / 1000
        return life_s > 0 and self._connection.publish_now(f"{self._root}/pick", message.as_json(), life_s)

    def outcomes(self) -> list[Outcome]:
        return drained(self._outcomes)

    def close(self) -> None:
        self._connection.close()

    def _on_outcome(self, message: MQTTMessage) -> None:
        if outcome := parsed(Outcome, message):
            self._outcomes.append(outcome)

    def _on_state(self, message: MQTTMessage) -> None:
        state = parsed(PickerState, message)
        if state and state.unix_ms is not None and not message.retain:
            self._heard_s, lag_ms = time.monotonic(), unix_ms() - state.unix_ms
            # Either clock may have jumped, and then the earlier lags mean nothing.
            jumped = self._heard_s - self._stepped_s < STEP_SETTLING_S or lag_ms > MOST_DELAY_MS
            self._lags_ms.extend([lag_ms] * (3 if jumped else 1))
        self._stopped = bool(state and state.stopped)
        # A message can only be delayed, so the smallest recent lag is the nearest to the clocks' difference.
        lag_ms = min(self._lags_ms, default=0)
        if not message.payload:
            self._refusal = None  # the retained state was deleted
            self._lags_ms.clear()
        elif state is None:
            self._refusal = 'Its state cannot be read. It should be like {"ready": true, "unix_ms": ...}.'
        elif state.stopped:
            self._stops.append(True)
            self._refusal = "Its stop input is active."
        elif not state.ready:
            self._refusal = "It says that it is not ready."
        elif not self._lags_ms:
            self._refusal = "Its clock is unchecked. It should publish its state, with unix_ms, every second."
        elif abs(lag_ms) > CLOCK_TOLERANCE_MS:
            self._refusal = f"Its clock is off by over {CLOCK_TOLERANCE_MS} ms. Set both clocks by NTP."
        else:
            self._refusal = None


class MqttEncoder:
    def __init__(self, address: Address) -> None:
        self._readings: deque[Reading] = deque(maxlen=REMEMBERED)
        self._clock, self._boot = RemoteClock(), 0
        self._connection = Connection(address, {address.options["topic"]: self._on_count})
        self.close = self._connection.close

    @property
    def outage(self) -> str | None:
        return self._connection.problem

    def readings(self) -> list[Reading]:
        return drained(self._readings)

    def _on_count(self, message: MQTTMessage) -> None:
        at_s = time.monotonic()
        if not message.payload.lstrip().startswith(b"{"):
            message.payload = b'{"count":%b}' % bytes(message.payload)
        if message.retain or not (told := parsed(EncoderCount, message)):
            return
        if told.boot != self._boot:
            self._clock, self._boot = RemoteClock(), told.boot
        if told.clock_ms is None:
            self._readings.append(Reading(at_s, told.count, told.boot))
        else:
            self._readings.extend(self._clock.fit(told.clock_ms / 1000, at_s).readings(told.count, told.boot))


class MqttPickerEnd:
    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._root = _root(line, picker)
        self._inbox = Inbox(self.report, knows_boots=False)
        self.receive = self._inbox.receive
        handlers = {f"{self._root}/pick": self._on_command, f"{self._root}/cancel": self._on_command}
        self._connection = Connection(address, handlers, (f"{self._root}/state", '{"ready":true}', '{"ready":false}'))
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
            state = PickerState(ready=True, unix_ms=unix_ms())
            self._connection.publish_now(f"{self._root}/state", state.as_json(), EVERY_S)

    def _on_command(self, message: MQTTMessage) -> None:
        command = parsed(Pick, message) if message.topic.endswith("/pick") else parsed(Cancel, message)
        if command and not message.retain:
            self._inbox.put(command)
