"""Several models side by side: trained under one recipe or loaded, measured on the same photos and cores."""

import json
import logging
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pickline.arrays import Size
from pickline.bench.machine import hardware
from pickline.datasets.evaluate import Trial
from pickline.datasets.labels import Dataset
from pickline.datasets.read import read_dataset
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import read_photo
from pickline.vision.card import Card
from pickline.vision.model import Model, shipped_names
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline_export.size import size_of_graph
from pickline_train.architecture import Architecture
from pickline_train.latency import forms_of, latencies
from pickline_train.plan import Plan
from pickline_train.report import plain
from pickline_train.run import carry_out
from pickline_train.weights import Weights, build, size_of

log = logging.getLogger(__name__)

PHOTO_GROUPS = 12

Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Entry:
    runs: list[Predictor]
    """One for each seed, and none if it is untrained."""
    forms: list[Model]
    size: tuple[int, float]


def compare(
    names: list[str],
    recipe: dict[str, Any],
    options: dict[str, Any],
    seeds: int,
    size: Size,
    out: Path,
    device: str | None,
    threads: int | None,
) -> tuple[list[Row], list[list[str]]]:
    """The rows, and the same as a table of text. Both are saved in `out`, with a plot."""
    test = read_dataset(recipe["data"], "valid")
    sources = {name: _source(name, options, size) for name in names}
    if recipe["epochs"] and any(isinstance(source, Architecture) for source in sources.values()):
        _require_apart(read_dataset(recipe["data"], "train"), test)
    entries = {}
    for name, source in sources.items():
        if isinstance(source, Architecture):
            plans = [Plan(architecture=source, seed=seed, **recipe) for seed in range(seeds) if recipe["epochs"]]
            runs = [Weights.load(carry_out(plan, out / f"{name}-{plan.seed}", device, threads)[0]) for plan in plans]
            entries[name] = _of_weights(runs[0] if runs else _untrained(source, test), runs, test)
        elif isinstance(source, Weights):
            entries[name] = _of_weights(source, [source], test)
        else:
            known = source.card.parameters and source.card.gflops and (source.card.parameters, source.card.gflops)
            entries[name] = _Entry(
                [Runner(source, threads=threads)],
                forms_of(source, read_photo(test.photos[0].path)),
                known or size_of_graph(source),
            )
    log.info("Timing and measuring %d models", len(entries))
    times = latencies({name: entry.forms for name, entry in entries.items()}, size, threads)
    rows = [
        {"model": name, **_accuracy(entry.runs, test), **asdict(times[name])}
        | {"parameters": entry.size[0], "gflops": entry.size[1]}
        for name, entry in entries.items()
    ]
    write_whole(
        out / "compare.json", json.dumps({"hardware": hardware(), "size": size, "rows": rows}, indent=1).encode()
    )
    _plot(rows, size).savefig(out / "compare.png")
    return rows, _table(rows)


def _source(name: str, options: dict[str, Any], size: Size) -> Architecture | Weights | Model:
    if name in shipped_names() or name.lower().endswith(".onnx"):
        model = Model.load(name)
        if (fixed := model.card.input_size) and fixed != size:
            raise PicklineError(
                f"{name} takes only {fixed[0]}x{fixed[1]}. Give that --size, or export it with dynamic=True."
            )
        return model
    return Weights.load(name) if "/" in name or "." in name else Architecture.named(name, **options)


def _require_apart(learn: Dataset, test: Dataset) -> None:
    if shared := {photo.path for photo in learn.photos} & {photo.path for photo in test.photos}:
        raise PicklineError(
            f"{min(shared)} would be both trained and tested on. Give DATA with train and valid folders."
        )


def _untrained(architecture: Architecture, test: Dataset) -> Weights:
    card = Card(
        task=architecture.task, network=str(architecture), materials=test.materials, photo_side=608, mm_per_px=None
    )
    return Weights(build(architecture, len(test.materials)).eval(), card)


def _of_weights(weights: Weights, runs: list[Weights], test: Dataset) -> _Entry:
    return _Entry(list(runs), forms_of(weights, read_photo(test.photos[0].path)), size_of(weights.network))


def _accuracy(runs: list[Predictor], test: Dataset) -> Row:
    """Each figure's mean over the seeds, its standard error from the choice of photos, and its range over the seeds."""
    trials = [Trial.of(run, test) for run in runs]
    figures = [trial.accuracy().figures for trial in trials]
    groups = min(PHOTO_GROUPS, len(test.photos))
    # The jackknife: how far each figure moves when a group of photos is left out.
    partial = [
        trial.without(range(group, len(test.photos), groups)).accuracy().figures
        for trial in trials[:1]
        for group in range(groups if groups > 1 else 0)
    ]
    return {
        "accuracy": {
            name: {
                "mean": round(statistics.mean(each[name] for each in figures), 4),
                "error": round(float(np.std([each[name] for each in partial] or [0]) * (groups - 1) ** 0.5), 4),
                "seeds": [each[name] for each in figures],
            }
            for name in (figures[0] if figures else ())
        }
    }


def _table(rows: list[Row]) -> list[list[str]]:
    measures = [name for name in ("mAP50", "mAP50-95", "mIoU") if any(name in row["accuracy"] for row in rows)]

    def cell(figure: Row | None) -> str:
        spread = (
            f", seeds {min(figure['seeds']):.3f} to {max(figure['seeds']):.3f}"
            if figure and figure["seeds"][1:]
            else ""
        )
        return f"{figure['mean']:.3f} ± {figure['error']:.3f}{spread}" if figure else "-"

    return [["model", *measures, "ms", "fastest as", "M parameters", "GFLOPs"]] + [
        [
            row["model"],
            *(cell(row["accuracy"].get(name)) for name in measures),
            f"{row['ms']:.2f}",
            f"{row['runtime']} {row['precision']}",
            f"{row['parameters'] / 1e6:.3f}",
            f"{row['gflops']:.2f}",
        ]
        for row in rows
    ]


def _plot(rows: list[Row], size: Size) -> Figure:
    figure = Figure((7.5, 5), 110, layout="constrained")
    axes, measures = figure.subplots(), set()
    for row in rows:
        measure = next((name for name in ("mAP50-95", "mIoU") if name in row["accuracy"]), "GFLOPs")
        point = row["accuracy"].get(measure, {"mean": row["gflops"], "error": 0})
        # Untrained networks have a place only in a plot with no accuracy in it.
        if row["accuracy"] or not any(other["accuracy"] for other in rows):
            axes.errorbar(row["ms"], point["mean"], point["error"], fmt="o", capsize=3, label=plain(row["model"]))
            measures.add(measure)
    axes.set(
        xlabel=f"ms at {size[0]}x{size[1]}, the model alone",
        ylabel=" or ".join(sorted(measures)),
        xlim=(0, 1.1 * max(row["ms"] for row in rows)),
    )
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
