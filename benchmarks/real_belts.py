"""The count and the names that `pickline run` gives on the real belts and their variants, beside ByteTrack's counts.

    python -m benchmarks.real_belts $PICKLINE_DATA runs/real-belts [--belts green bolts]

The variants show other people's videos, so their folder is to stay out of the repository.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from benchmarks.byte_track import counted_by_track
from pickline.cli.common import print_rows
from pickline.daemon.config_file import load_config
from tests.support.real_belts import COUNTS, VARIANTS, pieces_by_run, real_belt

COUNTERS = "pickline", "ByteTrack's tracks", "those that cross the middle"


def main(data: Path, folder: Path, belts: list[str]) -> None:
    rows: list[tuple[object, ...]] = [("belt", "variant", "true", *COUNTERS, "names")]
    errors = Counter[str]()
    for belt in belts:
        for variant in VARIANTS:
            print(f"Running {belt}, {variant}", file=sys.stderr)
            _, config = real_belt(data, belt, variant, folder)
            names = Counter(piece["material"] for piece in pieces_by_run(config))
            peer = counted_by_track(load_config(config))
            counts = names.total(), peer.tracks, peer.crossings
            listed = ", ".join(f"{count} {name}" for name, count in sorted(names.items()))
            rows.append((belt, variant, COUNTS[belt], *counts, listed))
            errors.update({who: abs(count - COUNTS[belt]) for who, count in zip(COUNTERS, counts, strict=True)})
    print_rows([*rows, ("errors", "", "", *(errors[who] for who in COUNTERS), "")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--belts", nargs="+", choices=COUNTS, default=list(COUNTS))
    main(**vars(parser.parse_args()))
