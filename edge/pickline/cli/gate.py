"""Commands that judge truck loads."""

import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pickline.cli.common import AsJson, grouped, print_json, print_rows
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.gate.judge import Judge
    from pickline.gate.loads import LoadTable
    from pickline.gate.photo import Inspector

Inspections = Annotated[Path, typer.Argument(help="Loads with inert_share, inert_percent, or kind.")]
Out = Annotated[Path, typer.Option(help="The JSON file to write.")]
TariffFile = Annotated[Path | None, typer.Option("--tariff", help="Destinations and fees, in TOML.")]
TaxonomyFile = Annotated[Path | None, typer.Option("--taxonomy", help="Which classes are inert, in TOML.")]
Html = Annotated[Path | None, typer.Option(help="Write plots to this file.")]


@dataclass(frozen=True, slots=True)
class Basis:
    """What loads are judged by."""

    densities: Annotated[Path | None, typer.Option(help="From `pickline gate fit`.")] = None
    rule: Annotated[Path | None, typer.Option(help="From `pickline gate rule`.")] = None
    inert_above: Annotated[
        float | None, typer.Option(help="The inert share by weight to accept above. Default: 0.5.")
    ] = None

    def judge(self, tariff: Path | None = None) -> "Judge":
        from pickline.gate.judge import Judge

        return Judge.of(self.densities, self.rule, self.inert_above, tariff)


@dataclass(frozen=True, slots=True)
class OutputFormat:
    """How a table of loads is to be read."""

    trucks: Annotated[Path | None, typer.Option(help="A table of bodies, for loads with a height.")] = None
    column: Annotated[
        list[str] | None, typer.Option(metavar="HEADING=NAME", help="What a column is: Netto=weight_kg.")
    ] = None
    encoding: Annotated[str, typer.Option(help="Of CSV files, such as cp1252 or utf-16.")] = "utf-8"
    sheet: Annotated[str | None, typer.Option(help="Where a workbook has several such tables.")] = None

    def table(self, file: Path) -> "LoadTable":
        from pickline.gate.columns import column_for
        from pickline.gate.loads import LoadTable, read_trucks
        from pickline.tables import Dialect, plain

        renamed = {text.rpartition("=")[0]: text.rpartition("=")[2] for text in self.column or ()}
        for heading, name in renamed.items():
            if not heading or not (name == "none" or column_for(plain(name))):
                remedy = "Give a heading and its meaning, as in Netto=weight_kg."
                raise PicklineError(f"--column is {heading}={name}. {remedy}")
        gc.freeze()  # or each batch of rows would have the collector walk every imported module
        return LoadTable(file, Dialect(self.encoding, renamed, self.sheet), read_trucks(self.trucks, self.encoding))


gate = typer.Typer(help="Judge truck loads, by weight and by photo.", no_args_is_help=True, rich_markup_mode=None)


