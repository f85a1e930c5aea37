"""The rules of the links on which the picker asks and the daemon answers: tcp:// and opc.tcp://.

An answer gives its times from the moment of the question, so the picker needs no calendar. No command can go stale
in a buffer, since none is sent unasked.
"""

import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from enum import IntEnum

from pickline_bridge.address import Address
from pickline_bridge.fields import TEXT_FIELDS, numbers_of
from pickline_bridge.link import REMEMBERED, StopInput, drained, forget_oldest
from pickline_bridge.messages import Cancel, Outcome, Pick, Result, unix_ms

USUAL_TIMEOUT_S = 5.0
HEARTBEAT_LOST_S = 0.5
MOST_WAITING = 256
LAST_NUMBER = 9999
"""Pieces go by short numbers, for the sake of robots whose strings hold 80 characters."""


class Question(IntEnum):
    """What a picker says when it asks."""

    NEXT = 0
    """Ready for any command."""
    CHECK = 1
    """Ready, but busy with a pick: only corrections and cancels are wanted."""
    WAIT = 2
    """Not ready."""
    STOP = 3
    """The stop input is active."""


class AnswerKind(IntEnum):
    """The first number of an answer."""

    NOTHING = 0
    PICK = 1
    CANCEL = 2
    DISARMED = 3


def empty_answer(kind: AnswerKind = AnswerKind.NOTHING) -> dict[str, float]:
    return dict.fromkeys(TEXT_FIELDS, 0.0) | {"kind": kind}


@dataclass(slots=True)
class _Delivery:
    number: int
    given_to: Hashable | None = None
    """The client that may act on the piece."""
    given_revision: int = -1
    touched: bool = False


