"""Notices a picker that is linked and ready, and yet does not do its work."""

from collections import deque
from collections.abc import Mapping

from pickline.planning.orders import FinalState
from pickline.planning.planner import MOMENT_MISSED
from pickline.tracking.piece import Piece

REMEMBERED_PICKS = 4096
LATEST = 20
"""So many of the latest answers or pieces are weighed."""
TOO_MANY = 3
"""Of those."""
UNCONFIRMED_IN_A_ROW = 5
ROUGH_ERROR_MM = 25.0
"""A height from a box's parallax must pass the clearance by this much."""
TALL_ALARM_S = 10.0
"""For how long the alarm for a piece that is too tall stays on."""


class AnswerMonitor:
    """One picker's latest answers."""

    def __init__(self, reports_outcomes: bool) -> None:
        self._reports_outcomes = reports_outcomes
        self._sent: dict[str, None] = {}
        self._unknown: deque[bool] = deque(maxlen=LATEST)
        self._unconfirmed = 0

    @property
    def problem(self) -> str | None:
        if sum(self._unknown) >= TOO_MANY:
            return (
                "The picker answers with ids that it was not sent. Its outcomes must repeat each pick's id as it is. "
                "Check also that no other picker has its name."
            )
        if self._reports_outcomes and self._unconfirmed >= UNCONFIRMED_IN_A_ROW:
            return (
                "The picker reports no outcomes, so its picks are unconfirmed. Check that it gets them. "
                "If it never reports any, set its reports_outcomes to false."
            )
        return None

    def note_sent(self, piece_id: str) -> None:
        self._sent[piece_id] = None
        if len(self._sent) > REMEMBERED_PICKS:
            del self._sent[next(iter(self._sent))]

    def note_answer(self, piece_id: str) -> None:
        # Before the first pick, answers are for what an earlier start of the daemon sent.
        if self._sent:
            self._unknown.append(piece_id not in self._sent)

    def note_end(self, final: FinalState) -> None:
        self._unconfirmed = self._unconfirmed + 1 if final.state == "unconfirmed" else 0


class LatenessMonitor:
    """How many of the latest wanted pieces were lost only because their picks were not in time."""

    def __init__(self) -> None:
        self._late: deque[bool] = deque(maxlen=LATEST)

    @property
    def problem(self) -> str | None:
        if sum(self._late) < TOO_MANY:
            return None
        return (
            "Pieces go by because their picks come too late. Run `pickline doctor`, "
            "and check the device's load, each picker's lead_ms and its distance from the camera."
        )

    def note_end(self, final: FinalState) -> None:
        if final.state != "not_wanted":
            self._late.append(final.reason in (MOMENT_MISSED, "late"))


class ClearanceMonitor:
    """The latest piece that is too tall to pass under a picker."""

    def __init__(self, clearances_mm: Mapping[str, float]) -> None:
        self._lowest = min(clearances_mm.items(), key=lambda picker: picker[1], default=None)
        self._problem: str | None = None
        self._seen_s = 0.0

    def problem(self, now_s: float) -> str | None:
        return self._problem if now_s - self._seen_s < TALL_ALARM_S else None

    def note_piece(self, piece: Piece, now_s: float) -> None:
        if not self._lowest:
            return
        name, clearance_mm = self._lowest
        rough_mm = piece.rough_height_mm or 0
        height_mm = rough_mm if rough_mm > clearance_mm + ROUGH_ERROR_MM else piece.height_mm or 0
        if height_mm > clearance_mm:
            self._seen_s = now_s
            self._problem = (
                f"A piece about {height_mm:.0f} mm tall is on the belt, and {name} clears only {clearance_mm:g} mm. "
                "Stop the belt, and take the piece off."
            )
