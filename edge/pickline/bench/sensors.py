"""Temperature, clock, throttling and power, where Linux gives them."""

import time
from collections.abc import Iterator
from pathlib import Path

Sample = dict[str, float | None]


class Sensors:
    """The device's temperature, clock and power, as far as Linux gives them."""

    def __init__(self, root: Path = Path("/sys")) -> None:
        self._root = root
        self._throttles, self._energy = self._throttle_count(), (time.monotonic(), self._energy_uj())

    def sample(self) -> Sample:
        """Throttling, and power on x86, are for the time since the last sample."""
        heats = [*self._numbers("class/thermal/thermal_zone*/temp"), *self._numbers("class/hwmon/*/temp*_input")]
        clocks = list(self._numbers("devices/system/cpu/cpufreq/policy*/scaling_cur_freq"))
        return {
            # A Jetson's idle zones read -256 degrees.
            "celsius": max((round(heat / 1000, 1) for heat in heats if heat > -100_000), default=None),
            "cpu_mhz": round(max(clocks) / 1000) if clocks else None,
            "throttled": self._throttled(),
            "watts": self._watts(),
        }

    def _throttled(self) -> bool | None:
        before = self._throttles
        self._throttles = self._throttle_count()
        brakes = [
            _number(kind.with_name("cur_state"))
            for kind in self._root.glob("class/thermal/cooling_device*/type")
            if any(word in kind.read_text().lower() for word in ("freq", "processor", "throttle"))
        ]
        return any(brakes) or self._throttles != before if brakes or before is not None else None

    def _watts(self) -> float | None:
        rails = {}
        for label in self._root.glob("class/hwmon/*/in*_label"):
            channel = label.name.removeprefix("in").removesuffix("_label")
            volts, amperes = (_number(label.with_name(f"{kind}{channel}_input")) for kind in ("in", "curr"))
            if volts is not None and amperes is not None:
                rails[label.read_text().strip()] = volts * amperes / 1e6
        (then_s, before) = self._energy
        self._energy = (time.monotonic(), self._energy_uj())
        if rails:
            # Where there is a rail for the whole module, the others are parts of it.
            return round(rails.get("VDD_IN", sum(rails.values())), 2)
        used = self._energy[1] - before
        return round(used / 1e6 / (self._energy[0] - then_s), 2) if used > 0 else None

    def _throttle_count(self) -> float | None:
        counts = list(self._numbers("devices/system/cpu/cpu*/thermal_throttle/*_throttle_count"))
        return sum(counts) if counts else None

    def _energy_uj(self) -> float:
        return sum(self._numbers("class/powercap/intel-rapl:?/energy_uj"))

    def _numbers(self, pattern: str) -> Iterator[float]:
        return (number for path in self._root.glob(pattern) if (number := _number(path)) is not None)


def _number(path: Path) -> float | None:
    """None for a sensor that is asleep, absent or for root alone."""
    try:
        with path.open("rb", buffering=0) as file:
            return float(file.read(32) or b"")
    except (OSError, ValueError):
        return None
