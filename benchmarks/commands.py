"""Each command, start-up included, on a small input and on ten times the usual one; then the interfaces.

    python -m benchmarks.commands [start | photos | reports | cameras | gate | console | links]...

All inputs are simulated. The line itself, the gate's largest tables and the pick's way over MQTT have benchmarks of
their own.
"""

import http.client
import itertools
import json
import queue
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import numpy as np
import openpyxl

from benchmarks.report import fill_journal
from pickline.gate.densities import Densities
from pickline.twin.broker import free_port
from pickline.twin.camera import Optics
from pickline.twin.clip import save_clip
from pickline.twin.scenario import Scenario, ScenarioSettings
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection
from pickline_bridge.link import Link, PickerEnd
from pickline_bridge.messages import Outcome
from pickline_bridge.modbus import ModbusLink
from pickline_bridge.plc import ModbusPickerEnd
from pickline_bridge.serial import SerialLink, SerialPickerEnd
from tests.calibration.test_calibrate import config_for
from tests.config.test_schema import EXAMPLE
from tests.support.board import Port
from tests.support.drawn import write_drawn_dataset
from tests.support.loads import counts_of, mixed_loads, pure_densities
from tests.support.peers import Server, a_pick, eventually, mosquitto, pickline
from tests.support.rig import Rig
from tests.support.sheet_camera import SheetCamera


def command(title: str, *arguments: object, runs: int = 1, statuses: tuple[int, ...] = (0,)) -> None:
    """The median of the runs."""
    seconds = []
    for _ in range(runs):
        before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        result = pickline(*arguments)
        seconds.append(np.subtract((time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])), before))
        assert result.returncode in statuses, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
    print("{:54}{:6.2f} s {:6.2f} s of CPU".format(title, *np.median(seconds, axis=0)), flush=True)


def exchange(title: str, once: Callable[[int], object], count: int = 300) -> None:
    """`once` is given the exchange's number. The first is left out, as it loads what the others need."""
    stamps = []
    for number in range(count + 1):
        once(number)
        stamps.append(time.monotonic())
    median, p99 = np.percentile(np.diff(stamps) * 1000, [50, 99])
    print(f"{title:54}{median:6.2f} ms {p99:6.2f} ms at p99", flush=True)


def start(folder: Path) -> None:
    (line := folder / "line.toml").write_text(EXAMPLE)
    command("--help", "--help", runs=9)
    command("gate judge --help", "gate", "judge", "--help", runs=3)
    command("asyncapi", "asyncapi", runs=3)
    for name in ("disarm", "arm", "recipe", "model", "engines"):
        command(name, name, line, runs=3)
    command("calibrate --sheet", "calibrate", "--sheet", folder / "sheet.pdf")


def photos(folder: Path) -> None:
    (folder / "few").mkdir()
    drawn, many = write_drawn_dataset(folder / "few"), folder / "many"
    (many / "valid").mkdir(parents=True)
    shutil.copy(drawn / "data.yaml", many)
    for number, suffix in itertools.product(range(500), ("jpg", "txt")):
        shutil.copy(drawn / f"train/{number % 12}.{suffix}", many / f"valid/{number}.{suffix}")
    for count, photo, data in ((1, drawn / "valid/100.jpg", drawn), (500, many / "valid", many)):
        command(f"predict, {count} of 1024x640", "predict", photo, "--json")
        command(f"evaluate, {max(count, 2)}", "evaluate", data, "--json")
        command(f"gate inspect, {count}", "gate", "inspect", photo, "--model", "segmenter", "--json")


def reports(folder: Path) -> None:
    (line := folder / "line.toml").write_text(EXAMPLE)
    fill_journal(folder / "line1.state", pieces=900_000, days=310)
    for title, last in (("a day", "2027-01-01"), ("310 days", "2027-11-06")):
        files = "--html", folder / "report.html", "--csv", folder / "report.csv"
        command(f"report, {title}", "report", line, "--from", "2027-01-01", "--to", last, *files)


def cameras(folder: Path) -> None:
    for size in ((1024, 640), (3840, 2160)):
        scenario = Scenario.of(ScenarioSettings(seconds=3), Optics(size, fps=10))
        video = folder / f"{size[0]}.mp4"
        line = save_clip(scenario, itertools.islice(scenario.pictures(), 35), video, scenario.config(video.name, True))
        command("doctor, {}x{}".format(*size), "doctor", line, statuses=(0, 1))
    camera = SheetCamera()
    for step_s in (0.1, 0.01):
        (frames := folder / str(step_s)).mkdir()
        for number, time_s in enumerate([*np.arange(0.2, 1.1, step_s), *np.arange(2, 5, step_s)]):
            cv2.imwrite(str(frames / f"{number}.jpg"), camera.frame(time_s).picture.planes[0])
        command(f"calibrate, {number + 1} frames of 720p", "calibrate", config_for(camera, folder), "--source", frames)


