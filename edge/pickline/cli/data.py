"""Commands that prepare a dataset."""

import logging
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import AsJson, counted, print_json, print_rows, progress
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.datasets.curation.inventory import Inventory
    from pickline.datasets.curation.links import PhotoLink

log = logging.getLogger(__name__)

Data = Annotated[
    Path, typer.Argument(help="Photos: COCO, YOLO, VOC, LabelMe, VIA, masks, a folder for each class, or unlabelled.")
]
Out = Annotated[Path, typer.Option(help="A new folder for the copy.")]
Similarity = Annotated[
    float | None, typer.Option(min=0.5, max=1, help="Two photos that are this similar count as alike. Default: 0.92.")
]
WithinM = Annotated[
    float | None,
    typer.Option(min=0, help="Photos whose GPS positions are further apart than this are never alike. Default: 500."),
]
Exact = Annotated[
    bool,
    typer.Option("--exact", help="Compare no pictures: go by identical files and clusterID. Needs no train extra."),
]

data = typer.Typer(
    help="Label, split, check, describe or blur a dataset.\n\nExample: pickline data check my-plant",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@data.command()
def split(
    data: Data,
    out: Out,
    valid: Annotated[
        float, typer.Option(min=0.01, max=0.5, help="The share of the photos that goes to `valid`.")
    ] = 0.2,
    test: Annotated[
        float | None,
        typer.Option(
            min=0, max=0.4, help="The share that goes to `test`. Default: 0.1 if DATA has a test split, else 0."
        ),
    ] = None,
    random: Annotated[
        bool,
        typer.Option(
            "--random", help="Shuffle the photos one by one, so that alike photos can land in different splits."
        ),
    ] = False,
    exact: Exact = False,
    similarity: Similarity = None,
    within_m: WithinM = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another split.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Copy all photos into new splits for training and testing.

    Photos that are alike go to the same split. Each split gets its share of every class.

    Example: pickline data split my-plant --out my-plant-split
    """
    from pickline.datasets.curation.splitting import each_photo_once, split_dataset
    from pickline.datasets.curation.stats import counts_table

    inventory = each_photo_once(_inventory(data, out).sound())
    test = 0.1 * ("test" in inventory.source.splits) if test is None else test
    shares = {"train": 1 - valid - test, "valid": valid} | ({"test": test} if test else {})
    links = None if random else _links(inventory, exact, similarity, within_m)
    result = split_dataset(inventory, links, shares, seed, out, progress)
    for name, counts in result["splits"].items():
        missing = [material for material, count in counts["pieces"].items() if not count]
        if missing:
            log.warning("%s has no %s. Add photos of other scenes that show it.", name, ", ".join(missing))
    if as_json:
        print_json(result)
        return
    print("{out}: {photos} photos in {clusters} clusters, the largest of {largest_cluster}".format(**result))
    print_rows(counts_table(result["splits"]))
    cut = result["beside_a_cut"]
    if cut:
        print(f"A cluster was too large, and was cut. Photos that are now like one in another split: {len(cut)}.")
        print("--json names them. They make a model score too well, so test it on another recording if you can.")


@data.command()
def check(
    data: Data, exact: Exact = False, similarity: Similarity = None, within_m: WithinM = None, as_json: AsJson = False
) -> None:
    """Find damaged or empty label files, leaks between splits, conflicting or doubled labels, and boxes outside.

    The exit status is 1 if there are any. Photos that are only `alike`, with other pieces in them, do not count.

    Example: pickline data check my-plant
    """
    from pickline.datasets.curation.checks import ALIKE, problems_in

    inventory = _inventory(data)
    problems = problems_in(inventory, _links(inventory, exact, similarity, within_m))
    counts = dict(Counter(problem.kind for problem in problems))
    if as_json:
        print_json({"photos": len(inventory.items), "counts": counts, "problems": list(map(asdict, problems))})
    else:
        for problem in problems:
            print(": ".join(filter(None, [problem.kind, " and ".join(problem.photos), problem.detail])))
        print(f"{len(inventory.items)} photos. Problems: {counted(counts)}.")
    raise typer.Exit(1 if counts.keys() - {ALIKE} else 0)


@data.command()
def stats(
    data: Data,
    out: Annotated[Path, typer.Option(help="The HTML file to write the plots to.")] = Path("stats.html"),
    as_json: AsJson = False,
) -> None:
    """Count and plot the classes, the sizes, and the pieces in a photo.

    Example: pickline data stats my-plant --out my-plant.html
    """
    from pickline.datasets.curation.stats import counts_table, statistics, write_plots

    figures = statistics(_inventory(data).sound().items)
    write_plots(figures, out)
    if as_json:
        print_json(figures | {"plots": str(out)})
        return
    print_rows(counts_table(figures["splits"]))
    print(f"Plots: {out}")


@data.command()
def blur(
    data: Data,
    out: Out,
    hide: Annotated[
        list[str] | None,
        typer.Option(
            help="Hide the regions with this label too. Always hidden: face, person, number plate, logo, private, blur."
        ),
    ] = None,
    faces: Annotated[bool, typer.Option(help="Find and hide faces. This needs the train extra.")] = True,
    as_json: AsJson = False,
) -> None:
    """Copy a dataset with faces and private regions hidden, and with no location data in its photos.

    Example: pickline data blur my-site --out my-site-public --hide window
    """
    from pickline.datasets.curation.blurring import blur_dataset
    from pickline.datasets.curation.private_regions import find_private_regions
    from pickline.datasets.curation.writing import require_room
    from pickline.datasets.formats.layout import root_of
    from pickline.extras import extra

    require_room(out, root_of(data))
    private = find_private_regions(data, hide or (), progress)
    result = blur_dataset(private, extra("find_faces") if faces else None, out, progress)
    if as_json:
        print_json(result)
        return
    for name, boxes in result["faces"].items():
        print(f"{name}: hid a face at {', '.join(map(str, boxes))}")
    print("{out}: {photos} photos, all without tags; {positions_removed} had a GPS position.".format(**result))
    print(f"Hidden: {sum(map(len, result['faces'].values()))} faces and {result['marked_regions']} labelled regions.")
    print(f"Not found by itself: {result['not_found_by_itself']}.")
    print("Look through the copy before you share it. Label what is left as `private` in LabelMe, and run this again.")


def _inventory(data: Path, out: Path | None = None) -> "Inventory":
    """A taken `out` is refused before the work starts."""
    from pickline.datasets.curation.inventory import take_inventory
    from pickline.datasets.curation.writing import require_room
    from pickline.datasets.formats.layout import LabelSource

    source = LabelSource(data)
    if out:
        require_room(out, source.root)
    return take_inventory(source, progress)


def _links(inventory: "Inventory", exact: bool, similarity: float | None, within_m: float | None) -> list["PhotoLink"]:
    from pickline.datasets.curation.links import ALIKE, WITHIN_M
    from pickline.datasets.curation.similarity import find_links
    from pickline.extras import extra

    try:
        embed = None if exact else extra("embed")
    except PicklineError as error:
        raise PicklineError(f"{error}\nOr give --exact, which finds identical files only.") from error
    return find_links(inventory, embed, similarity or ALIKE, WITHIN_M if within_m is None else within_m, progress)
