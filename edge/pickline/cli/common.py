"""Options and output that several commands share."""

import dataclasses
import functools
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.events.bus import Listener

T = TypeVar("T")

ConfigFile = Annotated[Path, typer.Argument(help="The line's TOML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelName = Annotated[str, typer.Option("--model", help="An ONNX file, or the name of a shipped model.")]
ExamplesFile = Annotated[Path | None, typer.Option("--examples", help="A file of examples from `pickline teach`.")]
EmbedderName = Annotated[
    str | None, typer.Option("--embedder", help="An ONNX file to name the pieces, in place of the shipped embedder.")
]
Runtime = Annotated[
    str | None,
    typer.Option(
        help="openvino, onnxruntime, tensorrt or cuda. Default: tensorrt on a Jetson, else the fastest for the CPU."
    ),
]
Threads = Annotated[int | None, typer.Option(min=1, max=256, help="How many threads the model may use.")]
EventsFile = Annotated[Path | None, typer.Option("--events", help="Append events to this file, as JSON Lines.")]
SourceOverride = Annotated[str | None, typer.Option(help="A camera or recording in place of camera.source.")]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets commands share options: Typer is shown a dataclass's fields in place of a parameter of that class."""
    given = inspect.signature(command).parameters
    kinds: dict[str, Any] = {n: p.annotation for n, p in given.items() if dataclasses.is_dataclass(p.annotation)}
    fields = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}

    @functools.wraps(command)
    def run(**values: Any) -> None:
        groups = {name: kind(**{each: values.pop(each) for each in fields[name]}) for name, kind in kinds.items()}
        command(**groups, **values)

    shown = [each for name in given for each in (fields[name].values() if name in fields else [given[name]])]
    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in shown])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run


def size_from(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match or not all(160 <= int(side) <= 8192 and int(side) % 2 == 0 for side in match.groups()):
        raise PicklineError(f"--size is {text}. Give two even numbers from 160 to 8192, as in 1920x1080.")
    return int(match[1]), int(match[2])


def print_json(result: Any) -> None:
    print(json.dumps(result, ensure_ascii=False), flush=True)


def print_rows(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(row[column])) for row in rows) for column in range(len(rows[0]))]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in sorted(counts.items())) or "none"


def status_rows(status: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [
        ("belt", f"{status['total_travel_mm'] / 1000:.1f} m, {status['frames']} frames, {status['looks']} looks"),
        ("pieces", f"{status['pieces']}: {counted(status['materials'])}"),
        ("ended as", counted(status["states"])),
        *([("skipped for", counted(status["skipped"]))] if status["skipped"] else []),
    ]


def progress(items: Iterable[T], description: str, total: float | None = None) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, description, total, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def event_writers(path: Path | None) -> Iterator[list["Listener"]]:
    from pickline.events.bus import json_lines

    if path is None:
        yield []
        return
    # Unbuffered, so that a full disk fails the write, which raises an alarm, and not the closing.
    with path.open("ab", buffering=0) as file:
        yield [json_lines(file)]
