"""The MQTT topics as an AsyncAPI 3 document, from the types of the messages."""

from dataclasses import make_dataclass
from importlib.metadata import version
from typing import Any, Literal

import yaml
from pydantic import TypeAdapter

from pickline.events.alarms import Alarm
from pickline.events.feed import Command
from pickline.events.status import Status
from pickline.tracking.piece import EVENT_FIELDS
from pickline_bridge.messages import Cancel, EncoderCount, Heartbeat, Outcome, Pick, PickerState

LINE = "pickline/{line}"
PICKER = "pickline/{line}/picker/{picker}"
TOPICS: dict[str, tuple[str, Any, str, int, bool]] = {
    # The address, the message, what the daemon does with it, the QoS, and whether it is retained.
    "pick": (f"{PICKER}/pick", Pick, "send", 0, False),
    "cancel": (f"{PICKER}/cancel", Cancel, "send", 1, False),
    "heartbeat": (f"{PICKER}/heartbeat", Heartbeat, "send", 1, False),
    "outcome": (f"{PICKER}/outcome", Outcome, "receive", 1, False),
    "state": (f"{PICKER}/state", PickerState, "receive", 1, False),
    "piece": (f"{LINE}/piece", make_dataclass("Piece", EVENT_FIELDS.items()), "send", 1, False),
    "alarm": (f"{LINE}/alarm", Alarm, "send", 1, False),
    "status": (f"{LINE}/status", Status, "send", 1, True),
    "available": (f"{LINE}/available", Literal["online", "offline"], "send", 1, True),
    "command": (f"{LINE}/command", Command, "receive", 1, False),
    "encoder": ("{topic}", EncoderCount | int, "receive", 0, False),
}
PARAMETERS = {"line": "The config's name.", "picker": "The picker's name.", "topic": "As in encoder.url."}
EVENTS = "piece", "alarm", "status"


def as_yaml() -> str:
    channels = {}
    operations = {}
    for name, (address, kind, action, qos, retain) in TOPICS.items():
        message: dict[str, Any] = {"payload": _schema(name, kind)}
        if name == "available":
            message["contentType"] = "text/plain"
        parameters = {key: {"description": text} for key, text in PARAMETERS.items() if f"{{{key}}}" in address}
        channels[name] = {"address": address, "parameters": parameters, "messages": {name: message}}
        bindings = {"mqtt": {"qos": qos, "retain": retain}}
        operations[name] = {"action": action, "channel": {"$ref": f"#/channels/{name}"}, "bindings": bindings}
    info = {"title": "pickline", "version": version("pickline"), "description": "Made by `pickline asyncapi`."}
    head = {"asyncapi": "3.0.0", "info": info, "defaultContentType": "application/json"}
    return yaml.safe_dump(head | {"channels": channels, "operations": operations}, sort_keys=False, width=110)


def _schema(name: str, kind: Any) -> dict[str, Any]:
    whole = TypeAdapter(kind).json_schema()
    schema: dict[str, Any] = _in_draft_7(whole, whole.pop("$defs", {}))
    if name in EVENTS:
        fields = schema["properties"]
        fields |= {"event": {"const": name}, "unix_ms": {"type": "integer"}}
        schema["required"] = list(fields)
    return schema


def _in_draft_7(node: Any, definitions: dict[str, Any]) -> Any:
    """AsyncAPI's schemas follow that draft, and would resolve references from the document's root."""
    if isinstance(node, list):
        return [_in_draft_7(each, definitions) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _in_draft_7(definitions[node["$ref"].rsplit("/", 1)[1]], definitions)
    renamed = {"prefixItems": "items"}
    return {renamed.get(key, key): _in_draft_7(each, definitions) for key, each in node.items() if key != "title"}
