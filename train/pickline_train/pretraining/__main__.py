"""The stages of `make models`, as commands."""

import logging
import math
from pathlib import Path

import typer

from pickline_train.cpu import use_cpu_fully
from pickline_train.pretraining.cut_out import cut_out_items
from pickline_train.pretraining.embedding import train_embedder
from pickline_train.pretraining.examples import add_examples
from pickline_train.pretraining.finding import prune_detector, train_detector, train_segmenter
from pickline_train.pretraining.loop import Run
from pickline_train.pretraining.sources import Sources

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def cut_out(data: Path, items: Path) -> None:
    """Cut the items of DATA/trashnet out, into ITEMS."""
    cut_out_items(data / "trashnet" / "train", items)


@app.command()
def detector(
    data: Path,
    items: Path,
    out: Path,
    steps: int,
    init: Path | None = None,
    rate: float = 0.008,
    minutes: float = math.inf,
    batch: int = 16,
    workers: int | None = None,
    seed: int = 0,
) -> None:
    """Train the class-agnostic detector."""
    train_detector(Sources(data, items), Run(out, steps, minutes, batch, workers, seed), init, rate)


@app.command()
def prune(data: Path, items: Path, out: Path, init: Path, gflops: float, batch: int = 16) -> None:
    """Prune the detector of INIT."""
    prune_detector(Sources(data, items), init, gflops, out, batch)


@app.command()
def segmenter(
    data: Path,
    items: Path,
    out: Path,
    steps: int,
    init: Path,
    minutes: float = math.inf,
    batch: int = 16,
    workers: int | None = None,
) -> None:
    """Grow the class-agnostic segmenter from the detector of INIT."""
    train_segmenter(Sources(data, items), Run(out, steps, minutes, batch, workers), init)


@app.command()
def embedder(
    data: Path,
    items: Path,
    out: Path,
    steps: int,
    minutes: float = math.inf,
    drawn: int = 9000,
    batch: int = 64,
    workers: int | None = None,
) -> None:
    """Train the embedder."""
    train_embedder(Sources(data, items), Run(out, steps, minutes, batch, workers), drawn)


@app.command()
def examples(data: Path, items: Path, out: Path, init: Path, materials: list[str], pictures: int = 20_000) -> None:
    """Give the embedder of INIT examples of these MATERIALS."""
    add_examples(Sources(data, items), init, materials, pictures, out)


@app.command()
def export(data: Path, items: Path, models: Path, init: Path, name: str) -> None:
    """Write the weights of INIT into MODELS, in each form that is shipped."""
    from pickline_train.pretraining.shipping import ship

    ship(Sources(data, items), init, name, models)


@app.command()
def weights(models: Path, init: Path, name: str) -> None:
    """Write the weights of INIT into MODELS, in FP16 and in no other form."""
    from pickline_train.pretraining.shipping import ship_weights

    ship_weights(init, name, models)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    use_cpu_fully(None)
    app()
