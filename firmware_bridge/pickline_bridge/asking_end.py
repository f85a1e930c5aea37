"""The picker's end of a link on which it asks for its commands."""

import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, Protocol

from pickline_bridge.fields import pick_fields
from pickline_bridge.inbox import Inbox
from pickline_bridge.link import REMEMBERED, forget_oldest
from pickline_bridge.messages import Cancel, Outcome, Pick, unix_ms
from pickline_bridge.outbox import AnswerKind, Question

ASK_EVERY_S = 0.01
RECONNECT_S = 0.1
SLOWEST_ANSWER_MS = 40
"""A pick's time is uncertain by half of what the answer took."""
USUAL_GRACE_MS = 50


class Session(Protocol):
    """One connection to the daemon. Each call raises OSError when it is lost."""

    def ask(self, question: Question) -> Mapping[str, float]: ...

    def report(self, number: int, outcome: Outcome) -> None: ...

    def close(self) -> None: ...


class AskingEnd:
    """A picker's end that asks a hundred times a second, and connects again by itself.

    A number means something only within one connection, so an id is `<connection>-<number>`.
    """

    def __init__(self) -> None:
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._inbox = Inbox(self.report)
        self.receive = self._inbox.receive
        self._sessions = 0
        self._unanswered: dict[str, int] = {}
        """The revision of each pick of this connection that has no outcome yet."""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="asking", daemon=True)
        self._thread.start()

    def connect(self) -> Session:
        raise NotImplementedError

    def report(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        while not self._closing.wait(RECONNECT_S):
            with suppress(OSError), closing(self.connect()) as session:
                while not self._closing.is_set():
                    self._exchange(session)
            self._end_session()

    def _end_session(self) -> None:
        """No cancel can come any more for the picks of a lost connection, so they are dropped."""
        for piece_id, revision in self._unanswered.items():
            self._inbox.put(Cancel(id=piece_id, run_id="", revision=revision + 1, reason="the connection is lost"))
        self._unanswered.clear()
        self._sessions += 1

    def _exchange(self, session: Session) -> None:
        while self._outcomes:
            outcome = self._outcomes[0]
            session.report(int(outcome.id.rpartition("-")[2]), outcome)
            if outcome.touched or self._unanswered.get(outcome.id) == outcome.revision:
                self._unanswered.pop(outcome.id, None)
            self._outcomes.popleft()
        asked_ms = unix_ms()
        answer = session.ask(Question.NEXT)
        took_ms = unix_ms() - asked_ms
        piece_id = f"{self._sessions}-{round(answer['number'])}"
        head: dict[str, Any] = {"id": piece_id, "run_id": "", "revision": round(answer["revision"])}
        if answer["kind"] == AnswerKind.PICK and took_ms <= SLOWEST_ANSWER_MS:
            self._unanswered[piece_id] = head["revision"]
            forget_oldest(self._unanswered)
            self._inbox.put(_pick_in(answer, head, asked_ms + took_ms / 2))
        elif answer["kind"] in (AnswerKind.PICK, AnswerKind.CANCEL):
            # A pick whose time cannot be trusted also ends any earlier revision.
            self._inbox.put(Cancel(reason="", **head))
        else:
            self._closing.wait(ASK_EVERY_S)


def _pick_in(answer: Mapping[str, float], head: dict[str, Any], answered_ms: float) -> Pick:
    """A picker that is not calibrated is given x, y and the rest in the belt's own frame."""
    due_ms = answered_ms + answer["due_ms"]
    expires_ms = answered_ms + answer.get("expires_ms", answer["due_ms"] + USUAL_GRACE_MS)
    on_the_belt = {"x_mm": "x", "y_mm": "y", "speed_mm_s": "vx", "angle_deg": "angle", "opening_mm": "opening_mm"}
    fields = {name: answer.get(other, 0) for name, other in on_the_belt.items()}
    times = {"due_unix_ms": round(due_ms), "expires_unix_ms": round(expires_ms)}
    return Pick.model_validate({"material": "", "belt_mm": 0, "bin": 0} | head | fields | times | pick_fields(answer))
