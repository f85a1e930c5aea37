"""Commands that judge truck loads."""

import gc
import signal
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from pickline.cli.common import AsJson, grouped, print_json, print_rows, progress
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.gate.judge import Judge
    from pickline.gate.left_out import LeftOut
    from pickline.gate.loads import LoadTable
    from pickline.gate.photo import Inspector, Surface

T = TypeVar("T")
Inspections = Annotated[
    Path,
    typer.Argument(help="A table of inspected loads: weight_t, volume_m3, and inert_share, inert_percent or kind."),
]
Out = Annotated[Path, typer.Option(help="The JSON file to write.")]
TariffFile = Annotated[Path | None, typer.Option("--tariff", help="A TOML file of destinations and fees.")]
TaxonomyFile = Annotated[Path | None, typer.Option("--taxonomy", help="A TOML file that says which classes are inert.")]
Html = Annotated[Path | None, typer.Option(help="Write a report with plots to this file.")]


@dataclass(frozen=True, slots=True)
class JudgeOptions:
    """The options that say what loads are judged by."""

    densities: Annotated[Path | None, typer.Option(help="The site's densities, from `pickline gate fit`.")] = None
    rule: Annotated[Path | None, typer.Option(help="The site's linear rule, from `pickline gate rule`.")] = None
    inert_above: Annotated[
        float | None, typer.Option(help="Accept loads above this inert share by weight. Default: 0.5, or the rule's.")
    ] = None

    def judge(self, tariff: Path | None = None) -> "Judge":
        from pickline.gate.judge import Judge

        return Judge.of(self.densities, self.rule, self.inert_above, tariff)


@dataclass(frozen=True, slots=True)
class TableOptions:
    """The options that say how a table of loads is to be read."""

    trucks: Annotated[
        Path | None, typer.Option(help="A table of truck bodies, for loads that have a height and no volume.")
    ] = None
    column: Annotated[
        list[str] | None, typer.Option(metavar="HEADING=NAME", help="Say what a column is, as in Netto=weight_kg.")
    ] = None
    encoding: Annotated[str, typer.Option(help="The encoding of CSV files, such as cp1252 or utf-16.")] = "utf-8"
    sheet: Annotated[str | None, typer.Option(help="The sheet to read, if a workbook has several tables.")] = None

    def table(self, file: Path, show_progress: bool = True) -> "LoadTable":
        from pickline.gate.loads import LoadTable
        from pickline.gate.trucks import read_trucks
        from pickline.table_headers import Dialect

        dialect = Dialect(self.encoding, self._renamed(), self.sheet)
        trucks = read_trucks(self.trucks, self.encoding) if self.trucks else None
        # Otherwise each batch of rows has the garbage collector walk its rows, and every imported module.
        gc.freeze()
        gc.set_threshold(20_000)
        return LoadTable(file, dialect, trucks, progress=_reading if show_progress and sys.stderr.isatty() else iter)

    def _renamed(self) -> dict[str, str]:
        from pickline.gate.columns import column_for
        from pickline.table_headers import plain

        renamed = {}
        for text in self.column or ():
            heading, _, name = text.rpartition("=")
            if not heading or not (name == "none" or column_for(plain(name))):
                raise PicklineError(f"--column is {text}. Give a heading and its meaning, as in Netto=weight_kg.")
            renamed[heading] = name
        return renamed