class Outbox:
    """A `Link` that holds the commands until the picker asks for them. Each is given out once.

    A client is one connection, or one start of the picker's program. The latest to appear is the picker.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._timeout_s = float(address.options.get("timeout_s", USUAL_TIMEOUT_S))
        self._lock = threading.Lock()
        self._waiting: dict[str, Pick | Cancel] = {}
        self._deliveries: dict[str, _Delivery] = {}
        self._ids: dict[int, str] = {}
        # So that an outcome which is left from an earlier daemon is unlikely to fit a piece of this one.
        self._number = secrets.randbelow(LAST_NUMBER)
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._stop = StopInput()
        self._armed_s = -math.inf
        self._client: Hashable | None = None
        self._earlier_clients: dict[Hashable, None] = {}
        self._question = Question.WAIT
        self._asked_s = -math.inf
        self._rival_s = -math.inf

    @property
    def problem(self) -> str | None:
        now_s = time.monotonic()
        if self._client is None:
            return f"Nothing asks {self._address} for picks. Start the picker's program, and check its address."
        if now_s - self._asked_s > self._timeout_s:
            return f"It has not asked for a pick for {self._timeout_s:g} s. Check that its program is running."
        if now_s - self._rival_s < self._timeout_s:
            return "Two robots ask for this picker's picks. Give each its own [[picker]]."
        if self._question == Question.STOP:
            return "Its stop input is active."
        return "It says that it is not ready." if self._question == Question.WAIT else None

    @property
    def stopped(self) -> bool:
        if time.monotonic() - self._asked_s > self._timeout_s:
            self._stop.set(False)
        return self._stop.read()

    @property
    def has_been_asked(self) -> bool:
        return self._asked_s > -math.inf

    def beat(self, armed: bool) -> None:
        self._armed_s = time.monotonic() if armed else -math.inf

    def send(self, message: Pick | Cancel) -> bool:
        with self._lock:
            delivery = self._delivery_of(message.id)
            if isinstance(message, Cancel) and delivery.given_to is None:
                self._waiting.pop(message.id, None)
                self._outcomes.append(Outcome(id=message.id, result="cancelled", revision=message.revision))
                return True
            if isinstance(message, Pick) and (self.problem or unix_ms() > message.expires_unix_ms):
                return False
            if not self._may_hear_of(delivery) or len(self._waiting) >= MOST_WAITING:
                return False
            self._waiting[message.id] = message
            return True

    def outcomes(self) -> list[Outcome]:
        with self._lock:
            self._drop_void()
        return drained(self._outcomes)

    def ask(self, client: Hashable, question: Question) -> dict[str, float]:
        """The answer, with every one of `TEXT_FIELDS`."""
        with self._lock:
            self._stop.set(question == Question.STOP)
            if not self._is_the_picker(client):
                return empty_answer(AnswerKind.DISARMED)
            self._question = question
            self._asked_s = time.monotonic()
            self._drop_void()
            armed = self._asked_s - self._armed_s < HEARTBEAT_LOST_S
            message = self._next_command(question, armed)
            if message is None:
                return empty_answer(AnswerKind.NOTHING if armed else AnswerKind.DISARMED)
            del self._waiting[message.id]
            delivery = self._deliveries[message.id]
            delivery.given_to = client
            delivery.given_revision = message.revision
            return _answer_with(message, delivery.number)

    def report(self, number: int, result: Result, revision: int | None) -> None:
        with self._lock:
            outcome = Outcome(id=self._ids.get(number, f"number {number}"), result=result, revision=revision)
            delivery = self._deliveries.get(outcome.id)
            if delivery and outcome.touched:
                delivery.touched = True
            elif delivery and not delivery.touched and revision == delivery.given_revision:
                delivery.given_to = None
            self._outcomes.append(outcome)

    def hang_up(self, client: Hashable) -> None:
        with self._lock:
            self._earlier_clients.pop(client, None)
            if client == self._client:
                self._client = None

    def _is_the_picker(self, client: Hashable) -> bool:
        """A picker that restarts never speaks under its earlier name again. A second robot does."""
        if client == self._client:
            return True
        now_s = time.monotonic()
        picker_is_there = self._client is not None and now_s - self._asked_s <= self._timeout_s
        if picker_is_there and client in self._earlier_clients:
            self._rival_s = now_s
            return False
        if self._client is not None:
            self._earlier_clients[self._client] = None
            forget_oldest(self._earlier_clients)
        self._client = client
        return True

    def _delivery_of(self, piece_id: str) -> _Delivery:
        if piece_id not in self._deliveries:
            self._number = self._number % LAST_NUMBER + 1
            self._deliveries[piece_id] = _Delivery(self._number)
            self._ids[self._number] = piece_id
            forget_oldest(self._deliveries)
        return self._deliveries[piece_id]

    def _may_hear_of(self, delivery: _Delivery | None) -> bool:
        """A picker that has restarted cannot know what it did before."""
        return delivery is not None and not delivery.touched and delivery.given_to in (None, self._client)

    def _drop_void(self) -> None:
        for message in list(self._waiting.values()):
            delivery = self._deliveries.get(message.id)
            expired = isinstance(message, Pick) and unix_ms() > message.expires_unix_ms
            if expired or not self._may_hear_of(delivery):
                del self._waiting[message.id]
            # An earlier revision that was given out may have been carried out, and has an outcome of its own.
            if expired and delivery and delivery.given_to is None:
                self._outcomes.append(Outcome(id=message.id, result="late", revision=message.revision))

    def _next_command(self, question: Question, armed: bool) -> Pick | Cancel | None:
        """Cancels come first, then corrections, then new picks."""
        for message in self._waiting.values():
            if isinstance(message, Cancel):
                return message
        if not armed or question not in (Question.NEXT, Question.CHECK):
            return None
        for message in self._waiting.values():
            if self._deliveries[message.id].given_to is not None:
                return message
        return next(iter(self._waiting.values()), None) if question == Question.NEXT else None


def _answer_with(message: Pick | Cancel, number: int) -> dict[str, float]:
    answer = empty_answer(AnswerKind.CANCEL) | {"number": number, "revision": message.revision}
    if isinstance(message, Pick):
        now_ms = unix_ms()
        answer |= numbers_of(message)
        answer["kind"] = AnswerKind.PICK
        answer["due_ms"] = round(message.due_unix_ms - now_ms)
        answer["expires_ms"] = round(message.expires_unix_ms - now_ms)
        answer["due_unix_ms"] = message.due_unix_ms
    return answer
