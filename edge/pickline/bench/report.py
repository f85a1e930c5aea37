"""A benchmark's result as tables, and as one HTML file."""

from typing import Any

from pickline.pages import Table, html_chart, html_page, html_table

SERIES = {"ms": "ms a look", "celsius": "°C", "cpu_mhz": "CPU MHz", "watts": "W"}


def tables_of(result: dict[str, Any]) -> dict[str, Table]:
    stages = result["stages"] | {
        name.replace("_", " "): result[name] for name in ("around_the_model", "frame_to_command")
    }
    tables: dict[str, Table] = {
        "Summary": _summary(result),
        "The detector alone": [
            ("runtime", "precision", "ms"),
            *((t["runtime"], t["precision"] or "the file's", t["ms"] or t["error"]) for t in result["trials"]),
        ],
        "Stages": [
            ("stage", "times", "median ms", "p99 ms"),
            *((name, *each.values()) for name, each in stages.items()),
        ],
    }
    if samples := result["sustained"]:
        throttled = [each["throttled"] for each in samples if each["throttled"] is not None]
        tables[f"{len(samples)} s without a pause"] = [
            ("", "first", "last", "highest"),
            *((SERIES[key], values[0], values[-1], max(values)) for key, values in _series(samples).items()),
            ("throttled", f"for {sum(throttled)} s" if throttled else "the device does not tell", "", ""),
        ]
    if peer := result.get("peer"):
        own = result["frame_to_command"]
        theirs = peer["frame_to_tracks"]
        tables["Beside Ultralytics track, on the same window"] = [
            ("", "median ms", "p99 ms", "CPU ms a frame"),
            (
                "pickline, to the command",
                own["median_ms"],
                own["p99_ms"],
                round(result["cpu_s"] / result["frames"] * 1000, 1),
            ),
            (
                f"{peer['network']}, {peer['export']}, to tracks",
                theirs["median_ms"],
                theirs["p99_ms"],
                round(peer["cpu_s"] / theirs["count"] * 1000, 1),
            ),
        ]
    if error := result.get("peer_error"):
        tables["The peer did not run"] = [(error,)]
    return tables


def as_html(result: dict[str, Any], measured_on: str) -> str:
    """`measured_on` names the input, in words that finish "Measured on ..."."""
    sections = {title: html_table(table) for title, table in tables_of(result).items()}
    parts = [
        html_chart(SERIES[key], {"": list(enumerate(values))}, titles=("seconds", SERIES[key]))
        for key, values in _series(result["sustained"]).items()
    ]
    if parts:
        sections["Second by second"] = "".join(parts)
    return html_page("pickline bench", sections, [f"Measured on {measured_on}."])


def _series(samples: list[dict[str, Any]]) -> dict[str, list[float]]:
    return {key: values for key in SERIES if (values := [each[key] for each in samples if each[key] is not None])}


def _summary(result: dict[str, Any]) -> Table:
    machine = result["hardware"]
    best = result["best"]
    decoding = "included" if result["decoding_cpu_s"] is None else f"({result['decoding_cpu_s']} s) left out"
    hardware = (
        machine["processor"],
        f"{machine['cores']} cores",
        " ".join(machine["vector_units"]),
        result["power_mode"],
    )
    limits = [f"{mm_s / 1000:g} m/s by {name}" for name, mm_s in result["fastest_belt_mm_s"].items()]
    return [
        ("hardware", ", ".join(filter(None, hardware))),
        ("best", "[model] " + ", ".join(f'{key} = "{value}"' for key, value in best.items() if value)),
        ("model", result["model"]),
        (
            "clip",
            "{}x{}, {frames} frames, {belt_m} m, {looks} looks, {pieces} pieces".format(*result["picture"], **result),
        ),
        ("CPU", f"{result['cpu_s']} s, {result['cpu_ms_per_m']} ms a metre; decoding {decoding}"),
        ("memory", f"{result['peak_memory_mb']} MB at the peak"),
        ("fastest belt", limits[0] + (f" (else {', '.join(limits[1:])})" if limits[1:] else "")),
    ]
