"""`pickline report` over a month of ten million simulated pieces.

python -m benchmarks.report
"""

import tempfile
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

from pickline.journal.schema import FILE, QUARTER_MS, open_journal
from tests.daemon.test_config import EXAMPLE
from tests.support.peers import pickline

PIECES, DAYS = 10_000_000, 31
FILLING = f"""
PRAGMA journal_mode = OFF;
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {PIECES})
INSERT INTO pieces SELECT NULL, printf('0123456789ab-%08d', n), {{}} + n * {DAYS * 86_400_000} / {PIECES},
    'material ' || (n % 10), 0.9, n, 200, 60, 50, 20, 2000, 0.1,
    iif(n % 7 < 3, 'skipped', iif(n % 7 < 6, 'picked', 'missed')), iif(n % 7 < 3, 'reason ' || (n % 7), NULL), NULL, 2
FROM numbers;
INSERT INTO sums SELECT unix_ms / {QUARTER_MS}, material, state, coalesce(reason, ''), count(*), count(*),
    sum(mass_kg), sum(value) FROM pieces GROUP BY 1, 2, 3, 4;
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "line.toml").write_text(EXAMPLE)
        Path(folder, "line1.state").mkdir()
        with closing(open_journal(Path(folder, "line1.state", FILE))) as journal:
            journal.executescript(FILLING.format(round(datetime(2027, 1, 1).timestamp() * 1000)))
        for by in ("day", "hour"):
            started_s, month = time.monotonic(), ["--from", "2027-01-01", "--to", "2027-01-31", "--by", by]
            result = pickline(
                "report", "line.toml", *month, "--html", "r.html", "--csv", "r.csv", cwd=folder, check=True
            )
            print(f"by {by}: {time.monotonic() - started_s:.2f} s; {result.stdout.splitlines()[0]}")
