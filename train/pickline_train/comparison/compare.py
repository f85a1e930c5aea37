"""Several models side by side: trained under one recipe or loaded, measured on the same photos and cores."""

import json
import logging
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Size
from pickline.bench.machine import hardware
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.metrics.groups import read_groups
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.models import shipped_names
from pickline.photos import read_photo
from pickline.vision.card import Card
from pickline.vision.examples import load_embedder
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline_export.size import size_of_graph
from pickline_export.third_party import load_any
from pickline_train.comparison import ranking
from pickline_train.comparison.ranking import Row
from pickline_train.compression.latency import forms_of, in_torch, latencies
from pickline_train.networks.architecture import LARGE, Architecture
from pickline_train.networks.instances import MaskRcnn
from pickline_train.precision import cpu_has_bf16
from pickline_train.request import Activation, Compute, TrainingOptions
from pickline_train.training.plan import Plan
from pickline_train.training.planning import planned
from pickline_train.training.run import carry_out, curve_of
from pickline_train.training.start import card_for
from pickline_train.weights import Weights, build, size_of

log = logging.getLogger(__name__)

PHOTO_GROUPS = 12


@dataclass(frozen=True, slots=True)
class _Entry:
    runs: list[Predictor]
    """One for each seed, and none if it is untrained."""
    forms: list[Model] | Weights
    """The weights themselves, where they cannot be exported."""
    card: Card
    size: tuple[int, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparisonRequest:
    """The models to compare, and the one recipe under which they are trained and measured."""

    models: list[str]
    training: TrainingOptions
    width: float
    activation: Activation
    seeds: int
    size: Size
    groups: Path | None
    group_by: str
    compute: Compute


def compare_splits(given: ComparisonRequest, also: list[Path], out: Path) -> list[Row]:
    recipe = {name: value for name, value in asdict(given.training).items() if value is not None and name != "seed"}
    options = {"width": given.width, "activation": given.activation}
    grouping = (given.groups, given.group_by) if given.groups else None
    rows = []
    for number, split in enumerate([given.training.data, *also]):
        folder = out / f"also-{number}" if number else out
        how = options, given.seeds, given.size, grouping, folder, given.compute.device, given.compute.threads
        rows += [row | {"data": str(split)} for row in compare(given.models, recipe | {"data": split}, *how)]
    return rows


def compare(
    names: list[str],
    recipe: dict[str, Any],
    options: dict[str, Any],
    seeds: int,
    size: Size,
    grouping: tuple[Path, str] | None,
    out: Path,
    device: str | None,
    threads: int | None,
) -> list[Row]:
    """The rows, and the same as a table of text. They are saved in `out`, with plots."""
    test = read_dataset(recipe["data"], "valid")
    groups = read_groups(*grouping, test.photos) if grouping else {}
    sources = {name: _source(name, options, size) for name in names}
    if recipe["epochs"] and any(isinstance(source, Architecture) for source in sources.values()):
        _require_apart(read_dataset(recipe["data"], "train"), test)
    entries, curves = {}, {}
    for name, source in sources.items():
        if isinstance(source, Architecture):
            plans = [planned(source, seed=seed, **recipe) for seed in range(seeds) if recipe["epochs"]]
            runs = [Weights.load(carry_out(plan, out / f"{name}-{plan.seed}", device, threads)[0]) for plan in plans]
            entries[name] = _of_weights(runs[0] if runs else _untrained(source, test, recipe["data"]), runs, test)
            curves[name] = {"curve": curve_of(out / f"{name}-0")} if runs else {}
        else:
            entries[name] = _of_file(source, test, threads)
    log.info("Timing and measuring %d models", len(entries))
    times = latencies({name: it.forms for name, it in entries.items() if isinstance(it.forms, list)}, size, threads)
    times |= {name: in_torch(it.forms, size, threads) for name, it in entries.items() if isinstance(it.forms, Weights)}
    rows = []
    for name, entry in entries.items():
        # Beside models of materials, a class-agnostic one must be held to the names too.
        namer = Namer(load_embedder()) if entry.card.class_agnostic else None
        trials = [Evaluation.of(run, test, namer=namer) for run in entry.runs]
        fixed = entry.card.input_size
        rows.append(
            {
                "model": name,
                "task": entry.card.task,
                **_accuracy(trials),
                **_robustness(trials, groups),
                **asdict(times[name]),
            }
            | ({"size": fixed} if fixed not in (None, size) else {})
            | {"parameters": entry.size[0], "gflops": entry.size[1], **curves.get(name, {})}
        )
    _save(rows, size, out)
    return rows


def _save(rows: list[Row], size: Size, out: Path) -> None:
    choices = ranking.recommended(rows, size)
    for row in rows:
        row["recommended_for"] = [priority for priority, name in choices.items() if name == row["model"]]
    result = {"hardware": hardware(), "size": size, "rows": rows}
    write_whole(out / "compare.json", json.dumps(result, indent=1).encode())
    ranking.trade_offs(rows, size).savefig(out / "compare.png")
    if trained := [row for row in rows if "curve" in row]:
        ranking.curves(trained).savefig(out / "curves.png")


def _source(name: str, options: dict[str, Any], size: Size) -> Architecture | Weights | Model:
    if name in shipped_names() or name.lower().endswith(".onnx"):
        model = load_any(name)
        if model.card.task == "detect" and (fixed := model.card.input_size) and fixed != size:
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


def _untrained(architecture: Architecture, test: Dataset, data: Path) -> Weights:
    card = card_for(Plan(architecture=architecture, data=data, epochs=1), test)
    return Weights(build(architecture, len(test.materials)).eval(), card)


def _of_weights(weights: Weights, runs: list[Weights], test: Dataset) -> _Entry:
    forms = weights if isinstance(weights.network, MaskRcnn) else forms_of(weights, read_photo(test.photos[0].path))
    entry = _Entry(list(runs), forms, weights.card, size_of(weights.network))
    for run in runs:
        run.network.bf16 = run.network.architecture.base in LARGE and cpu_has_bf16()
    return entry


def _of_file(source: Weights | Model, test: Dataset, threads: int | None) -> _Entry:
    if isinstance(source, Weights):
        return _of_weights(source, [source], test)
    known = source.card.parameters and source.card.gflops and (source.card.parameters, source.card.gflops)
    forms = forms_of(source, read_photo(test.photos[0].path))
    return _Entry([Runner(source, threads=threads)], forms, source.card, known or size_of_graph(source))


def _accuracy(trials: list[Evaluation]) -> Row:
    """Each figure's mean over the seeds, its standard error from the choice of photos, and its range over the seeds."""
    figures = [trial.accuracy().figures for trial in trials]
    photos = len(trials[0].photos) if trials else 0
    groups = min(PHOTO_GROUPS, photos)
    # The jackknife: how far each figure moves when a group of photos is left out.
    partial = [
        trial.only([place for place in range(photos) if place % groups != group]).accuracy().figures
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


def _robustness(trials: list[Evaluation], groups: dict[str, list[int]]) -> Row:
    """The headline figure in each group, and its population standard deviation over them."""
    by_group = {
        name: round(statistics.mean(trial.only(places).accuracy().fitness for trial in trials), 4)
        for name, places in groups.items()
        if trials
    }
    return {"groups": by_group, "spread": round(statistics.pstdev(by_group.values()), 4)} if by_group else {}
