"""`pickline report` over a month of ten million simulated pieces.

python -m benchmarks.report
"""

import tempfile
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from pickline.journal.schema import FILE, QUARTER_MS, open_journal
from tests.config.test_schema import EXAMPLE
from tests.support.peers import pickline

FILLING = """
PRAGMA journal_mode = OFF;
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {pieces})
INSERT INTO pieces (number, id, unix_ms, material, score, belt_mm, y_mm, length_mm, width_mm, height_mm, area_mm2,
    mass_kg, state, reason, picker, value)
SELECT NULL, printf('0123456789ab-%08d', n), {first_ms} + n * {span_ms} / {pieces},
    'material ' || (n % 10), 0.9, n, 200, 60, 50, 20, 2000, 0.1,
    iif(n % 7 < 3, 'skipped', iif(n % 7 < 6, 'picked', 'missed')), iif(n % 7 < 3, 'reason ' || (n % 7), NULL), NULL, 2
FROM numbers;
INSERT INTO sums SELECT unix_ms / {quarter_ms}, material, state, coalesce(reason, ''), count(*), count(*),
    sum(mass_kg), sum(value) FROM pieces GROUP BY 1, 2, 3, 4;
"""


def fill_journal(state_dir: Path, pieces: int, days: int, until_now: bool = False) -> None:
    """It begins on 1 January 2027, unless it is to end now."""
    first = datetime.now() - timedelta(days) if until_now else datetime(2027, 1, 1)
    times = {"first_ms": round(first.timestamp() * 1000), "span_ms": days * 86_400_000, "quarter_ms": QUARTER_MS}
    state_dir.mkdir()
    with closing(open_journal(state_dir / FILE)) as journal:
        journal.executescript(FILLING.format(pieces=pieces, **times))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "line.toml").write_text(EXAMPLE)
        fill_journal(Path(folder, "line1.state"), pieces=10_000_000, days=31)
        for by in ("day", "hour"):
            started_s, month = time.monotonic(), ["--from", "2027-01-01", "--to", "2027-01-31", "--by", by]
            result = pickline(
                "report", "line.toml", *month, "--html", "r.html", "--csv", "r.csv", cwd=folder, check=True
            )
            print(f"by {by}: {time.monotonic() - started_s:.2f} s; {result.stdout.splitlines()[0]}")
