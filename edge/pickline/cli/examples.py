"""Commands that look after a file of examples."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import AsJson, print_json, print_rows
from pickline.cli.teaching import print_confusions
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.vision.examples import Examples, ExamplesChange, StoredPiece

examples = typer.Typer(
    help="List, check, remove, undo and copy what `pickline teach` and the console have taught.\n\n"
    "Example: pickline examples list line.toml",
    no_args_is_help=True,
)

CHANGES_SHOWN = 10

Place = Annotated[Path, typer.Argument(metavar="LINE_OR_FILE", help="A line's TOML file, or a file of examples.")]
Materials = Annotated[
    list[str] | None, typer.Option("--material", help='The pieces of this material, or of "no piece". Repeatable.')
]
PieceIds = Annotated[list[str] | None, typer.Option("--piece", help="The piece with this id. Repeatable.")]


@examples.command("list")
def list_examples(
    place: Place,
    material: Materials = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the pieces, with their ids, in this JPEG file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the materials and the latest changes, or with --material each piece.

    Example: pickline examples list line.toml --material wood --sheet wood.jpg
    """
    from pickline.teaching.sampling import even_sample
    from pickline.teaching.sheet import write_sheet
    from pickline.vision.drawing import MOST_TILES

    file = _examples_at(place)
    pieces = _chosen(file, material, None)
    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg"):
        raise PicklineError(f"--sheet is {sheet}. Give a name that ends in .jpg.")
    if sheet:
        write_sheet(sheet, file.with_pictures(even_sample(pieces, MOST_TILES)))
    if as_json:
        changes = [asdict(change) for change in file.changes()]
        print_json({"examples": str(file.path), "pieces": [asdict(piece) for piece in pieces], "changes": changes})
    elif material:
        rows = [(piece.id, piece.examples, _local_time(piece.unix_ms)) for piece in pieces]
        print_rows([("piece", "examples", "taught"), *rows])
    else:
        _print_summary(pieces, file.changes())


@examples.command()
def check(place: Place, as_json: AsJson = False) -> None:
    """Name each taught piece from the other pieces, and say which materials are confused.

    Example: pickline examples check line.toml
    """
    from pickline.config.effective import effective_config
    from pickline.teaching.confusions import confusions_in
    from pickline.teaching.teach import embedder_for

    line = effective_config(place) if _is_config(place) else None
    confusions = confusions_in(_examples_at(place), embedder_for(line))
    if as_json:
        print_json(asdict(confusions))
    else:
        print_confusions(confusions)


@examples.command()
def remove(place: Place, material: Materials = None, piece: PieceIds = None, as_json: AsJson = False) -> None:
    """Remove a material's pieces, or single pieces. `pickline examples undo` brings them back.

    Example: pickline examples remove line.toml --piece 3fa9c01b7e
    """
    if not material and not piece:
        raise PicklineError("Say what to remove, with --material or --piece. `pickline examples list` shows both.")
    file = _examples_at(place)
    _print_change(file.remove(_chosen(file, material, piece), _needed_at(place)), file, as_json)


@examples.command()
def undo(
    place: Place,
    change: Annotated[int | None, typer.Argument(help="Its number in the list. Default: the latest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take back one change: a batch, a naming in the console, a removal or a copy.

    Example: pickline examples undo line.toml
    """
    file = _examples_at(place)
    undone = file.undo(change, _needed_at(place))
    if as_json:
        print_json({"examples": str(file.path), "undone": asdict(undone)})
    else:
        print(f"Change {undone.id} of {file.path} is undone. It had {undone.description}.")


@examples.command()
def copy(
    source: Annotated[Path, typer.Argument(metavar="FROM", help="A line's TOML file, or a file of examples.")],
    target: Annotated[
        Path, typer.Argument(metavar="TO", help="The line or file to add them to. Its own examples stay.")
    ],
    material: Materials = None,
    as_json: AsJson = False,
) -> None:
    """Add one line's examples to another's.

    Example: pickline examples copy line1.toml line2.toml --material wood
    """
    from pickline.files import same_file

    origin = _examples_at(source)
    file = _examples_at(target)
    if same_file(origin.path, file.path):
        raise PicklineError(f"Both are {file.path}, so there is nothing to copy. Give another line or file as TO.")
    pieces = origin.with_pictures(_chosen(origin, material, None))
    if not pieces:
        raise PicklineError(f"{origin.path} holds no examples, so nothing was copied.")
    _print_change(file.add(pieces), file, as_json)


def _is_config(place: Path) -> bool:
    return place.suffix.lower() == ".toml"


def _examples_at(place: Path) -> "Examples":
    from pickline.config.effective import effective_config, examples_file
    from pickline.vision.examples import Examples

    return Examples(examples_file(effective_config(place)) if _is_config(place) else place)


def _needed_at(place: Path) -> list[str]:
    """The materials whose examples a line cannot start without. A file alone does not tell them."""
    from pickline.config.effective import effective_config
    from pickline.vision.needed_materials import needed_from_examples

    return needed_from_examples(effective_config(place)) if _is_config(place) else []


def _chosen(file: "Examples", materials: list[str] | None, ids: list[str] | None) -> list["StoredPiece"]:
    """The pieces that either option names, or all if neither is given. A name that matches nothing is a mistake."""
    from pickline.vision.examples import plainly_spaced, shown_name

    pieces = file.pieces()
    if not materials and not ids:
        return pieces
    chosen = []
    for name in materials or ():
        wanted = shown_name(plainly_spaced(name)).casefold()
        matching = [piece for piece in pieces if shown_name(piece.material).casefold() == wanted]
        if not matching:
            known = ", ".join(map(shown_name, file.counts())) or "none"
            raise PicklineError(f"{file.path} has no examples of {name!r}. Its materials are: {known}.")
        chosen += matching
    for piece_id in ids or ():
        matching = [piece for piece in pieces if piece.id == piece_id.lower()]
        if not matching:
            raise PicklineError(
                f"{file.path} has no piece {piece_id!r}. `pickline examples list --material` shows the ids."
            )
        chosen += matching
    return list(dict.fromkeys(chosen))


def _print_summary(pieces: list["StoredPiece"], changes: list["ExamplesChange"]) -> None:
    from pickline.vision.examples import shown_name

    piece_counts = Counter(piece.material for piece in pieces)
    example_counts = Counter[str]()
    for piece in pieces:
        example_counts[piece.material] += piece.examples
    rows = [(shown_name(name), count, example_counts[name]) for name, count in piece_counts.items()]
    print_rows([("material", "pieces", "examples"), *rows])
    if changes:
        print()
        latest = [(each.id, _local_time(each.unix_ms), each.description) for each in changes[:CHANGES_SHOWN]]
        print_rows([("change", "when", "what"), *latest])


def _print_change(change: "ExamplesChange", file: "Examples", as_json: bool) -> None:
    if as_json:
        print_json({"examples": str(file.path), "change": asdict(change)})
    else:
        print(f"Change {change.id} of {file.path}: {change.description}.")


def _local_time(unix_ms: int) -> str:
    return datetime.fromtimestamp(unix_ms / 1000).astimezone().strftime("%Y-%m-%d %H:%M")
