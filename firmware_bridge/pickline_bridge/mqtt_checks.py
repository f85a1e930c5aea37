"""The checks on an MQTT picker. A broker delivers to whoever listens, and says nothing of what it drops.

Each check's `problem` is the reason why the picker gets no picks. The main loop reads it, and the connections'
threads call the methods that begin with `hear`.
"""

import math
import time
from collections import deque

from pickline_bridge.clock import unix_ms_at_zero
from pickline_bridge.link import forget_oldest
from pickline_bridge.messages import Outcome, PickerState, unix_ms

CLOCK_TOLERANCE_MS = 50
MOST_DELAY_MS = 150
SILENT_AFTER_S = 3.0
STEP_SETTLING_S = 2.0
MOST_UNECHOED = 4
"""Heartbeats. This many take a second."""
RETRY_S = 30.0
"""Only a pick can show that picks pass again."""
HEARTBEAT_LOST_S = 1.0
DOUBLED_WITHIN_S = 30.0


class RoundTrip:
    """Proof that the broker passes the daemon's messages on: the daemon reads its own topics, and each must echo."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._echoes = 0
        self._unechoed = MOST_UNECHOED
        self._awaited: dict[str, int] = {}
        """For each topic whose echo is due, the count of heartbeats that had come back when it was sent."""
        self._dropped = ""
        self._dropped_s = -math.inf
        self._other_daemon_s = -math.inf
        self._echoed_s = -math.inf
        self.beating_since_s = math.inf
        """Since when the heartbeats have passed the broker without a break."""

    @property
    def problem(self) -> str | None:
        now_s = time.monotonic()
        if self._unechoed >= MOST_UNECHOED:
            return self._denied("heartbeat")
        if now_s - self._dropped_s < RETRY_S:
            return self._denied(self._dropped)
        if now_s - self._other_daemon_s < HEARTBEAT_LOST_S:
            return "Another pickline sends to this picker. Stop it, or give each line a name of its own."
        return None

    def beat_sent(self) -> None:
        self._unechoed += 1

    def sending(self, topic: str) -> None:
        """Call before a pick or a cancel is written, as its echo may come before the call returns."""
        self._awaited.setdefault(topic, self._echoes)

    def expect_nothing(self) -> None:
        """For when what was sent may have been lost with the connection."""
        self._awaited = {}

    def hear_own_beat(self) -> None:
        now_s = time.monotonic()
        if now_s - self._echoed_s > HEARTBEAT_LOST_S:
            self.beating_since_s = now_s
        self._echoed_s = now_s
        self._unechoed = 0
        self._echoes += 1
        for topic, echoes in list(self._awaited.items()):
            if self._echoes - echoes >= MOST_UNECHOED:
                self._dropped = topic
                self._dropped_s = now_s
                self._awaited.pop(topic, None)

    def hear_other_beat(self) -> None:
        self._other_daemon_s = time.monotonic()

    def hear(self, topic: str) -> None:
        self._awaited.pop(topic, None)
        if topic == self._dropped:
            self._dropped_s = -math.inf

    def _denied(self, topic: str) -> str:
        return (
            f"The broker does not pass on {self._root}/{topic}. In the broker's ACL, let this login "
            f"read {self._root}/# and write the pick, cancel and heartbeat there."
        )


class StateCheck:
    """What a picker's state messages say of its readiness and its clock. One that sends none passes."""

    def __init__(self) -> None:
        self._lags_ms: deque[float] = deque(maxlen=3)
        self._heard_s = 0.0
        self._stepped_s = -math.inf
        self._wall_ms = unix_ms_at_zero()
        self._refusal: str | None = None
        self.heard = False
        """Whether the picker publishes a state."""
        self.deaf_s = -math.inf
        """When it last said that it hears no heartbeat, unless it has heard one since."""

    @property
    def problem(self) -> str | None:
        now_s = time.monotonic()
        unchecked_since_step = self._lags_ms and self._heard_s < self._stepped_s
        if now_s - self._stepped_s < STEP_SETTLING_S or unchecked_since_step:
            return "This computer's clock has jumped, and picks are timed by it. Have NTP slew it, not step it."
        if not self._refusal and self._lags_ms and now_s - self._heard_s > SILENT_AFTER_S:
            return "It has stopped publishing its state."
        return self._refusal

    def check_own_clock(self) -> None:
        wall_ms = unix_ms_at_zero()
        if abs(wall_ms - self._wall_ms) > CLOCK_TOLERANCE_MS / 2:
            self._stepped_s = time.monotonic()
        self._wall_ms = wall_ms

    def hear(self, state: PickerState | None, retained: bool) -> None:
        """`state` is None for one that cannot be read."""
        self.heard = True
        deaf = state is not None and state.hears_heartbeat is False and not retained
        self.deaf_s = time.monotonic() if deaf else -math.inf
        if state and state.unix_ms is not None and not retained:
            self._heard_s = time.monotonic()
            lag_ms = unix_ms() - state.unix_ms
            # Either clock may have jumped, and then the earlier lags mean nothing.
            jumped = self._heard_s - self._stepped_s < STEP_SETTLING_S or lag_ms > MOST_DELAY_MS
            self._lags_ms.extend([lag_ms] * (3 if jumped else 1))
        self._refusal = self._refusal_of(state)

    def hear_deletion(self) -> None:
        """The retained state was deleted, so the picker is one that only listens."""
        self.heard = False
        self.deaf_s = -math.inf
        self._refusal = None
        self._lags_ms.clear()

    def _refusal_of(self, state: PickerState | None) -> str | None:
        if state is None:
            return 'Its state cannot be read. It should be like {"ready": true, "unix_ms": ...}.'
        if not state.ready:
            return "It says that it is not ready."
        if not self._lags_ms:
            return "Its clock is unchecked. It should publish its state, with unix_ms, every second."
        # A message can only be delayed, so the smallest recent lag is the nearest to the clocks' difference.
        lag_ms = min(self._lags_ms)
        if abs(lag_ms) > CLOCK_TOLERANCE_MS:
            or_delayed = ", or its messages are held up" if lag_ms > 0 else ""
            return f"Its clock is off by over {CLOCK_TOLERANCE_MS} ms{or_delayed}. Set both clocks by NTP."
        return None


