"""Times the stages of each frame, and the way of each piece from its last look to its command."""

import time
from collections import defaultdict
from collections.abc import Sequence


class Stopwatch:
    def __init__(self) -> None:
        self.stages: dict[str, list[float]] = defaultdict(list)
        self.frame_to_command: list[float] = []
        self._decoded_s = self._lap_s = self._planning_s = 0.0
        self._to_piece_s: dict[str, float] = {}

    def begin(self, decoded_s: float) -> None:
        self._decoded_s = self._lap_s = decoded_s

    def timer(self, stage: str, pieces: Sequence[str] = ()) -> None:
        """The time for which the planner holds a piece, between its look and its order, is left out."""
        now_s = time.monotonic()
        if stage == "offer":
            self._to_piece_s |= dict.fromkeys(pieces, now_s - self._decoded_s)
        elif stage == "plan":
            self._planning_s = self._lap_s
        elif stage == "link" and pieces[0] in self._to_piece_s:
            self.frame_to_command.append(self._to_piece_s.pop(pieces[0]) + now_s - self._planning_s)
        self.stages[stage].append(now_s - self._lap_s)
        self._lap_s = now_s