def gate(folder: Path) -> None:
    fitted, table, inspected = folder / "densities.json", folder / "records.csv", folder / "inspected.csv"
    for count in (100, 500_000):
        pure = zip(
            np.concatenate(pure_densities(count // 2)), np.repeat(["inert", "non-inert"], count // 2), strict=True
        )
        table.write_text("weight_t,volume_m3,kind\n" + "".join(f"{10 * each:.2f},10,{kind}\n" for each, kind in pure))
        command(f"gate fit, {count:,}", "gate", "fit", table, "--out", fitted, "--html", folder / "fit.html")
    for count in (100, 100_000):
        rows = [("weight_t", "volume_m3", "inert_share"), *np.column_stack(mixed_loads(count)).round(2).tolist()]
        inspected.write_text("".join("{},{},{}\n".format(*row) for row in rows))
        sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(folder / "loads.xlsx")
        for name, file, *options in (
            ("judge", inspected, "--densities", fitted, "--json"),
            ("judge", folder / "loads.xlsx", "--densities", fitted, "--json"),
            ("rule", inspected, "--out", folder / "rule.json"),
            ("evaluate", inspected, "--densities", fitted, "--html", folder / "gate.html"),
        ):
            command(f"gate {name}, {count:,} in {file.suffix[1:]}", "gate", name, file, *options)


def console(folder: Path) -> None:
    """Beside a running line, whose journal has ten months in it."""
    fill_journal(folder / "test.state", pieces=900_000, days=310, until_now=True)
    with Rig(folder) as rig:
        rig.start()
        rig.expect("piece")
        connection = http.client.HTTPConnection("127.0.0.1", rig.config["console"]["port"])

        def get(path: str) -> None:
            connection.request("GET", path)
            answer = connection.getresponse()
            assert (answer.read() != b"", answer.status) == (True, 200), path

        started_s = time.monotonic()
        get("/")
        print(f"{'console, the first request, which starts it':54}{time.monotonic() - started_s:6.2f} s")
        counts = {"/api/status": 300, "/metrics": 300, "/api/doubts": 100, "/api/picture.jpg": 30}
        for path, count in (counts | {"/api/history?hours=24": 30, "/api/history?hours=7440&by=day": 3}).items():
            exchange(f"GET {path}", lambda _, path=path: get(path), count)


def links(folder: Path) -> None:
    with ExitStack() as stack:
        opened = lambda thing: stack.enter_context(closing(thing))  # noqa: E731
        pty, plc = opened(Port(folder / "tty")), opened(ModbusPickerEnd(port := free_port()))
        ends = {
            "a pty": (
                opened(SerialLink(Address.parse(f"serial://{pty.path}"))),
                opened(SerialPickerEnd(pty.controller)),
            ),
            "Modbus": (opened(ModbusLink(Address.parse(f"modbus://127.0.0.1:{port}"))), plc),
        }
        for name, (link, end) in ends.items():

            def pick(number: int, link: Link = link, end: PickerEnd = end) -> None:
                eventually(lambda: link.send(a_pick(number)))
                end.report(Outcome(id=end.receive(5).id, result="picked", revision=0))

            exchange(f"a pick to the picker's end, over {name}", pick)

        broker, answers = opened(mosquitto(folder)), queue.Queue[object]()
        Densities(counts_of(*pure_densities(50_000))).save(folder / "densities.json")
        url, port = f"mqtt://127.0.0.1:{broker.port}", free_port()
        config = f'name = "g"\ndensities = "densities.json"\nbroker = "{url}"\nconsole.port = {port}'
        (folder / "gate.toml").write_text(config)
        handlers = dict.fromkeys(("pickline/g/gate/available", "pickline/g/gate/decision"), answers.put)
        weighbridge = opened(Connection(Address.parse(url), handlers))
        opened(Server([sys.executable, "-m", "pickline", "gate", "serve", folder / "gate.toml"], port))
        answers.get(timeout=30)

        def weigh(number: int) -> None:
            weighbridge.publish("pickline/g/gate/reading", json.dumps({"id": number, "weight_t": 9, "volume_m3": 8}))
            assert b"decision" in answers.get(timeout=30).payload

        exchange("a reading and its decision, over MQTT, journalled", weigh)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, photos, reports, cameras, gate, console, links)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
