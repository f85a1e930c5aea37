"""The status as Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from pickline.events.bus import Event

GAUGES = {
    "armed": ("armed", 1, "1 while picks are sent."),
    "belt_speed_meters_per_second": ("speed_mm_s", 1000, "The belt's speed."),
    "belt_coverage_ratio": ("coverage", 1, "The share of the belt that pieces cover."),
    "pieces_under_way": ("under_way", 1, "Pieces that wait for a picker or an outcome."),
}
COUNTERS = {
    "pieces": ("materials", "material", "Pieces found."),
    "pieces_ended": ("states", "state", "Pieces by how they ended."),
    "pieces_skipped": ("skipped", "reason", "Skipped pieces."),
    "picks_returned": ("returned", "result", "Picks that left their piece untouched."),
}


class Metrics:
    """A Prometheus collector for one status of a line."""

    def __init__(self, line: str, status: Event, age_s: float) -> None:
        self._line = line
        self._status = status
        self._age_s = age_s

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        status = self._status
        for name, (key, unit, meaning) in GAUGES.items():
            yield self._family(GaugeMetricFamily, name, meaning, None, {"": status[key] / unit})
        yield self._family(
            GaugeMetricFamily, "status_age_seconds", "Over 2 if the line has stalled.", None, {"": self._age_s}
        )
        yield self._family(
            GaugeMetricFamily, "alarm", "1 for each active alarm.", "source", dict.fromkeys(status["alarms"], 1)
        )
        for name in ("frames", "looks"):
            yield self._family(CounterMetricFamily, name, f"The {name} since the start.", None, {"": status[name]})
        for name, (key, label, meaning) in COUNTERS.items():
            yield self._family(CounterMetricFamily, name, meaning, label, status[key])

    def _family(
        self,
        kind: type[GaugeMetricFamily | CounterMetricFamily],
        name: str,
        meaning: str,
        label: str | None,
        values: dict[str, float],
    ) -> Metric:
        family = kind(f"pickline_{name}", meaning, labels=["line", label] if label else ["line"])
        for key, value in values.items():
            family.add_metric([self._line, key], value)
        return family
