import json

from pickline.bench.sensors import Sensors
from pickline.vision.runtimes.selection import installed
from tests.support.peers import pickline


def test_bench_names_the_best_runtime_and_times_each_stage_and_each_command(clip, tmp_path):
    options = "--sustain", 2, "--no-peer", "--html", tmp_path / "bench.html", "--json"
    result = json.loads(pickline("bench", clip.with_suffix(".toml"), *options).stdout)
    trials = {(trial["runtime"], trial["precision"]): trial["ms"] for trial in result["trials"]}
    assert trials.keys() == {(runtime, precision) for runtime in installed() for precision in ("int8", "fp16")}
    assert trials[tuple(result["best"].values())] == min(trials.values())
    assert result["best"]["runtime"] in result["model"]
    assert all(stage["count"] and 0 < stage["median_ms"] <= stage["p99_ms"] for stage in result["stages"].values())
    assert result["stages"]["model"]["count"] == result["around_the_model"]["count"] == result["looks"]
    assert result["frame_to_command"]["count"] == result["stages"]["link"]["count"] >= result["pieces"] - 2
    assert (len(result["sustained"]), result["fastest_belt_mm_s"]["the camera's frame rate"] // 100) in (
        (2, 63),
        (2, 64),
    )
    page = (tmp_path / "bench.html").read_text()
    assert ("<path" in page, "fastest belt" in page, "http" in page) == (True, True, False)


def sensors_with(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return Sensors(root)


def test_a_jetsons_sensors_with_idle_zones(tmp_path):
    files = {f"class/thermal/thermal_zone{n}/temp": heat for n, heat in enumerate((-256_000, "", 47_600))}
    for channel, (rail, milliamps) in enumerate((("VDD_IN", 1400), ("VDD_SOC", 300)), 1):
        place = "class/hwmon/hwmon1"
        files |= {f"{place}/in{channel}_label": rail, f"{place}/in{channel}_input": 5000}
        files |= {f"{place}/curr{channel}_input": milliamps}
    for number, (kind, state) in enumerate((("pwm-fan", 3), ("cpufreq-cpu0", 0))):
        files |= {f"class/thermal/cooling_device{number}/{key}": v for key, v in (("type", kind), ("cur_state", state))}
    assert sensors_with(tmp_path, files).sample() == {"celsius": 47.6, "cpu_mhz": None, "throttled": False, "watts": 7}


def test_a_pc_that_throttles_and_one_that_tells_nothing(tmp_path):
    assert set(Sensors(tmp_path).sample().values()) == {None}
    count = "devices/system/cpu/cpu0/thermal_throttle/core_throttle_count"
    sensors = sensors_with(tmp_path, {count: 4})
    sensors_with(tmp_path, {count: 5})
    assert [sensors.sample()["throttled"] for _ in range(2)] == [True, False]
