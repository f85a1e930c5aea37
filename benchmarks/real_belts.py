"""The count and the names that `pickline run` gives on the real belts, and on their variants.

    python benchmarks/real_belts.py $PICKLINE_DATA runs/real-belts [--belts green bolts]

The variants show other people's videos, so their folder is to stay out of the repository.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from pickline.cli.common import print_rows

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support.real_belts import COUNTS, VARIANTS, pieces_by_run, real_belt


def main(data: Path, folder: Path, belts: list[str]) -> None:
    rows: list[tuple[object, ...]] = [("belt", "variant", "true", "counted", "names")]
    exact = 0
    for belt in belts:
        for variant in VARIANTS:
            print(f"Running {belt}, {variant}", file=sys.stderr)
            _, config = real_belt(data, belt, variant, folder)
            names = Counter(piece["material"] for piece in pieces_by_run(config))
            listed = ", ".join(f"{count} {name}" for name, count in sorted(names.items()))
            rows.append((belt, variant, COUNTS[belt], names.total(), listed))
            exact += names.total() == COUNTS[belt]
    print_rows(rows)
    print(f"The count is exact in {exact} of {len(rows) - 1}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--belts", nargs="+", choices=COUNTS, default=list(COUNTS))
    main(**vars(parser.parse_args()))
