"""Picks and outcomes over MQTT, under pickline/<line>/picker/<picker>/."""

import threading
import time
from collections import deque

from paho.mqtt.client import MQTTMessage

from pickline_bridge.address import Address
from pickline_bridge.broker import Connection, parsed
from pickline_bridge.inbox import REMEMBERED, Inbox
from pickline_bridge.messages import Cancel, Outcome, Pick, PickerState, unix_ms

CLOCK_TOLERANCE_MS = 50
STATE_EVERY_S, SILENT_AFTER_S = 0.25, 3.0


def _root(line: str, picker: str) -> str:
    return f"pickline/{line}/picker/{picker}"


class MqttLink:
    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._root = _root(line, picker)
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._lags_ms: deque[float] = deque(maxlen=3)
        self._heard_s = 0.0
        self._refusal: str | None = None
        handlers = {f"{self._root}/outcome": self._on_outcome, f"{self._root}/state": self._on_state}
        self._connection = Connection(address, handlers)

    @property
    def problem(self) -> str | None:
        silent = self._lags_ms and time.monotonic() - self._heard_s > SILENT_AFTER_S
        return self._connection.problem or self._refusal or ("It has stopped publishing its state." if silent else None)

    def send(self, message: Pick | Cancel) -> bool:
        if isinstance(message, Cancel):
            return self._connection.publish(f"{self._root}/cancel", message.model_dump_json())
        life_s = (message.expires_unix_ms - unix_ms()) / 1000
        return life_s > 0 and self._connection.publish_now(f"{self._root}/pick", message.model_dump_json(), life_s)

    def outcomes(self) -> list[Outcome]:
        return [self._outcomes.popleft() for _ in range(len(self._outcomes))]

    def close(self) -> None:
        self._connection.close()

    def _on_outcome(self, message: MQTTMessage) -> None:
        if outcome := parsed(Outcome, message):
            self._outcomes.append(outcome)

    def _on_state(self, message: MQTTMessage) -> None:
        state = parsed(PickerState, message)
        if state and state.unix_ms is not None and not message.retain:
            self._heard_s = time.monotonic()
            self._lags_ms.append(unix_ms() - state.unix_ms)
        # A message can only be delayed, so the smallest recent lag is the nearest to the clocks' difference.
        lag_ms = min(self._lags_ms, default=0)
        if not message.payload:
            self._refusal = None  # the retained state was deleted
            self._lags_ms.clear()
        elif state is None:
            self._refusal = 'Its state cannot be read. It should be like {"ready": true, "unix_ms": ...}.'
        elif not state.ready:
            self._refusal = "It says that it is not ready."
        elif not self._lags_ms:
            self._refusal = "Its clock is unchecked. It should publish its state, with unix_ms, every second."
        elif abs(lag_ms) > CLOCK_TOLERANCE_MS:
            self._refusal = f"Its clock is off by over {CLOCK_TOLERANCE_MS} ms. Set both clocks by NTP."
        else:
            self._refusal = None


class MqttPickerEnd:
    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._root = _root(line, picker)
        self._inbox = Inbox(self.report)
        self.receive = self._inbox.receive
        handlers = {f"{self._root}/pick": self._on_command, f"{self._root}/cancel": self._on_command}
        self._connection = Connection(address, handlers, (f"{self._root}/state", '{"ready":true}', '{"ready":false}'))
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._tell_state, name="state", daemon=True)
        self._thread.start()

    def report(self, outcome: Outcome) -> None:
        self._connection.publish(f"{self._root}/outcome", outcome.model_dump_json())

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._connection.close()

    def _tell_state(self) -> None:
        while not self._closing.wait(STATE_EVERY_S):
            state = PickerState(ready=True, unix_ms=unix_ms()).model_dump_json()
            self._connection.publish_now(f"{self._root}/state", state, STATE_EVERY_S)

    def _on_command(self, message: MQTTMessage) -> None:
        command = parsed(Pick, message) if message.topic.endswith("/pick") else parsed(Cancel, message)
        if command and not message.retain:
            self._inbox.put(command)
