"""Lines of plain text on a socket. pickline listens, and answers each line of the robot's with one of its own."""

import contextlib
import hmac
import math
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from pickline_bridge.address import Address
from pickline_bridge.asking_end import AskingEnd
from pickline_bridge.errors import LinkError
from pickline_bridge.messages import RESULTS, Outcome
from pickline_bridge.outbox import Outbox, Question, empty_answer

_HEAD = ("kind", "number", "revision", "due_ms")
ARM_FIELDS = (*_HEAD, "bin", "x", "y", "z", "approach_z", "angle", "opening_mm", "vx", "vy")
"""These fit in 80 characters, which is all that a string of ABB's RAPID holds."""
ROW_FIELDS = (*_HEAD, "first_lane", "last_lane", "pulse_ms", "valve_ms")
SHORTEST_TOKEN = 16
LONGEST_LINE = 256
MOST_CONNECTIONS = 16
HELLO_WITHIN_S = 5.0
IDLE_S = 120.0
SHORTEST_TURN_S = 0.001
"""Between two answers, so that a robot which asks without a pause cannot take a core."""
REFUSAL_SHOWN_S = 10.0

_OUTCOME = re.compile(rf"({'|'.join(RESULTS)})[ ,]+(\d{{1,9}})(?:\.0*)?(?:[ ,]+(\d{{1,9}})(?:\.0*)?)?", re.ASCII)


class _RefusalError(Exception):
    """Why a connection is closed. The robot and the operator are both told."""


def fields_of(address: Address, lanes: int) -> Sequence[str]:
    if "fields" in address.options:
        return address.options["fields"].split(",")
    return ROW_FIELDS if lanes else ARM_FIELDS


def as_line(answer: Mapping[str, float], fields: Sequence[str]) -> bytes:
    return f"({','.join(_as_text(answer[name]) for name in fields)})\n".encode()


def _as_text(number: float) -> str:
    """Five digits or more, and never an exponent, which not every robot reads."""
    decimals = max(5 - len(str(int(abs(number)))), 0)
    text = f"{round(number, decimals) + 0.0:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _lines_from(connection: socket.socket) -> Iterator[str]:
    """Robots end their lines with CR, LF or both."""
    rest = b""
    while data := connection.recv(4096):
        *lines, rest = re.split(rb"[\r\n]", rest + data)
        if max(map(len, [*lines, rest])) > LONGEST_LINE:
            raise _RefusalError(f"a line is longer than {LONGEST_LINE} characters")
        for line in lines:
            if text := line.decode("ascii", "replace").strip(" \t\0"):
                yield text


def _token_of(address: Address) -> str | None:
    token = address.secret("token_file")
    if token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},64}}", token.strip()):
        raise LinkError(
            f"{address.options['token_file']} must hold one line of {SHORTEST_TOKEN} to 64 plain characters.\n"
            "Make one with `openssl rand -hex 16`."
        )
    return token and token.strip()


def _await_token(connection: socket.socket, lines: Iterator[str], token: str) -> None:
    """The time is kept by a timer, since a socket's own time-out begins anew with each byte."""
    timer = threading.Timer(HELLO_WITHIN_S, _hang_up, (connection,))
    timer.start()
    try:
        word, _, given = next(lines, "").partition(" ")
    finally:
        timer.cancel()
    if word.lower() != "hello" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        raise _RefusalError("the first line must be hello and the token in token_file")


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class TcpLink(Outbox):
    """The daemon's end of a text link: a server with a thread for each connection."""

    def __init__(self, address: Address, lanes: int = 0) -> None:
        super().__init__(address)
        self._fields = fields_of(address, lanes)
        self._token = _token_of(address)
        self._connections: set[socket.socket] = set()
        self._refusal = ""
        self._refused_s = -math.inf
        family = socket.AF_INET6 if ":" in address.place else socket.AF_INET
        try:
            self._listener = socket.create_server((address.place, address.port), family=family)
        except (OSError, UnicodeError) as error:
            raise LinkError(
                f"Cannot listen on {address}: {error}.\n"
                "Give an address of this computer, and a port that is free. The robot connects to pickline."
            ) from error
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._accept, name="tcp", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        problem = super().problem
        if problem and time.monotonic() - self._refused_s < REFUSAL_SHOWN_S:
            return f"Its connection was closed, because {self._refusal}. Correct the robot's program."
        return problem

    def close(self) -> None:
        self._closing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        for connection in list(self._connections):
            _hang_up(connection)

    def _accept(self) -> None:
        while not self._closing.wait(SHORTEST_TURN_S):
            with contextlib.suppress(OSError):
                connection, _ = self._listener.accept()
                if len(self._connections) >= MOST_CONNECTIONS:
                    connection.close()
                    continue
                self._connections.add(connection)
                threading.Thread(target=self._serve, args=(connection,), name="tcp", daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        client = object()
        with connection, contextlib.suppress(OSError):
            try:
                self._converse(connection, client)
            except _RefusalError as error:
                self._refusal = str(error)
                self._refused_s = time.monotonic()
                connection.sendall(f"error: {error}\n".encode())
            finally:
                self.hang_up(client)
                self._connections.discard(connection)

    def _converse(self, connection: socket.socket, client: object) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(IDLE_S)
        lines = _lines_from(connection)
        if self._token is not None:
            _await_token(connection, lines, self._token)
            connection.sendall(as_line(empty_answer(), self._fields))
        for line in lines:
            connection.sendall(as_line(self._answer(line, client), self._fields))
            time.sleep(SHORTEST_TURN_S)

    def _answer(self, line: str, client: object) -> dict[str, float]:
        if line.partition(" ")[0].lower() == "hello":
            return empty_answer()
        if line.upper() in Question.__members__:
            return self.ask(client, Question[line.upper()])
        outcome = _OUTCOME.fullmatch(line.lower())
        if outcome is None:
            # The line is not quoted, as it may hold the token.
            raise _RefusalError("a line is not next, check, wait, stop, or an outcome such as: picked 12 0")
        result = next(each for each in RESULTS if each == outcome[1])
        self.report(int(outcome[2]), result, int(outcome[3]) if outcome[3] else None)
        return empty_answer()


class TcpSession:
    """A robot's connection to the daemon."""

    def __init__(self, address: Address, lanes: int = 0) -> None:
        self._fields = fields_of(address, lanes)
        self._connection = socket.create_connection((address.place, address.port), HELLO_WITHIN_S)
        self._lines = _lines_from(self._connection)
        self.close = self._connection.close
        try:
            self._say(f"hello {_token_of(address) or ''}")
        except OSError:
            self.close()
            raise

    def ask(self, question: Question) -> dict[str, float]:
        return self._say(question.name.lower())

    def report(self, number: int, outcome: Outcome) -> None:
        self._say(f"{outcome.result} {number} {'' if outcome.revision is None else outcome.revision}")

    def _say(self, line: str) -> dict[str, float]:
        self._connection.sendall(f"{line}\n".encode())
        answer = next(self._lines, "the daemon hung up")
        if not answer.startswith("("):
            raise ConnectionError(answer)
        return dict(zip(self._fields, map(float, answer.strip("()").split(",")), strict=True))


class TcpPickerEnd(AskingEnd):
    """The picker's end of a text link."""

    def __init__(self, address: Address, lanes: int = 0) -> None:
        self._address = address
        self._lanes = lanes
        super().__init__()

    def connect(self) -> TcpSession:
        return TcpSession(self._address, self._lanes)
