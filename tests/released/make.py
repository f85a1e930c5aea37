"""Makes the files in this folder with the released commit, from drawn and simulated input.

    git worktree add ../released 42aa17d
    cd ../released
    PYTHONPATH=edge:firmware_bridge:. python ../pickline/tests/released/make.py NEW_FOLDER

The files are kept as that commit wrote them. Times and ids differ from one run to the next.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import closing
from pathlib import Path

import numpy as np

from pickline.console.review import WAITING, Review
from pickline.survey.survey import survey
from pickline.twin.broker import free_port
from tests.support.peers import Server, mosquitto, pickline
from tests.survey.flights import find_red, photo_of, pose_at, save

CHECKOUT = Path.cwd()
SETTINGS = """
[[picker]]
name = "arm1"
url = "mqtt://127.0.0.1:{broker_port}"
reach_mm = [900, 1500]
cycle_s = 0.75

[recipe]
Brick = {{ bin = 1, value = 3, kg_per_m2 = 90 }}
concrete = {{ bin = 2, min_score = 0.3 }}

[recipes.clean-concrete]
concrete = {{ keep = true, min_score = 0.8 }}
"*" = {{ bin = 9 }}

[materials]
tile = {{ kg_per_m2 = 20, max_share = 0.5 }}

[console]
port = {console_port}
doubt_below = 1
"""
READINGS = [
    {"id": "T1", "truck": "AB 12", "in_kg": 21_000, "out_kg": 12_000, "volume_m3": 10},
    {"id": "H1", "weight_t": 6.2, "volume_m3": 10},
    {"id": "h1", "weight_t": 6.2, "volume_m3": 10},
    {"id": 7, "truck": "MÜ 7", "weight_kg": 9500, "height_m": 0.8},
    {"id": "Straße 9", "weight_t": 24, "volume_m3": 8},
]


def make_line() -> None:
    """A line that ran on the twin's clip with a robot, was corrected once, and was then switched and disarmed."""
    pickline("simulate", "--seconds", 6, "--per-metre", 4, "--speed", 400, "--video", "belt.mp4", check=True)
    clip_config = Path("belt.toml").read_text().partition("[recipe")[0]
    with closing(mosquitto(Path.cwd())) as broker:
        settings = SETTINGS.format(broker_port=broker.port, console_port=free_port())
        Path("line.toml").write_text(f'state_dir = "state"\n{clip_config}{settings}')
        name = clip_config.split('"')[1]
        robot = [sys.executable, CHECKOUT / "docs/examples/robot.py", "127.0.0.1", str(broker.port), name, "arm1"]
        with subprocess.Popen(robot) as process:
            pickline("run", "line.toml", "--arm", check=True)
            process.terminate()
    review = Review("state")
    review.write(review.doubts(WAITING)[0].model_copy(update={"corrected": "wood"}))
    pickline("recipe", "line.toml", "clean-concrete", check=True)
    pickline("disarm", "line.toml", check=True, env=os.environ | {"LOGNAME": "operator"})
    report = pickline("report", "line.toml", "--from", "2020-01-01", "--to", "2100-01-01", "--json", check=True)
    Path("report.json").write_text(json.dumps(json.loads(report.stdout)["total"], indent=1))
    for name in ("belt.mp4", "belt.toml", "mosquitto.conf"):
        Path(name).unlink()


def make_gate() -> None:
    """Densities, a rule, and a journal. In the journal, one load was charged twice, as H1 and as h1."""
    rng = np.random.default_rng(0)
    rows = [f"{weight_t:.2f},10,inert\n" for weight_t in rng.uniform(8, 12, 40)]
    rows += [f"{weight_t:.2f},10,non-inert\n" for weight_t in rng.uniform(6, 8, 40)]
    Path("records.csv").write_text("weight_t,volume_m3,kind\n" + "".join(rows))
    Path("trucks.csv").write_text("truck,floor_m2\nMÜ 7,12\n")
    pickline("gate", "fit", "records.csv", "--out", "densities.json", check=True)
    pickline("gate", "rule", "records.csv", "--out", "rule.json", check=True)
    for name in ("hong-kong.toml", "taxonomy.toml"):
        shutil.copy(CHECKOUT / "deploy/gate" / name, name)
    port = free_port()
    Path("gate.toml").write_text(
        'name = "gate1"\ndensities = "densities.json"\ntariff = "hong-kong.toml"\ntrucks = "trucks.csv"\n'
        f'state_dir = "state"\n\n[console]\nport = {port}\n'
    )
    with closing(Server([sys.executable, "-m", "pickline", "gate", "serve", "gate.toml"], port)) as gate:
        exchanges = [{"reading": reading, "answer": post(port, reading)} for reading in READINGS]
        gate.process.send_signal(signal.SIGTERM)
        gate.process.wait()
    Path("exchanges.json").write_text(json.dumps(exchanges, indent=1))
    Path("loads.csv").write_text("id,weight_t,volume_m3\n1,6.5,10\n2,8.1,10\n3,11,10\n4,30,10\n")
    for basis in ("densities", "rule"):
        judged = pickline("gate", "judge", "loads.csv", f"--{basis}", f"{basis}.json", "--json", check=True)
        Path(f"judged-by-{basis}.jsonl").write_text(judged.stdout)
    Path("records.csv").unlink()


def post(port: int, reading: dict) -> dict:
    url = f"http://127.0.0.1:{port}/api/readings"
    request = urllib.request.Request(url, json.dumps(reading).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.load(answer)


def make_survey() -> None:
    """Two drawn photos of three cars, and a third without a height."""
    cars = np.arange(3) * 2.5 + 3j
    photos = [
        save(Path(f"{x}.jpg"), photo_of(cars, complex(x), pose_at(x), None), pose_at(x), **tags)
        for x, tags in ((0, {}), (9, {}), (12, {"RelativeAltitude": None}))
    ]
    survey(photos, find_red, ["car"], Path())
    Path("report.html").unlink()


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    os.environ["PYTHONPATH"] = os.pathsep.join(str(CHECKOUT / name) for name in ("edge", "firmware_bridge"))
    for folder, make in (("gate", make_gate), ("survey", make_survey), ("line", make_line)):
        (out / folder).mkdir(parents=True)
        os.chdir(out / folder)
        make()
