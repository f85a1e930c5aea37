"""`pickline report` over a month of ten million simulated pieces, and the History of ten months.

python -m benchmarks.report
"""

import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from datetime import time as time_of_day
from functools import partial
from pathlib import Path

from pickline.journal.database import open_database
from pickline.journal.history import read_history
from pickline.journal.schema import APPLICATION_ID, FILE, MIGRATIONS, QUARTER_MS, open_journal
from tests.config.test_schema import EXAMPLE
from tests.support.peers import pickline

SHIFTS = {"early": time_of_day(6), "late": time_of_day(14), "night": time_of_day(22)}
SUMS_PER_QUARTER = 50
# Reports read only the sums, so no pieces are written. Each quarter has ten materials that end in five ways.
FILLING = """
PRAGMA journal_mode = OFF;
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {rows})
INSERT INTO sums SELECT {first} + n / 50, 'material ' || (n / 5 % 10),
    iif(n % 5 = 0, 'missed', iif(n % 5 = 1, 'picked', 'skipped')), iif(n % 5 > 1, 'reason ' || (n % 5), ''),
    {each}, {each}, 0.1 * {each}, 2 * {each}
FROM numbers;
"""


def fill_journal(state_dir: Path, pieces: int, days: int, until_now: bool = False, upgraded: bool = True) -> None:
    """With about so many pieces. It begins on 1 January 2027, unless it is to end now."""
    first = datetime.now() - timedelta(days) if until_now else datetime(2027, 1, 1)
    rows = days * 96 * SUMS_PER_QUARTER
    sizes = {"first": round(first.timestamp() * 1000) // QUARTER_MS, "rows": rows, "each": -(-pieces // rows)}
    state_dir.mkdir()
    with closing(open_database(state_dir / FILE, APPLICATION_ID, MIGRATIONS[:2])) as journal:
        journal.executescript(FILLING.format(**sizes))
    if upgraded:
        open_journal(state_dir / FILE).close()


def cpu_ms(work: Callable[[], object], repeats: int = 3) -> int:
    seconds = []
    for _ in range(repeats):
        started_s = time.process_time()
        work()
        seconds.append(time.process_time() - started_s)
    return round(1000 * statistics.median(seconds))


def time_the_command(folder: Path) -> None:
    (folder / "line.toml").write_text(EXAMPLE)
    fill_journal(folder / "line1.state", pieces=10_000_000, days=31)
    for by in ("day", "hour"):
        month = ["--from", "2027-01-01", "--to", "2027-01-31", "--by", by]
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        result = pickline("report", "line.toml", *month, "--html", "r.html", "--csv", "r.csv", cwd=folder, check=True)
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
        print(f"a month's report by {by}: {cpu_s:.2f} s of CPU; {result.stdout.splitlines()[0]}")


def time_the_history(state_dir: Path) -> None:
    fill_journal(state_dir, pieces=100_000_000, days=305, upgraded=False)
    ten_months = partial(read_history, str(state_dir), datetime(2027, 1, 1), datetime(2027, 11, 2), shifts=SHIFTS)
    print(f"ten months by day, from a journal of version 2: {cpu_ms(partial(ten_months, 'day'))} ms of CPU")
    print(f"its upgrade, once: {cpu_ms(lambda: open_journal(state_dir / FILE).close(), 1)} ms of CPU")
    for by in ("day", "shift"):
        print(f"ten months by {by}: {cpu_ms(partial(ten_months, by))} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        time_the_command(Path(name))
        time_the_history(Path(name, "ten-months"))