class SingleRobotCheck:
    """The signs that two robots use one picker's name, so that both go for each piece."""

    def __init__(self) -> None:
        self._senders: deque[str] = deque(maxlen=2)
        """The last two that differ."""
        self._alternated_s = -math.inf
        self._touched: dict[str, tuple[float, str]] = {}
        """The time and the result of each pick's first answer."""
        self._doubled_s = -math.inf
        self._repeating_s = -math.inf
        self._contradicted_s = -math.inf
        self._answered_twice = False
        self._armed = False

    @property
    def problem(self) -> str | None:
        if time.monotonic() - self._alternated_s < SILENT_AFTER_S:
            return "Two robots publish their state under this picker's name. Give each its own [[picker]]."
        if self._answered_twice:
            return (
                "Its picks are answered as both picked and missed, so two robots may be using this picker's name. "
                "Give each its own [[picker]], then disarm the line and arm it again."
            )
        return None

    @property
    def warning(self) -> str | None:
        """Answers that agree may come from two robots, or from one that repeats itself, which is allowed."""
        if time.monotonic() - self._repeating_s < DOUBLED_WITHIN_S:
            return (
                "Its picks are answered twice. If two robots use this picker's name, give each its own [[picker]]. "
                "If it is one robot, have it send each outcome once."
            )
        return None

    def follow_arming(self, armed: bool) -> None:
        """With no picks there are no answers, so only a person can say that the second robot is gone."""
        if armed and not self._armed:
            self._answered_twice = False
            self._contradicted_s = -math.inf
        self._armed = armed

    def hear_sender(self, sender: str) -> None:
        """After a restart, the earlier sender never speaks again."""
        if self._senders and sender == self._senders[-1]:
            return
        if sender in self._senders:
            self._alternated_s = time.monotonic()
        self._senders.append(sender)

    def hear_outcome(self, outcome: Outcome) -> None:
        """A robot that reconnects repeats its last outcomes, all at once. A second robot goes on repeating."""
        if not outcome.touched:
            return
        now_s = time.monotonic()
        if outcome.id not in self._touched:
            self._touched[outcome.id] = now_s, outcome.result
            forget_oldest(self._touched)
            return
        first_s, first_result = self._touched[outcome.id]
        if 0 < first_s - self._doubled_s < DOUBLED_WITHIN_S:
            self._repeating_s = now_s
        self._doubled_s = now_s
        # The second robot finds the piece gone. One such answer may be a robot that has dropped its piece.
        if outcome.result != first_result:
            if 0 < first_s - self._contradicted_s < DOUBLED_WITHIN_S:
                self._answered_twice = True
            self._contradicted_s = now_s
