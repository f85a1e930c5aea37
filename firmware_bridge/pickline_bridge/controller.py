"""What the daemon knows of a picker that keeps its own clock: a serial controller or a PLC."""

import math
import time
from collections import deque
from dataclasses import dataclass

from pickline_bridge.clock import MOST_LAG_S, WRAP, ClockFit, RemoteClock, between, unix_ms_at_zero
from pickline_bridge.link import REMEMBERED, StopInput, forget_oldest
from pickline_bridge.messages import Cancel, Outcome, Pick

VERSION = 1
SILENT_AFTER_S = 0.5
SETTLING_S = 1.0
"""After a restart or a jump, while its clock is measured anew."""
LAGS_KEPT = 3


@dataclass(frozen=True, slots=True)
class State:
    """What a controller says of itself, many times a second."""

    ready: bool
    boot: int
    """Differs after each start of the controller."""
    clock: int
    stopped: bool = False
    lanes: int = 0
    count: int | None = None
    version: int = VERSION
    complete_picks: bool = False
    """It asks for picks with their heights, sizes and pose."""
    running: bool | None = None
    """The drive's run signal, if the controller has an input for it."""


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
    fit: ClockFit


class Controller:
    """The daemon's picture of a controller, from its states. The link's thread calls `hear`, the main loop the rest."""

    def __init__(self, ticks_per_ms: int, lanes: int) -> None:
        """`lanes` is how many the config gives it."""
        self._ticks_per_s = ticks_per_ms * 1000
        self._lanes = lanes
        self._clock = RemoteClock()
        self._heard: _Heard | None = None
        self._restarted_s = -math.inf
        self._jumped_s = -math.inf
        self._stop = StopInput()
        self._lags_s: tuple[float, ...] = (0.0,)
        self._boots: dict[str, int] = {}
        self.outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)

    @property
    def state(self) -> State | None:
        """The latest, or None while the controller is silent."""
        heard = self._heard
        return heard.state if heard and time.monotonic() - heard.at_s <= SILENT_AFTER_S else None

    @property
    def silent(self) -> bool:
        return self.state is None

    @property
    def stopped(self) -> bool:
        if self.silent:
            self._stop.set(False)
        return self._stop.read()

    @property
    def complete_picks(self) -> bool:
        return bool(self._heard and self._heard.state.complete_picks)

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

    def hear(self, state: State, at_s: float, asked_s: float = -math.inf) -> ClockFit:
        """`asked_s` is when the state was asked for, if it was. The fit is at the state's clock."""
        before = self._heard
        ticks = state.clock
        if before and before.state.boot == state.boot:
            ticks = before.ticks + between(before.state.clock, state.clock)
        elif before:
            self._clock = RemoteClock()
            self._restarted_s = at_s
        fit = self._clock.fit(ticks / self._ticks_per_s, at_s, asked_s)
        if before and fit.jumps > before.fit.jumps:
            self._jumped_s = at_s
        # After a silence, earlier states say nothing of the clock.
        recent = before is not None and at_s - before.at_s < SILENT_AFTER_S / 2
        earlier_lags_s = self._lags_s[1 - LAGS_KEPT :] if recent else ()
        self._lags_s = (*earlier_lags_s, at_s - fit.host_s)
        self._heard = _Heard(state, at_s, ticks, fit)
        self._stop.set(state.stopped)
        return fit

    def moment_for(self, message: Pick | Cancel) -> Moment | None:
        """None if the message must not be sent: a controller that restarted cannot know what it did before."""
        heard = self._heard
        if heard is None:
            return None
        boot = heard.state.boot
        if self._boots.setdefault(message.id, boot) != boot:
            return None
        forget_oldest(self._boots)
        now_s = time.monotonic()
        clock = heard.fit.to_remote(now_s) * self._ticks_per_s
        ticks_per_ms = self._ticks_per_s / 1000 / (1 + heard.fit.drift)
        return Moment(boot, clock, unix_ms_at_zero() + now_s * 1000, ticks_per_ms)


class HeartbeatTimer:
    """A timer that says when a heartbeat is due: at even times, and at once when arming changes."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._last_s = -math.inf
        self._armed = False

    def due(self, armed: bool) -> bool:
        now_s = time.monotonic()
        if armed == self._armed and now_s - self._last_s < self._every_s:
            return False
        self._last_s = now_s
        self._armed = armed
        return True
