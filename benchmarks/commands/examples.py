"""Teaching from labelled photos, and the commands that look after the examples. The usual file has 500."""

from pathlib import Path

from benchmarks.commands.inputs import PIECES_PER_PHOTO, clip, labelled_photos, plant_line
from benchmarks.commands.timing import command, until_ready


def measure(folder: Path) -> None:
    video = clip(folder, (1280, 720), 1)
    for photos in (3, 250):
        about = f"{photos * PIECES_PER_PHOTO:,} examples"
        file = folder / f"{photos}.sqlite"
        copy = folder / f"{photos}-copy.sqlite"
        command(
            f"teach --labelled, {about}", "teach", "--labelled", labelled_photos(folder, photos), "--examples", file
        )
        for title, arguments in {
            "list": ("list", file),
            "list --sheet": ("list", file, "--sheet", folder / "sheet.jpg"),
            "check": ("check", file),
            "remove": ("remove", file, "--material", "brick"),
            "undo": ("undo", file),
            "copy": ("copy", file, copy),
        }.items():
            command(f"examples {title}, {about}", "examples", *arguments)
        until_ready(f"run with {about}, until it is ready", plant_line(video, model={"examples": str(file)}))
        until_ready(f"run, the first start with {about} copied", plant_line(video, model={"examples": str(copy)}))
