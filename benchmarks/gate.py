"""The gate on simulated records: its agreement with the paper's traversal, and its speed through each interface.

python -m benchmarks.gate [oracle | speed]
"""

import http.client
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl

from pickline.gate.densities import Densities
from pickline.gate.journal import APPLICATION_ID, FILE, MIGRATIONS, GateJournal
from pickline.gate.judge import Judge
from pickline.journal.database import open_database
from pickline.twin.broker import free_port
from tests.support.loads import counts_of, mixed_loads, pure_densities, traversal
from tests.support.peers import Server

THRESHOLDS = [0.05, 0.2, 0.333, 0.5, 0.53, 0.7, 0.8, 0.9, 0.95, 0.99]


def against_the_traversal() -> None:
    rng = np.random.default_rng(0)
    sites = {
        "2 million records of each kind": pure_densities(2_000_000),
        "300 of each": pure_densities(300),
        "narrow distributions": (rng.normal(1.6, 0.05, 5000), rng.normal(0.3, 0.02, 5000)),
    }
    for name, pure in sites.items():
        densities = Densities(counts_of(*pure))
        errors = []
        started_s = time.monotonic()
        loads = np.geomspace(min(map(min, pure)) + 0.03, max(map(max, pure)) - 0.03, 12)
        for density in loads:
            volume_m3 = round(min(20, 12 / density), 2)
            weight_t = round(density * volume_m3, 2)
            true = traversal(densities.counts, weight_t, volume_m3, THRESHOLDS)
            own = [Judge(densities, share).load(weight_t, volume_m3)["probability"] for share in THRESHOLDS]
            errors.append(abs(np.subtract(own, true)).max())
        print(f"{name}: worst error {max(errors):.4f}, at {loads[np.argmax(errors)]:.3f} t/m³", end="; ")
        print(f"the traversal took {(time.monotonic() - started_s) / len(loads):.2f} s a load")


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(title: str, *arguments: object) -> None:
    """From the command's start to its exit. The memory is read from /proc, as rusage would count this process's."""
    before_s = children_cpu_s()
    command = [sys.executable, "-m", "pickline", "gate", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if "VmHWM" in status:
                peak_kb = int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.05)
    assert process.returncode == 0
    print(f"{title}: {children_cpu_s() - before_s:.2f} s of CPU, {peak_kb / 1000:.0f} MB", flush=True)


def write_tables(folder: Path, count: int) -> None:
    densities = np.concatenate(pure_densities(count // 2))
    kinds = ["inert"] * (count // 2) + ["non-inert"] * (count // 2)
    weights, volumes, shares = (each.tolist() for each in mixed_loads(count))
    records = map("{:.2f},{:.2f},{}\n".format, (densities * volumes).tolist(), volumes, kinds)
    (folder / "records.csv").write_text("weight_t,volume_m3,kind\n" + "".join(records))
    loads = map("T{},{:.2f},{:.2f},{:.2f}\n".format, range(count), weights, volumes, shares)
    (folder / "loads.csv").write_text("id,weight_t,volume_m3,inert_share\n" + "".join(loads))
    english = "".join(f"{14_000 + 1000 * w:,.0f};14,000;{v:.2f}\n" for w, v in zip(weights, volumes, strict=True))
    (folder / "german.csv").write_text("Gross (kg);Tare (kg);m³\n" + english.translate(str.maketrans(",.", ".,")))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["weight_t", "volume_m3"])
    for row in zip(weights[: count // 10], volumes, strict=False):
        sheet.append([round(number, 2) for number in row])
    book.save(folder / "loads.xlsx")


def time_commands(folder: Path, count: int) -> None:
    write_tables(folder, count)
    loads = folder / "loads.csv"
    basis = "--densities", folder / "densities.json"
    timed(f"fit, {count:,} rows", "fit", folder / "records.csv", "--out", basis[1])
    timed(f"judge, {count:,} rows, as JSON", "judge", loads, *basis, "--json")
    timed(f"judge, {count:,} rows, as text", "judge", loads, *basis)
    timed(f"judge, {count:,} rows, as CSV", "judge", loads, *basis, "--csv", folder / "out.csv")
    timed(f"judge, {count:,} rows with thousands marks, as JSON", "judge", folder / "german.csv", *basis, "--json")
    timed(f"judge, a workbook of {count // 10:,} rows, as JSON", "judge", folder / "loads.xlsx", *basis, "--json")
    timed(f"rule, {count:,} rows", "rule", loads, "--out", folder / "rule.json")
    timed(f"evaluate, {count:,} rows, with its report", "evaluate", loads, *basis, "--html", folder / "gate.html")


def time_journal(folder: Path, judge: Judge, count: int) -> None:
    """Of a version 1 journal: its upgrade, and then the search that reads every ticket."""
    started_s = time.process_time()
    for _ in range(1000):
        verdict = judge.load(9.3, 11.2)
    print(f"one load from Python: {time.process_time() - started_s:.3f} ms of CPU")
    answer = json.dumps({"id": "TICKET", "unix_ms": 0, "truck": "AB 12"} | verdict)
    rows = ((f"T{number}", answer.replace("TICKET", f"T{number}")) for number in range(count))
    with closing(open_database(folder / FILE, APPLICATION_ID, MIGRATIONS[:1])) as database, database:
        database.executemany("INSERT INTO decisions VALUES (NULL, ?, '{}', ?)", rows)
    started_s = time.process_time()
    with closing(GateJournal(folder)) as journal, journal.reading() as tables:
        print(f"upgrading a journal of {count:,} tickets: {time.process_time() - started_s:.2f} s of CPU")
        for title, search in (("the latest 50", ""), ("a search that finds nothing", "none")):
            started_s = time.process_time()
            tables.latest(50, search)
            print(f"{title}: {1000 * (time.process_time() - started_s):.0f} ms of CPU")


def time_readings(folder: Path) -> None:
    port = free_port()
    config = folder / "gate.toml"
    config.write_text(f'name = "g"\ndensities = "densities.json"\nstate_dir = "."\nconsole.port = {port}')
    with closing(Server([sys.executable, "-m", "pickline", "gate", "serve", config], port)):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        stamps = []
        for number in range(501):
            body = json.dumps({"id": number, "weight_t": 3 + number / 50, "volume_m3": 10}).encode()
            connection.request("POST", "/api/readings", body, {"Content-Type": "application/json"})
            assert b"decision" in connection.getresponse().read()
            stamps.append(time.monotonic())
    median_ms, p99_ms = np.percentile(np.diff(stamps) * 1000, [50, 99])
    print(f"one reading over HTTP, into that journal: median {median_ms:.1f} ms, p99 {p99_ms:.1f} ms")


def speeds(folder: Path) -> None:
    for count in (1000, 1_000_000):
        time_commands(folder, count)
    time_journal(folder, Judge(Densities.load(folder / "densities.json")), 1_000_000)
    time_readings(folder)


if __name__ == "__main__":
    if "speed" not in sys.argv:
        against_the_traversal()
    if "oracle" not in sys.argv:
        with tempfile.TemporaryDirectory() as name:
            speeds(Path(name))
