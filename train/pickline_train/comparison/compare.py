"""Several models side by side: trained under one recipe or loaded, measured on the same photos and cores."""

import json
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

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
from pickline.vision.examples import load_embedder
from pickline.vision.naming import Namer
from pickline_export.third_party import load_any
from pickline_train.comparison import ranking
from pickline_train.comparison.entrants import Entrant, FileEntrant, NetworkEntrant, WordsEntrant, time_all
from pickline_train.comparison.ranking import Row
from pickline_train.comparison.scoring import accuracy_of, robustness_of
from pickline_train.compression.latency import Latency
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.build import build
from pickline_train.request import Activation, Compute, TrainingOptions
from pickline_train.training.plan import Plan
from pickline_train.training.planning import plan_for
from pickline_train.training.run import carry_out, curve_of
from pickline_train.training.tasks import TRAINING_TASKS
from pickline_train.weights import Weights

log = logging.getLogger(__name__)

WORDS_SEGMENTER = "sam-siglip"


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparisonRequest:
    """The models to compare, and the one recipe under which they are trained and measured."""

    models: list[str]
    """Names of networks to train, shipped models' names, ONNX files and runs' folders."""
    training: TrainingOptions
    """With 0 epochs, networks are only sized and timed."""
    width: float
    activation: Activation
    seeds: int
    size: Size
    """The input at which they are timed."""
    groups: Path | None
    group_by: str
    compute: Compute


def compare_splits(request: ComparisonRequest, also: list[Path], out: Path) -> list[Row]:
    """The rows for the request's own photos, and then those for each other split of them."""
    rows = compare(request, out)
    for number, data in enumerate(also, 1):
        rows += compare(replace(request, training=replace(request.training, data=data)), out / f"also-{number}")
    return rows


def compare(request: ComparisonRequest, out: Path) -> list[Row]:
    """A row for each model. They are saved in `out`, with plots."""
    data = request.training.data
    test = read_dataset(data, "valid")
    groups = read_groups(request.groups, request.group_by, test.photos) if request.groups else {}
    # Every name is looked up before the long part starts.
    sources = {name: _look_up(name, request, test) for name in request.models}
    entrants: dict[str, Entrant] = {}
    curves = {}
    for name, source in sources.items():
        if isinstance(source, Entrant):
            entrants[name] = source
        elif request.training.epochs:
            entrants[name] = _trained(name, source, request, test, out)
            curves[name] = {"curve": curve_of(out / f"{name}-0")}
        else:
            entrants[name] = _untrained(source, test, data)
    log.info("Timing and measuring %d models", len(entrants))
    times = time_all(entrants, read_photo(test.photos[0].path), request.size, request.compute.threads)
    rows = []
    for name, entrant in entrants.items():
        figures = _measured(entrant, times[name], request.size, test, groups)
        rows.append({"model": name, **figures, **curves.get(name, {}), "data": str(data)})
    _save(rows, request.size, out)
    return rows


def _look_up(name: str, request: ComparisonRequest, test: Dataset) -> Architecture | Entrant:
    if name == WORDS_SEGMENTER:
        return WordsEntrant(test.materials)
    if name in shipped_names() or name.lower().endswith(".onnx"):
        model = load_any(name)
        fixed = model.card.input_size
        if model.card.task == "detect" and fixed and fixed != request.size:
            raise PicklineError(
                f"{name} takes only {fixed[0]}x{fixed[1]}. Give that --size, or export it with dynamic=True."
            )
        return FileEntrant(model, request.compute.threads)
    if "/" in name or "." in name:
        weights = Weights.load(name)
        return NetworkEntrant(weights, [weights])
    return Architecture.named(name, width=request.width, activation=request.activation)


def _trained(name: str, architecture: Architecture, request: ComparisonRequest, test: Dataset, out: Path) -> Entrant:
    _require_apart(read_dataset(request.training.data, "train"), test)
    runs = []
    for seed in range(request.seeds):
        plan = plan_for(architecture, replace(request.training, seed=seed))
        file, _ = carry_out(plan, out / f"{name}-{seed}", request.compute)
        runs.append(Weights.load(file))
    return NetworkEntrant(runs[0], runs)


def _untrained(architecture: Architecture, test: Dataset, data: Path) -> Entrant:
    card = TRAINING_TASKS[architecture.task].card(Plan(architecture=architecture, data=data, epochs=1), test)
    return NetworkEntrant(Weights(build(architecture, len(test.materials)).eval(), card), [])


def _require_apart(training: Dataset, test: Dataset) -> None:
    shared = {photo.path for photo in training.photos} & {photo.path for photo in test.photos}
    if shared:
        raise PicklineError(
            f"{min(shared)} would be both trained and tested on. Give DATA with train and valid folders."
        )


def _measured(entrant: Entrant, latency: Latency, size: Size, test: Dataset, groups: dict[str, list[int]]) -> Row:
    card = entrant.card
    # Beside models of materials, a class-agnostic one must be held to the names too.
    namer = Namer(load_embedder()) if card.class_agnostic else None
    evaluations = [Evaluation.of(run, test, namer=namer) for run in entrant.runs]
    parameters, gflops = entrant.size()
    row = {
        "task": card.task,
        "names_close_ups": card.names_close_ups,
        "accuracy": accuracy_of(evaluations),
        **robustness_of(evaluations, groups),
        **asdict(latency),
        "parameters": parameters,
        "gflops": gflops,
    }
    if card.input_size not in (None, size):
        row["size"] = card.input_size
    return row


def _save(rows: list[Row], size: Size, out: Path) -> None:
    choices = ranking.recommended(rows, size)
    for row in rows:
        row["recommended_for"] = [priority for priority, name in choices.items() if name == row["model"]]
    result = {"hardware": hardware(), "size": size, "rows": rows}
    write_whole(out / "compare.json", json.dumps(result, indent=1).encode())
    ranking.trade_offs(rows, size).savefig(out / "compare.png")
    trained = [row for row in rows if "curve" in row]
    if trained:
        ranking.curves(trained).savefig(out / "curves.png")
