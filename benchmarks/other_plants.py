"""The shipped models, with default settings, on photos of other plants and on belts that are hard to count.

python -m benchmarks.other_plants $PICKLINE_DATA
"""

import sys
from collections import Counter
from pathlib import Path

from pickline.cli.common import print_rows
from tests.support import hard_belts
from tests.support.other_plants import predicted

ROWS_TRIED = 5


def on_photos(data: Path) -> None:
    stacked = predicted(data / "stacked-belt")
    packaging = predicted(data / "packaging-belt")
    minerals = {"brick", "concrete"}
    print_rows(
        [
            ("valid photos", "", "target"),
            ("stacked-belt: found", f"{stacked.found:.1%}", "90% or more"),
            ("findings a label", f"{stacked.findings_a_label:.2f}", "1.3 or fewer"),
            ("brick and concrete named right", f"{stacked.right(minerals):.1%}", "60% or more"),
            ("brick and concrete named wrong", f"{stacked.wrong(minerals):.1%}", "10% or less"),
            ("wood and rubber called a mineral", f"{stacked.called_mineral({'wood', 'rubber'}):.1%}", "5% or less"),
            ("packaging-belt: found", f"{packaging.found:.1%}", "80% or more"),
            ("packages called a mineral", f"{packaging.called_mineral():.1%}", "2% or less"),
        ]
    )
    given = Counter[str]()
    right = Counter[str]()
    for (material, name), count in (stacked.names + packaging.names).items():
        given[name] += count
        right[name] += count * (material == name)
    names = sorted(set(given) - {None, "unknown"})
    print_rows([("\nname", "given", "precision"), *((n, given[n], f"{right[n] / given[n]:.0%}") for n in names)])


def on_the_line(data: Path) -> None:
    rows: list[tuple[object, ...]] = [("\nsimulated belt", "pieces", "found", "twice", "ghosts", "right", "wrong")]
    belts = [("Cyprus photos", hard_belts.scrolled_photos(data), times) for times in (1, 4)]
    belts.append(("the photos whole, 1024 mm wide", hard_belts.scrolled_photos(data, None), 1))
    belts.append(("scattered, 1200 mm wide", hard_belts.wide_belt(data), 1))
    for name, overlap_mm in (("touching", 0), ("overlapping by 10 mm", 10)):
        belts += [(f"{name}, seed {n}", hard_belts.touching_rows(data, n, overlap_mm), 1) for n in range(ROWS_TRIED)]
    for name, scenario, times in belts:
        score, wrong = hard_belts.counted(scenario, times)
        counts = score.pieces, score.found, score.doubled, score.ghosts, score.named_right, wrong
        rows.append((name if times == 1 else f"{name}, every length times {times}", *counts))
    rows += [(f"bare, with a {kind}", 0, 0, 0, hard_belts.on_bare_belt(kind), 0, 0) for kind in hard_belts.BARE]
    print_rows(rows)


if __name__ == "__main__":
    on_photos(Path(sys.argv[1]))
    on_the_line(Path(sys.argv[1]))
