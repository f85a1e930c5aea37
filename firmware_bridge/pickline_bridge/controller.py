"""What the daemon knows of a picker that keeps its own clock: a serial controller or a PLC."""

import math
import time
from collections import deque
from dataclasses import dataclass

from pickline_bridge.clock import MOST_LAG_S, WRAP, Fit, RemoteClock, between, unix_ms_at_zero
from pickline_bridge.link import REMEMBERED, drained
from pickline_bridge.messages import Cancel, Outcome, Pick

VERSION = 1
SILENT_AFTER_S = 0.5
SETTLING_S = 1.0
"""After a restart or a jump, while its clock is measured anew."""


@dataclass(frozen=True, slots=True)
class State:
    ready: bool
    boot: int
    """Differs after each start of the controller."""
    clock: int
    stopped: bool = False
    lanes: int = 0
    count: int | None = None
    version: int = VERSION


@dataclass(frozen=True, slots=True)
class Moment:
    """One instant on both clocks, within one boot of the controller."""

    boot: int
    clock: float
    unix_ms: float
    ticks_per_ms: float

    @classmethod
    def here(cls, boot: int, ticks_per_ms: int) -> "Moment":
        """The present, for a picker whose clock is this computer's monotonic one."""
        now_ms = time.monotonic() * 1000
        return cls(boot, now_ms * ticks_per_ms, unix_ms_at_zero() + now_ms, ticks_per_ms)

    def to_clock(self, unix_ms: float) -> int:
        return round(self.clock + (unix_ms - self.unix_ms) * self.ticks_per_ms) % WRAP

    def to_unix(self, clock: int) -> int:
        return round(self.unix_ms + between(round(self.clock), clock) / self.ticks_per_ms)


@dataclass(frozen=True, slots=True)
class _Heard:
    state: State
    at_s: float
    ticks: int
    """Its clock without the wraps."""
    fit: Fit


class Controller:
    """The link's thread calls `hear`, and the main loop the rest."""

    def __init__(self, ticks_per_ms: int, lanes: int) -> None:
        """`lanes` is how many the config gives it."""
        self._ticks_per_s, self._lanes = ticks_per_ms * 1000, lanes
        self._clock = RemoteClock()
        self._heard: _Heard | None = None
        self._restarted_s = self._jumped_s = -math.inf
        self._stops: deque[bool] = deque(maxlen=1)
        self._lags_s = 0.0, 0.0, 0.0
        self._boots: dict[str, int] = {}
        self.outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)

    @property
    def silent(self) -> bool:
        return not self._heard or time.monotonic() - self._heard.at_s > SILENT_AFTER_S

    @property
    def stopped(self) -> bool:
        """A stop that is over before the main loop asks still counts, once."""
        return bool(drained(self._stops) or (self._heard and self._heard.state.stopped and not self.silent))

    @property
    def refusal(self) -> str | None:
        """Why a controller that speaks is given no picks."""
        assert self._heard
        state = self._heard.state
        if state.version != VERSION:
            return f"It speaks protocol {state.version}. Give it version {VERSION}."
        if state.stopped:
            return "Its stop input is active."
        if time.monotonic() - self._restarted_s < SETTLING_S:
            return "It has restarted. Check its power supply."
        if time.monotonic() - self._jumped_s < SETTLING_S:
            return "Its clock has jumped, and is being measured again."
        if min(self._lags_s) > MOST_LAG_S:
            return "Its clock has fallen behind, or its messages are held up."
        if not self._heard.fit.holds:
            return "Its messages come too unevenly to measure its clock by. Check the load on this computer."
        if state.lanes < self._lanes:
            return f"It has {state.lanes} lanes, and the config gives it {self._lanes}."
        return None if state.ready else "It says that it is not ready."

    def hear(self, state: State, at_s: float, asked_s: float = -math.inf) -> Fit:
        """`asked_s` is when the state was asked for, if it was. The fit is at the state's clock."""
        before, ticks = self._heard, state.clock
        if before and before.state.boot == state.boot:
            ticks = before.ticks + between(before.state.clock, state.clock)
        elif before:
            self._clock, self._restarted_s = RemoteClock(), at_s
        fit = self._clock.fit(ticks / self._ticks_per_s, at_s, asked_s)
        if before and fit.jumps > before.fit.jumps:
            self._jumped_s = at_s
        # After a silence, earlier states say nothing of the clock.
        lag_s, recent = at_s - fit.host_s, before and at_s - before.at_s < SILENT_AFTER_S / 2
        self._lags_s = (*self._lags_s[1:], lag_s) if recent else (lag_s, lag_s, lag_s)
        self._heard = _Heard(state, at_s, ticks, fit)
        self._stops.extend([True] * state.stopped)
        return fit

    def moment_for(self, message: Pick | Cancel) -> Moment | None:
        """None if the message must not be sent: a controller that restarted cannot know what it did before."""
        if (heard := self._heard) is None:
            return None
        boot = heard.state.boot
        if self._boots.setdefault(message.id, boot) != boot:
            return None
        if len(self._boots) > REMEMBERED:
            self._boots = dict(list(self._boots.items())[REMEMBERED // 2 :])
        now_s = time.monotonic()
        clock = heard.fit.to_remote(now_s) * self._ticks_per_s
        return Moment(boot, clock, unix_ms_at_zero() + now_s * 1000, self._ticks_per_s / 1000 / (1 + heard.fit.drift))


class Pace:
    """Says when a heartbeat is due: at even times, and at once when arming changes."""

    def __init__(self, every_s: float) -> None:
        self._every_s, self._latest = every_s, (-math.inf, False)

    def due(self, armed: bool) -> bool:
        now_s = time.monotonic()
        if armed == self._latest[1] and now_s - self._latest[0] < self._every_s:
            return False
        self._latest = now_s, armed
        return True
