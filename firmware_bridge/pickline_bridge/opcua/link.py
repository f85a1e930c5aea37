"""Picks for a PLC that is an OPC UA client: it calls the methods Next and Report of its picker's object."""

import secrets
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import asyncua
from asyncua import ua

from pickline_bridge.address import Address
from pickline_bridge.asking_end import AskingEnd
from pickline_bridge.event_loop import EventLoopThread
from pickline_bridge.fields import TEXT_FIELDS
from pickline_bridge.messages import RESULTS, Outcome
from pickline_bridge.opcua.server import OpcUaServer, browse_name, node_id
from pickline_bridge.outbox import Outbox, Question

_WHOLE = ("kind", "number", "revision", "due_ms", "expires_ms", "bin", "first_lane", "last_lane")
_FLAGS = ("height_source", "suction", "calibrated")
TYPES = (
    dict.fromkeys(TEXT_FIELDS, ua.VariantType.Double)
    | dict.fromkeys((*_WHOLE, *_FLAGS), ua.VariantType.Int32)
    | {"count": ua.VariantType.UInt32}
)
"""Of the results of Next, in their order."""


def _arguments(types: dict[str, Any]) -> list[Any]:
    return [ua.Argument(Name=name, DataType=ua.NodeId(kind.value), ValueRank=-1) for name, kind in types.items()]


def _whole_numbers(given: tuple[Any, ...], count: int) -> list[int] | None:
    values = [variant.Value for variant in given]
    return values if len(values) == count and all(isinstance(value, int) for value in values) else None


class OpcUaLink(Outbox):
    """The daemon's end of an OPC UA link: an object with two methods, on a server that it may share."""

    def __init__(self, address: Address, line: str, picker: str) -> None:
        super().__init__(address)
        self._server = OpcUaServer.shared(address, line)
        self.close = self._server.close
        self._server.loop.run(self._add_methods(picker))

    async def _add_methods(self, picker: str) -> None:
        path = self._server.line, "Picker", picker
        node = await self._server.root.add_object(node_id(*path), browse_name(picker))
        asking = _arguments(dict.fromkeys(("boot", "question"), ua.VariantType.Int32))
        await node.add_method(node_id(*path, "Next"), browse_name("Next"), self._on_next, asking, _arguments(TYPES))
        reporting = _arguments(dict.fromkeys(("number", "revision", "result"), ua.VariantType.Int32))
        await node.add_method(node_id(*path, "Report"), browse_name("Report"), self._on_report, reporting, [])

    async def _on_next(self, _parent: Any, *given: Any) -> Any:
        numbers = _whole_numbers(given, 2)
        if numbers is None or not 0 <= numbers[1] < len(Question):
            return ua.StatusCode(ua.StatusCodes.BadInvalidArgument)
        boot, question = numbers
        answer = self.ask(boot, Question(question))
        return [
            ua.Variant(float(answer[name]) if kind == ua.VariantType.Double else int(answer[name]), kind)
            for name, kind in TYPES.items()
        ]

    async def _on_report(self, _parent: Any, *given: Any) -> Any:
        numbers = _whole_numbers(given, 3)
        if numbers is None or not 0 <= numbers[2] < len(RESULTS):
            return ua.StatusCode(ua.StatusCodes.BadInvalidArgument)
        number, revision, result = numbers
        self.report(number, RESULTS[result], revision)
        return []


class OpcUaSession:
    """A PLC's connection to the daemon, with no encryption."""

    def __init__(self, address: Address, line: str, picker: str, boot: int) -> None:
        self._path = line, "Picker", picker
        self._boot = boot
        self._loop = EventLoopThread("opcua client")
        try:
            self._run(self._connect(address))
        except OSError:
            self._loop.close()
            raise

    def ask(self, question: Question) -> dict[str, float]:
        return dict(zip(TYPES, self._call("Next", self._boot, int(question)), strict=True))

    def report(self, number: int, outcome: Outcome) -> None:
        self._call("Report", number, outcome.revision or 0, RESULTS.index(outcome.result))

    def close(self) -> None:
        with suppress(OSError):
            self._run(self._client.disconnect())
        self._loop.close()

    async def _connect(self, address: Address) -> None:
        self._client = asyncua.Client(str(address))
        if address.user:
            self._client.set_user(address.user)
            self._client.set_password(address.secret())
        await self._client.connect()

    def _call(self, method: str, *numbers: int) -> Any:
        picker = self._client.get_node(node_id(*self._path))
        arguments = [ua.Variant(number, ua.VariantType.Int32) for number in numbers]
        return self._run(picker.call_method(node_id(*self._path, method), *arguments))

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        try:
            return self._loop.run(coroutine)
        except Exception as error:  # asyncua wraps some failures of the connection in a bare Exception
            raise ConnectionError(str(error)) from error


class OpcUaPickerEnd(AskingEnd):
    """The picker's end of an OPC UA link."""

    def __init__(self, address: Address, line: str, picker: str) -> None:
        self._address = address
        self._line = line
        self._picker = picker
        super().__init__()

    def connect(self) -> OpcUaSession:
        return OpcUaSession(self._address, self._line, self._picker, boot=secrets.randbits(31))
