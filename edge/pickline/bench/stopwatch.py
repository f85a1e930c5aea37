"""Times the stages of each frame, and the way of each piece from its last look to its command."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence


class Stopwatch:
    """A `StageTimer`. A stage lasts from the end of the one before it on the same thread."""

    def __init__(self) -> None:
        self.stages: dict[str, list[float]] = defaultdict(list)
        self.frame_to_command: list[float] = []
        self._stage_began_s: dict[int, float] = {}
        self._decoded_s = 0.0
        self._look_decoded_s = 0.0
        self._planning_s = 0.0
        self._to_piece_s: dict[str, float] = {}

    def begin(self, decoded_s: float) -> None:
        """Call before each step of the daemon, with the time at which its frame was decoded."""
        self._decoded_s = decoded_s
        self._stage_began_s[threading.get_ident()] = decoded_s

    def timer(self, stage: str, pieces: Sequence[str] = ()) -> None:
        """The time for which the planner holds a piece, between its look and its order, is left out."""
        now_s = time.monotonic()
        began_s = self._stage_began_s.get(threading.get_ident(), now_s)
        self._stage_began_s[threading.get_ident()] = now_s
        if stage == "look":
            self._look_decoded_s = self._decoded_s
        elif stage == "offer":
            self._to_piece_s |= dict.fromkeys(pieces, now_s - self._look_decoded_s)
        elif stage == "plan":
            self._planning_s = began_s
        elif stage == "link" and pieces[0] in self._to_piece_s:
            self.frame_to_command.append(self._to_piece_s.pop(pieces[0]) + now_s - self._planning_s)
        if stage != "wake":
            self.stages[stage].append(now_s - began_s)
