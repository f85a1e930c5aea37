"""The events of a piece, from its first report to its end."""

import time

SIZES = dict.fromkeys(("score", "belt_mm", "y_mm", "length_mm", "width_mm", "area_mm2"), 1.0)


def passing(number, material="brick", result="picked", bin=1, unix_ms=None, value=3, reason=None, **fields):
    """A piece that is picked, missed or unconfirmed has had a pick."""
    events = [{"event": "piece", "material": material, **SIZES, **fields}]
    ending = {"event": "passed", "result": result, "reason": reason, "value": 0 if result == "not_wanted" else value}
    if result in ("picked", "missed", "unconfirmed"):
        events.append({"event": "pick", "revision": 0, "picker": "arm1", "bin": bin})
        ending |= {"event": "outcome", "picker": "arm1"}
    stamps = {"id": f"0123456789ab-{number}", "unix_ms": now_ms() if unix_ms is None else unix_ms}
    return [event | stamps for event in (*events, ending)]


def switch(bins, unix_ms=0):
    return {"event": "switch", "armed": True, "recipe": "default", "by": "the start", "bins": bins, "unix_ms": unix_ms}


def now_ms():
    return int(time.time() * 1000)