@gate.command()
@grouped
def fit(
    records: Annotated[Path, typer.Argument(help="Pure loads: weight_t, volume_m3, and kind = inert or non-inert.")],
    out: Out,
    layout: OutputFormat,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Learn the site's bulk densities from its records of pure loads.

    Example: pickline gate fit records.csv --out densities.json --html densities.html
    """
    from pickline.files import write_whole
    from pickline.gate.evaluation import density_charts
    from pickline.gate.records import fit_densities
    from pickline.pages import html_page

    _require_apart([records, layout.trucks], [out, html])
    with _complaints() as complain:
        densities = fit_densities(layout.table(records), complain)
        densities.save(out)
        if html:
            write_whole(html, html_page("Bulk densities", {records.name: density_charts(densities)}).encode())
        counts = {kind: int(each.sum()) for kind, each in densities.counts.items()}
        words = "{}: {inert:,} inert and {non_inert:,} non-inert loads".format(out, **counts)
        print_json({"file": str(out), **counts}) if as_json else print(words)


@gate.command()
@grouped
def judge(
    loads: Annotated[Path, typer.Argument(help="CSV or a workbook, with a weight and a volume for each load.")],
    basis: Basis,
    layout: OutputFormat,
    tariff: TariffFile = None,
    model: Annotated[str | None, typer.Option(help="A segmenter, for the files in the column `photo`.")] = None,
    taxonomy: TaxonomyFile = None,
    csv: Annotated[Path | None, typer.Option(help="Write the decisions to this file instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Accept, reject or inspect each load. Bad rows are named, the rest are judged, and the status is then 1.

    Example: pickline gate judge loads.csv --densities densities.json --inert-above 0.5 --json
    """
    from pickline.files import writing_whole
    from pickline.gate import output
    from pickline.gate.loads import read_loads

    _require_apart([loads, basis.densities, basis.rule, tariff, layout.trucks, taxonomy], [csv])
    judging, inspector = basis.judge(tariff), _inspector(model, taxonomy) if model else None
    table = read_loads(
        layout.table(loads), lambda columns: "the column photo" if model and "photo" not in columns else None
    )
    with _complaints() as complain, writing_whole(csv) if csv else nullcontext() as file:
        for number, columns in enumerate(output.judged(each, loads, judging, inspector, complain) for each in table):
            if file:
                file.write(output.as_csv(columns, headed=number == 0))
            if as_json:
                sys.stdout.buffer.write(output.as_json_lines(columns).encode())
            elif not file:
                sys.stdout.buffer.write(output.as_text(columns, headed=number == 0).encode())


@gate.command()
@grouped
def rule(
    inspected: Inspections,
    out: Out,
    layout: OutputFormat,
    inert_above: Annotated[float, typer.Option(min=0.001, max=0.999, help="The inert share by weight.")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Fit the site's own linear rule to inspected loads.

    Example: pickline gate rule inspected.csv --out rule.json
    """
    from pickline.files import write_whole
    from pickline.gate.records import read_inspected
    from pickline.gate.rule import Rule

    _require_apart([inspected, layout.trucks], [out])
    with _complaints() as complain:
        loads = read_inspected(layout.table(inspected), inert_above, complain)
        fitted = Rule.fit(loads.weight_t, loads.volume_m3, loads.above, inert_above)
        write_whole(out, fitted.model_dump_json(indent=1).encode())
        words = f"{out}: accept above {fitted.t_per_m3:g} t/m³ times the volume, {fitted.offset_t:+g} t"
        print_json(fitted.model_dump()) if as_json else print(words)


@gate.command()
@grouped
def evaluate(
    inspected: Inspections,
    basis: Basis,
    layout: OutputFormat,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Measure the decisions against inspected loads: accuracy, confusion matrix, ROC and AUC.

    Example: pickline gate evaluate inspected.csv --densities densities.json --html gate.html
    """
    from pickline.files import write_whole
    from pickline.gate import evaluation
    from pickline.gate.records import read_inspected

    _require_apart([inspected, basis.densities, basis.rule, layout.trucks], [html])
    judging = basis.judge()
    with _complaints() as complain:
        loads = read_inspected(layout.table(inspected), judging.inert_above, complain)
        result = evaluation.evaluate(judging, loads)
        if html:
            write_whole(html, evaluation.evaluation_page(judging, loads, result).encode())
        print_json(result) if as_json else print_rows(evaluation.rows_of(result))


@gate.command()
@grouped
def inspect(
    photos: Annotated[list[Path], typer.Argument(help="Overhead photos, or folders of them.")],
    model: Annotated[str, typer.Option(help="A segmenter that was trained on the site's loads. None is shipped.")],
    basis: Basis,
    taxonomy: TaxonomyFile = None,
    overlays: Annotated[Path | None, typer.Option(help="A folder for a tinted copy of each photo.")] = None,
    weight_t: Annotated[float | None, typer.Option(help="With --volume-m3, judge one photo's load too.")] = None,
    volume_m3: float | None = None,
    tariff: TariffFile = None,
    as_json: AsJson = False,
) -> None:
    """Give each material's share of the visible load, and the inert share.

    Example: pickline gate inspect truck.jpg --model loads.onnx --overlays overlays --weight-t 9.5 --volume-m3 8
    """
    from pickline.files import write_whole
    from pickline.gate.output import as_text
    from pickline.photos import photos_in, read_photo

    paths, weighed = [photo for given in photos for photo in photos_in(given)], (weight_t, volume_m3) != (None, None)
    if (weighed or basis.densities or basis.rule or tariff) and (None in (weight_t, volume_m3) or len(paths) > 1):
        raise PicklineError("To judge a load too, give one photo, --weight-t and --volume-m3.")
    copies = [overlays and overlays / f"{path.name}.overlay.jpg" for path in paths]
    _require_apart(paths, copies)
    inspector, judging = _inspector(model, taxonomy), basis.judge(tariff) if weighed else None
    with _complaints() as complain:
        for path, copy in zip(paths, copies, strict=True):
            try:
                surface = inspector.inspect(read_photo(path))
            except PicklineError as error:
                complain(str(error))
                continue
            verdict = judging.load(weight_t or 0, volume_m3 or 0, surface.inert) if judging else {}
            if copy:
                write_whole(copy, inspector.overlay(surface))
            words = f"{path}  {surface}" + (
                "\n" + as_text({k: [v] for k, v in verdict.items()}, True)[:-1] if verdict else ""
            )
            print_json({"image": str(path), **verdict, **surface.figures()}) if as_json else print(words)


@gate.command()
def serve(config: Annotated[Path, typer.Argument(help="The gate's TOML file.")]) -> None:
    """Answer weighbridge readings over HTTP and MQTT, journal each decision once, and show them on a page.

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


def _require_apart(inputs: list[Any], outputs: list[Any]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise PicklineError(f"{path} would be written over another of this command's files. Give another name.")
        taken.add(path.resolve())


@contextmanager
def _complaints() -> Iterator[Callable[[str], None]]:
    """The status is 1 if there were any."""
    count = 0

    def complain(text: str) -> None:
        nonlocal count
        count += 1
        sys.stderr.write(f"{text}\n")

    yield complain
    if count:
        raise PicklineError(f"{count:,} could not be used. All the others were.")
