"""The gate on simulated records: its agreement with the paper's traversal, and its speed through each interface.

python -m benchmarks.gate [oracle | speed]
"""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import closing
from pathlib import Path

import numpy as np

from pickline.gate.densities import Densities
from pickline.gate.judge import Judge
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
        densities, errors, started_s = Densities(counts_of(*pure)), [], time.monotonic()
        loads = np.geomspace(min(map(min, pure)) + 0.03, max(map(max, pure)) - 0.03, 12)
        for density in loads:
            volume_m3 = round(min(20, 12 / density), 2)
            weight_t = round(density * volume_m3, 2)
            true = traversal(densities.counts, weight_t, volume_m3, THRESHOLDS)
            own = [Judge(densities, share).load(weight_t, volume_m3)["probability"] for share in THRESHOLDS]
            errors.append(abs(np.subtract(own, true)).max())
        print(f"{name}: worst error {max(errors):.4f}, at {loads[np.argmax(errors)]:.3f} t/m³", end="; ")
        print(f"the traversal took {(time.monotonic() - started_s) / len(loads):.2f} s a load")


def timed(title: str, *arguments: object) -> None:
    started_s = time.monotonic()
    command = [sys.executable, "-m", "pickline", "gate", *map(str, arguments)]
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output) as process:
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kb = int(status.split("VmHWM:")[1].split()[0]) if "VmHWM" in status else peak_kb
            time.sleep(0.02)
    assert process.returncode == os.EX_OK
    print(f"{title}: {time.monotonic() - started_s:.2f} s, {peak_kb / 1000:.0f} MB")


def speeds(folder: Path) -> None:
    pure, fitted = np.concatenate(pure_densities(2_150_000)), folder / "densities.json"
    volumes = np.random.default_rng(0).uniform(4, 20, len(pure))
    kinds = ["inert"] * 2_150_000 + ["non-inert"] * 2_150_000
    rows = map("{:.2f},{:.2f},{}\n".format, (pure * volumes).tolist(), volumes.tolist(), kinds)
    (folder / "records.csv").write_text("weight_t,volume_m3,kind\n" + "".join(rows))
    weights, volumes = (each.tolist() for each in mixed_loads(1_000_000)[:2])
    plain = list(map("T{},{:.2f},{:.2f}\n".format, range(len(weights)), weights, volumes))
    (folder / "loads.csv").write_text("id,weight_t,volume_m3\n" + "".join(plain))
    (folder / "few.csv").write_text("id,weight_t,volume_m3\n" + "".join(plain[:10]))
    german = "".join(f"{14_000 + 1000 * w:,.0f};14,000;{v:.2f}\n" for w, v in zip(weights, volumes, strict=True))
    (folder / "german.csv").write_text("Gross (kg);Tare (kg);m³\n" + german.translate({44: 46, 46: 44}))
    timed("fit 4.3 million records", "fit", folder / "records.csv", "--out", fitted)
    for title, file, *options in (
        ("ten rows", "few.csv", "--json"),
        ("a million rows, as JSON", "loads.csv", "--json"),
        ("a million rows, as text", "loads.csv"),
        ("a million rows, as CSV", "loads.csv", "--csv", folder / "out.csv"),
        ("a million rows, in and out with thousands marks", "german.csv", "--json"),
    ):
        timed(f"judge {title}", "judge", folder / file, "--densities", fitted, *options)
    judge = Judge(Densities.load(fitted))
    print(f"one load from Python: {timeit.timeit(lambda: judge.load(9.3, 11.2), number=1000):.3f} ms")
    (folder / "gate.toml").write_text(f'name = "g"\ndensities = "{fitted}"\nconsole.port = {(port := free_port())}')
    with closing(Server([sys.executable, "-m", "pickline", "gate", "serve", folder / "gate.toml"], port)):
        connection, stamps = http.client.HTTPConnection("127.0.0.1", port), []
        for number in range(501):
            body = json.dumps({"id": number, "weight_t": weights[number], "volume_m3": volumes[number]}).encode()
            connection.request("POST", "/api/readings", body, {"Content-Type": "application/json"})
            assert b"decision" in connection.getresponse().read()
            stamps.append(time.monotonic())
    print(
        "one reading over HTTP, journalled: median {:.1f} ms, p99 {:.1f}".format(
            *np.percentile(np.diff(stamps) * 1000, [50, 99])
        )
    )


if __name__ == "__main__":
    if "speed" not in sys.argv:
        against_the_traversal()
    if "oracle" not in sys.argv:
        with tempfile.TemporaryDirectory() as name:
            speeds(Path(name))
