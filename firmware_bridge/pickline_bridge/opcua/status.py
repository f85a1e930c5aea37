"""The line's status, counts and alarms as OPC UA variables and events. Clients can only read them."""

import asyncio
import math
import time
from collections.abc import Mapping
from typing import Any

from asyncua import ua

from pickline_bridge.address import Address
from pickline_bridge.opcua.server import OpcUaServer, browse_name, node_id

STALE_AFTER_S = 3.0
MOST_VARIABLES = 1000
ALARM_SEVERITY = 700
ALARM_OVER_SEVERITY = 100

_STATUS = {
    "Armed": ("armed", ua.VariantType.Boolean),
    "HeldBy": ("held_by", ua.VariantType.String),
    "Recipe": ("recipe", ua.VariantType.String),
    "RunId": ("run_id", ua.VariantType.String),
    "Model": ("model", ua.VariantType.String),
    "SpeedMmS": ("speed_mm_s", ua.VariantType.Double),
    "TravelMm": ("travel_mm", ua.VariantType.Double),
    "Coverage": ("coverage", ua.VariantType.Double),
}
_EMPTY = {ua.VariantType.Boolean: False, ua.VariantType.String: "", ua.VariantType.Double: 0.0}
_STATES = {
    "Picked": "picked",
    "Missed": "missed",
    "Unconfirmed": "unconfirmed",
    "NotWanted": "not_wanted",
    "Skipped": "skipped",
}


class OpcUaStatus:
    """A listener to the daemon's events, which shows them on an OPC UA server."""

    def __init__(self, address: Address, line: str) -> None:
        self._server = OpcUaServer.shared(address, line)
        self.close = self._server.close
        self._nodes: dict[tuple[str, ...], Any] = {}
        self._shown: dict[tuple[str, ...], Any] = {}
        self._updated_s = -math.inf
        self._server.loop.run(self._prepare())

    def __call__(self, event: Mapping[str, Any]) -> None:
        if event["event"] == "status":
            self._server.loop.run(self._show(event))
        elif event["event"] == "alarm":
            self._server.loop.run(self._announce(event))

    async def _prepare(self) -> None:
        server = self._server
        for folder in ("Status", "Counts", "Materials", "SkipReasons", "Alarms"):
            self._nodes[(folder,)] = await server.root.add_folder(node_id(server.line, folder), browse_name(folder))
        self._events = await server.asyncua.get_event_generator()
        await self._show({})
        self._watch = asyncio.create_task(self._watch_age())

    async def _show(self, status: Mapping[str, Any]) -> None:
        """An empty status makes the variables, so that a client finds them from the start."""
        for name, (key, kind) in _STATUS.items():
            await self._set(("Status", name), status.get(key) or _EMPTY[kind], kind)
        counts = {name: status.get("states", {}).get(state, 0) for name, state in _STATES.items()}
        counts |= {"Pieces": status.get("pieces", 0), "UnderWay": status.get("under_way", 0)}
        materials = dict.fromkeys(status.get("known_materials", ()), 0) | status.get("materials", {})
        for folder, numbers in {"Counts": counts, "Materials": materials, "SkipReasons": status.get("skipped")}.items():
            for name, number in (numbers or {}).items():
                await self._set((folder, name), number % 2**32, ua.VariantType.UInt32)
        alarms = [f"{source}: {message}" for source, message in status.get("alarms", {}).items()]
        await self._set(("Alarms", "Active"), bool(alarms), ua.VariantType.Boolean)
        await self._set(("Alarms", "Count"), len(alarms), ua.VariantType.UInt32)
        await self._set(("Alarms", "Text"), "\n".join(alarms), ua.VariantType.String)
        await self._set(("Status", "Live"), bool(status), ua.VariantType.Boolean)
        self._updated_s = time.monotonic()

    async def _announce(self, alarm: Mapping[str, Any]) -> None:
        self._events.event.Severity = ALARM_SEVERITY if alarm["active"] else ALARM_OVER_SEVERITY
        self._events.event.SourceName = alarm["source"]
        await self._events.trigger(message=alarm["message"] if alarm["active"] else f"Over: {alarm['message']}")

    async def _watch_age(self) -> None:
        """The server has a thread of its own, and goes on answering when the line hangs."""
        while True:
            await asyncio.sleep(STALE_AFTER_S / 6)
            if time.monotonic() - self._updated_s > STALE_AFTER_S:
                await self._set(("Status", "Live"), False, ua.VariantType.Boolean)

    async def _set(self, path: tuple[str, str], value: Any, kind: Any) -> None:
        variant = ua.Variant(value, kind)
        if path in self._nodes and value != self._shown[path]:
            await self._nodes[path].write_value(variant)
        elif path not in self._nodes and len(self._nodes) < MOST_VARIABLES:
            folder = self._nodes[path[:1]]
            self._nodes[path] = await folder.add_variable(
                node_id(self._server.line, *path), browse_name(path[1]), variant
            )
        if path in self._nodes:
            self._shown[path] = value
