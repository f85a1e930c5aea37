"""The commands that read photos. The usual folder has 30."""

from pathlib import Path

from benchmarks.commands.inputs import labelled_photos
from benchmarks.commands.timing import command


def measure(folder: Path) -> None:
    for count in (3, 300):
        dataset = labelled_photos(folder, count)
        photos = dataset / "train"
        out = folder / f"out-{count}"
        out.mkdir()
        for title, arguments in {
            "predict --save": ("predict", photos, "--json", "--save", out / "drawn"),
            "evaluate": ("evaluate", dataset, "--split", "train", "--json"),
            "gate inspect": ("gate", "inspect", photos, "--model", "segmenter", "--json"),
            "data stats": ("data", "stats", dataset, "--out", out / "stats.html"),
            "data check --exact": ("data", "check", dataset, "--exact"),
            "data split --exact": ("data", "split", dataset, "--exact", "--out", out / "split"),
            "data blur --no-faces": ("data", "blur", dataset, "--no-faces", "--out", out / "blurred"),
        }.items():
            command(f"{title}, {count} photos", *arguments)