gate = typer.Typer(
    help="Judge truck loads, by weight and by photo.\n\nExample: pickline gate judge loads.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@gate.command()
@grouped
def fit(
    records: Annotated[
        Path, typer.Argument(help="A table of pure loads: weight_t, volume_m3, and kind = inert or non-inert.")
    ],
    out: Out,
    layout: TableOptions,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Learn the site's bulk densities from its records of pure loads.

    Example: pickline gate fit records.csv --out densities.json --html densities.html
    """
    from pickline.files import write_whole
    from pickline.gate.records import fit_densities
    from pickline.gate.report import densities_page

    _require_apart([records, layout.trucks], [out, html])
    table = layout.table(records)
    densities = fit_densities(table)
    densities.save(out)
    if html:
        write_whole(html, densities_page(densities, table).encode(errors="replace"))
    counts = {kind: int(each.sum()) for kind, each in densities.counts.items()}
    if as_json:
        print_json({"file": str(out), **counts})
    else:
        print(f"{out}: {counts['inert']:,} inert and {counts['non_inert']:,} non-inert loads")
    _fail_on_bad(table.left_out, "Rows")


@gate.command()
@grouped
def judge(
    loads: Annotated[Path, typer.Argument(help="A CSV file or a workbook, with a weight and a volume for each load.")],
    basis: JudgeOptions,
    layout: TableOptions,
    tariff: TariffFile = None,
    model: Annotated[str | None, typer.Option(help="A segmenter, for the files in the column `photo`.")] = None,
    taxonomy: TaxonomyFile = None,
    csv: Annotated[Path | None, typer.Option(help="Write the decisions to this CSV file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Accept, reject or inspect each load.

    Each bad row is named, and the other rows are judged. The exit status is then 1.

    Example: pickline gate judge loads.csv --densities densities.json --inert-above 0.5 --json
    """
    from pickline.files import writing_whole
    from pickline.gate import output

    _require_apart([loads, basis.densities, basis.rule, tariff, layout.trucks, taxonomy], [csv])
    judging = basis.judge(tariff)
    inspector = _inspector(model, taxonomy) if model else None
    prints_rows = as_json or not csv
    table = layout.table(loads, show_progress=not (prints_rows and sys.stdout.isatty()))
    chunks = table.read(lambda columns: "the column photo" if model and "photo" not in columns else None)
    stdout = sys.stdout.buffer  # taken now, as a progress bar puts its own in place
    with writing_whole(csv) if csv else nullcontext() as file:
        for number, chunk in enumerate(chunks):
            columns = output.judged(chunk, table, judging, inspector)
            if file:
                file.write(output.as_csv(columns, headed=number == 0))
            if as_json:
                stdout.write(output.as_json_lines(columns).encode())
            elif not file:
                stdout.write(output.as_text(columns, headed=number == 0).encode())
    _fail_on_bad(table.left_out, "Rows")


@gate.command()
@grouped
def rule(
    inspected: Inspections,
    out: Out,
    layout: TableOptions,
    inert_above: Annotated[
        float, typer.Option(min=0.001, max=0.999, help="Accept loads above this inert share by weight.")
    ] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Fit the site's own linear rule to inspected loads.

    Example: pickline gate rule inspected.csv --out rule.json
    """
    from pickline.files import write_whole
    from pickline.gate.records import read_inspected
    from pickline.gate.rule import Rule

    _require_apart([inspected, layout.trucks], [out])
    table = layout.table(inspected)
    loads = read_inspected(table, inert_above)
    fitted = Rule.fit(loads.weight_t, loads.volume_m3, loads.above, inert_above)
    write_whole(out, fitted.model_dump_json(indent=1).encode())
    if as_json:
        print_json(fitted.model_dump())
    else:
        print(f"{out}: accept above {fitted.t_per_m3:g} t/m³ times the volume, {fitted.offset_t:+g} t")
    _fail_on_bad(table.left_out, "Rows")


@gate.command()
@grouped
def evaluate(
    inspected: Inspections, basis: JudgeOptions, layout: TableOptions, html: Html = None, as_json: AsJson = False
) -> None:
    """Measure the decisions against inspected loads: accuracy, confusion matrix, ROC and AUC.

    Example: pickline gate evaluate inspected.csv --densities densities.json --html gate.html
    """
    from pickline.files import write_whole
    from pickline.gate import evaluation
    from pickline.gate.records import read_inspected
    from pickline.gate.report import evaluation_page

    _require_apart([inspected, basis.densities, basis.rule, layout.trucks], [html])
    judging = basis.judge()
    table = layout.table(inspected)
    loads = read_inspected(table, judging.inert_above)
    result = evaluation.evaluate(judging, loads)
    if html:
        page = evaluation_page(judging, basis.densities or basis.rule, table, loads, result)
        write_whole(html, page.encode(errors="replace"))
    if as_json:
        print_json(result)
    else:
        print_rows(evaluation.rows_of(result))
    _fail_on_bad(table.left_out, "Rows")


@gate.command()
@grouped
def inspect(
    photos: Annotated[list[Path], typer.Argument(help="Overhead photos, or folders of them.")],
    model: Annotated[str, typer.Option(help="A segmenter that was trained on the site's loads. None is shipped.")],
    basis: JudgeOptions,
    taxonomy: TaxonomyFile = None,
    overlays: Annotated[Path | None, typer.Option(help="A folder for a tinted copy of each photo.")] = None,
    weight_t: Annotated[
        float | None, typer.Option(help="The net weight of the load in the photo. With it, the load is judged too.")
    ] = None,
    volume_m3: Annotated[float | None, typer.Option(help="The volume of that load. It goes with --weight-t.")] = None,
    tariff: TariffFile = None,
    as_json: AsJson = False,
) -> None:
    """Give each material's share of the visible load, and the inert share.

    Example: pickline gate inspect truck.jpg --model loads.onnx --overlays overlays --weight-t 9.5 --volume-m3 8
    """
    from pickline.files import write_whole
    from pickline.gate.left_out import LeftOut
    from pickline.photos import photos_in, read_photo

    paths = [photo for given in photos for photo in photos_in(given)]
    judges = any(each is not None for each in (weight_t, volume_m3, basis.densities, basis.rule, tariff))
    if judges and (weight_t is None or volume_m3 is None or len(paths) > 1):
        raise PicklineError("To judge a load too, give one photo, --weight-t and --volume-m3.")
    copies = [overlays / f"{path.name}.overlay.jpg" if overlays else None for path in paths]
    _require_apart(paths, copies)
    inspector = _inspector(model, taxonomy)
    judging = basis.judge(tariff) if judges else None
    left_out = LeftOut()
    for path, copy in zip(paths, copies, strict=True):
        try:
            surface = inspector.inspect(read_photo(path))
        except PicklineError as error:
            left_out.bad(str(error))
            continue
        verdict = judging.load(weight_t or 0, volume_m3 or 0, surface.inert) if judging else {}
        if copy:
            write_whole(copy, inspector.overlay(surface))
        _print_inspection(path, surface, verdict, as_json)
    _fail_on_bad(left_out, "Photos")


@gate.command()
def serve(config: Annotated[Path, typer.Argument(help="The gate's TOML file.")]) -> None:
    """Answer weighbridge readings over HTTP and MQTT, and serve the operator's page.

    Each ticket is judged and charged once. On the page, an operator enters, finds, corrects and voids tickets.

    Example: pickline gate serve gate.toml
    """
    from pickline.gate import service
    from pickline.gate.config import GateConfig

    for number in (signal.SIGINT, signal.SIGTERM):  # the server raises them again when it has shut down
        signal.signal(number, lambda *_: sys.exit(0))
    service.serve(GateConfig.load(config))


def _inspector(model: str, taxonomy: Path | None) -> "Inspector":
    from pickline.gate.photo import Inspector

    return Inspector.of(model, taxonomy)


def _print_inspection(photo: Path, surface: "Surface", verdict: dict[str, Any], as_json: bool) -> None:
    from pickline.gate.output import as_text, columns_of

    if as_json:
        print_json({"image": str(photo), **verdict, **surface.figures()})
        return
    print(f"{photo}  {surface}")
    if verdict:
        print(as_text(columns_of(verdict), headed=True), end="")


def _reading(chunks: Iterable[T]) -> Iterable[T]:
    return progress(chunks, "Reading the loads")


def _require_apart(inputs: Sequence[Path | None], outputs: Sequence[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise PicklineError(f"{path} would be written over another of this command's files. Give another name.")
        taken.add(path.resolve())


def _fail_on_bad(left_out: "LeftOut", things: str) -> None:
    if left_out.bad_rows:
        raise PicklineError(f"{things} that could not be used: {left_out.bad_rows:,}. All the others were used.")
