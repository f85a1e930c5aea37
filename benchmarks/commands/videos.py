"""The commands that read a whole video. The usual one is 15 s of 720p."""

from pathlib import Path

from benchmarks.commands.inputs import clip, repeated
from benchmarks.commands.timing import command

SMALL_S = 5
LONG_S = 150


def measure(folder: Path) -> None:
    small = clip(folder, (1280, 720), SMALL_S)
    for seconds, video in ((SMALL_S, small), (LONG_S, repeated(small, LONG_S // SMALL_S))):
        about = f"{seconds} s of 720p"
        line = small.with_suffix(".toml"), "--source", video
        command(f"try, {about}", "try", video, "--out", folder / f"try-{seconds}")
        command(f"run, {about}", "run", *line)
        command(f"run --video, {about}", "run", *line, "--video", folder / "annotated.mp4")
        examples = folder / f"{seconds}.sqlite"
        command(f"teach, a batch in {about}", "teach", "wood", "--line", *line, "--examples", examples)
