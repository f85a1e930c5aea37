"""Pieces, alarms and the status on MQTT, under pickline/<name>/, and commands from there."""

import json
import logging
from collections.abc import Callable, Sequence

from paho.mqtt.client import MQTTMessage
from pydantic import ConfigDict

from pickline.events.bus import Event, Listener
from pickline.events.requests import LoadMark, Request
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection, parsed
from pickline_bridge.messages import Message, unix_ms

log = logging.getLogger(__name__)

BY = "a command over MQTT"


class Command(Message):
    """Disarming and marking a load always work. Arming and recipes need feed.allow. A retained one is ignored."""

    model_config = ConfigDict(extra="forbid", strict=True)

    armed: bool | None = None
    recipe: str | None = None
    load: LoadMark | None = None
    expires_unix_ms: float | None = None
    """After this it can only disarm. Give it, so that a command which an outage held up does nothing else."""


class _Arming(Message):
    """A disarm counts whatever else is wrong with its command."""

    armed: bool | None = None


class Feed:
    """A listener that publishes a line's events, and hands on the commands that come back."""

    def __init__(
        self, url: str, line: str, allowed: Sequence[str], ask: Callable[[Request], None], record: Listener
    ) -> None:
        """`ask` takes requests to the line, and `record` takes the marks of loads to its journal."""
        self._root = f"pickline/{line}"
        self._allowed = allowed
        self._ask = ask
        self._record = record
        presence = f"{self._root}/available", "online", "offline"
        handlers = {f"{self._root}/command": self._on_command}
        self._connection = Connection(Address.parse(url), handlers, presence, fresh_only=True)

    @property
    def problem(self) -> str | None:
        return self._connection.problem

    def __call__(self, event: Event) -> None:
        kind = event["event"]
        # Pieces and alarms wait out a lost connection, but an old status is of no use to anyone.
        wanted = kind in ("piece", "alarm") or (kind == "status" and not self.problem)
        if wanted and not self._connection.publish(f"{self._root}/{kind}", json.dumps(event), retain=kind == "status"):
            raise OSError("the feed's broker has been away for too long")

    def close(self) -> None:
        self._connection.close()

    def _on_command(self, message: MQTTMessage) -> None:
        if not message.payload:
            return
        if message.retain:
            log.warning("Ignored a retained command on %s. Publish commands without retain.", message.topic)
            return
        command = parsed(Command, message)
        if command and self._permits(command):
            self._ask(Request(BY, command.armed, command.recipe))
            if command.load:
                self._record(command.load.as_event(BY))
            return
        arming = parsed(_Arming, message)
        if arming and arming.armed is False:
            self._ask(Request(BY, armed=False))

    def _permits(self, command: Command) -> bool:
        asked = [what for what, given in (("arm", command.armed), ("recipe", command.recipe)) if given]
        refused = [what for what in asked if what not in self._allowed]
        if refused:
            log.warning('Refused a command over MQTT, as feed.allow does not hold "%s".', refused[0])
            return False
        if command.expires_unix_ms is not None and command.expires_unix_ms < unix_ms():
            log.warning("Refused a command over MQTT, as it has expired.")
            return False
        return True
