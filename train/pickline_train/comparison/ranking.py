"""A comparison's rows as a table, as plots, and as a choice for each priority."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pickline.arrays import Size
from pickline_train.reports.plots import plain

Row = dict[str, Any]

MEASURES = "mAP50", "mAP50-95", "mask mAP50", "mask mAP50-95", "mIoU", "accuracy"
CONTENDING = 0.1
"""A model further than this below the most accurate is never recommended. One that finds nothing is very steady."""


def measure_of(row: Row) -> str | None:
    return next((name for name in reversed(MEASURES) if name in row["accuracy"]), None)


def ms_at(row: Row, size: Size) -> float:
    """A model that takes only one size was timed at that, and is scaled by the pixels, unless it names close-ups."""
    timed = size if row.get("names_close_ups") else row.get("size", size)
    return max(float(row["ms"]), 0.001) * math.prod(size) / int(math.prod(timed))


def recommended(rows: list[Row], size: Size) -> dict[str, str]:
    """Balanced is the best sum of the axes, each scaled from the worst contender to the best, with time as its log."""
    scored = [row for row in rows if row["accuracy"]]
    if len(scored) < 2 or len({measure_of(row) for row in scored}) > 1:
        return {}
    means = {row["model"]: row["accuracy"][measure_of(row)]["mean"] for row in scored}
    best_first = sorted(scored, key=lambda row: -means[row["model"]])
    contenders = [row for row in best_first if means[row["model"]] >= max(means.values()) - CONTENDING]
    axes = {
        "accuracy": np.array([means[row["model"]] for row in contenders]),
        "speed": np.array([-math.log(ms_at(row, size)) for row in contenders]),
    }
    if "spread" in contenders[0]:
        axes["robustness"] = np.array([-row["spread"] for row in contenders])
    balance = np.sum([(values - values.min()) / (np.ptp(values) or 1) for values in axes.values()], axis=0)
    return {name: contenders[values.argmax()]["model"] for name, values in ({"balanced": balance} | axes).items()}


def table(rows: list[Row]) -> list[list[str]]:
    """The headings, and then a line for each row. A column that no row fills is left out."""
    lines = [_line(row) for row in rows]
    headings = [heading for heading in lines[0] if any(line[heading] for line in lines)]
    if len({row["data"] for row in rows}) == 1:
        headings.remove("split")
    return [headings, *([line[heading] or "-" for heading in headings] for line in lines)]


def _line(row: Row) -> dict[str, str]:
    form = f"{row['runtime']} {row['precision']}"
    if "size" in row:
        form += " at {}x{}".format(*row["size"])
    return {
        "split": Path(row["data"]).name or row["data"],
        "model": row["model"],
        **{name: _cell(row["accuracy"].get(name)) for name in MEASURES},
        "SD over groups": f"{row['spread']:.3f}" if "spread" in row else "",
        "ms": f"{row['ms']:.2f}",
        "fastest as": form,
        "M parameters": f"{row['parameters'] / 1e6:.3f}",
        "GFLOPs": f"{row['gflops']:.2f}" if row["gflops"] else "",
    }


def _cell(figure: Row | None) -> str:
    if not figure:
        return ""
    seeds = f", seeds {min(figure['seeds']):.3f} to {max(figure['seeds']):.3f}" if figure["seeds"][1:] else ""
    return f"{figure['mean']:.3f} ± {figure['error']:.3f}{seeds}"


def trade_offs(rows: list[Row], size: Size) -> Figure:
    figure = Figure((7.5, 5), 110, layout="constrained")
    axes = figure.subplots()
    measures = set()
    # Untrained networks have a place only in a plot with no accuracy in it.
    for row in [row for row in rows if row["accuracy"]] or rows:
        measure = measure_of(row) or "GFLOPs"
        measures.add(measure)
        point = row["accuracy"].get(measure, {"mean": row["gflops"], "error": 0})
        label = plain(row["model"]) + (f", SD {row['spread']:.3f}" if "spread" in row else "")
        axes.errorbar(ms_at(row, size), point["mean"], point["error"], fmt="o", capsize=3, label=label)
    axes.set(xlabel=f"ms at {size[0]}x{size[1]}, the model alone", ylabel=" or ".join(sorted(measures)), xscale="log")
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    return figure


def curves(rows: list[Row]) -> Figure:
    """Of the networks that were trained, with their first seed."""
    figure = Figure((9, 3.6), 100, layout="constrained")
    titles = {"loss": "training loss", "held_out": f"{measure_of(rows[0])} on held-out photos"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for row in rows:
            axes.plot(row["curve"]["steps"], row["curve"][key], "o-", label=plain(row["model"]))
        axes.set(xlabel="steps", ylabel=title)
        axes.grid(alpha=0.3)
    axes.legend()
    return figure
