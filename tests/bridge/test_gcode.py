"""Against the twin's GRBL and Marlin, which enforce their protocols and their motors' limits."""

import functools
import math
import time

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pickline.config.pickers import ArmConfig
from pickline.planning.gantry import machine_of
from pickline.twin.gantry import layout
from pickline.twin.gantry.axes import STEP_S, Axes, AxisSettings
from pickline.twin.gantry.grbl import SimulatedGrbl
from pickline.twin.gantry.marlin import GRIP_PIN, SimulatedMarlin
from pickline.twin.gantry.picker import SimulatedGantry, taken_on
from pickline.twin.truth import Drive, TruePiece, Truth
from pickline_bridge.gcode.link import GcodeLink
from pickline_bridge.gcode.machine import MachineLayout, MotionLimits
from pickline_bridge.gcode.stroke import Stroke, UnreachableError
from pickline_bridge.messages import Cancel, Outcome, Pose
from tests.support.board import Port
from tests.support.peers import RUN_ID, a_pick, eventually

ROOMY = ((-9000, 9000),) * 3
FIRMWARES = pytest.mark.parametrize("firmware", ["grbl", "marlin"])


@settings(max_examples=30)
@given(
    speed=st.floats(100, 1000),
    heading=st.floats(0, 2 * math.pi),
    climb=st.floats(-0.05, 0.05),
    acceleration=st.floats(3000, 15_000),
    deviation=st.floats(0.01, 0.2),
    height=st.floats(20, 200),
    late_s=st.floats(0, 0.02),
    replans=st.booleans(),
)
def test_the_gripper_meets_the_piece_on_time_and_stays_on_it(
    speed, heading, climb, acceleration, deviation, height, late_s, replans
):
    velocity = speed * np.array([math.cos(heading), math.sin(heading), climb])
    pose = Pose(x=0, y=0, z=0, angle_deg=0, grasp=(0, 0, 0), approach=(0, 0, height), velocity=tuple(velocity))
    motors = (2000, 2000, 800), (acceleration, acceleration, 0.8 * acceleration)
    stroke = Stroke(pose, MachineLayout({}, 0, ROOMY), MotionLimits(*motors, deviation))
    due_s = stroke.run_up_s - late_s
    ramp = stroke.ramp_for(due_s)
    assume(ramp)
    axes = Axes(AxisSettings(*motors, ROOMY, deviation), replans)
    axes.place = tuple(stroke.start)
    for move in (ramp, *stroke.to_grasp, *stroke.from_grasp):
        axes.add(tuple(move.to), move.speed_mm_s)
    for step in range(1, round((due_s + 0.1) / STEP_S)):
        axes.step()
        from_piece = axes.place - velocity * (step * STEP_S - due_s)
        if step * STEP_S >= due_s:
            assert np.linalg.norm(from_piece) < 2.5
        assert from_piece[2] > -0.5, "it never goes below the grasp"


def test_a_stroke_that_the_machine_cannot_make_says_why():
    pose = Pose(x=0, y=0, z=0, angle_deg=0, grasp=(0, 0, 0), approach=(0, 0, 80), velocity=(500, 0, 0))
    limits = MotionLimits((1000,) * 3, (5000,) * 3, 0.01)
    with pytest.raises(UnreachableError, match="outside limits_mm"):
        Stroke(pose, MachineLayout({}, 0, ((-50, 500),) * 3), limits)
    with pytest.raises(UnreachableError, match="needs 625 mm/s"):
        Stroke(pose, MachineLayout({}, 0, ROOMY), MotionLimits((600,) * 3, (5000,) * 3, 0.01))


class Bench:
    """A link and a gantry on a pty, over a slow belt with one large slab, so that a busy computer misses nothing."""

    SPEED_MM_S = 50

    def __init__(self, firmware, folder, closed):
        port = closed(Port(folder / "gantry"))
        gcode = {"limits_mm": [(-300, 0), (-300, 0), (-100, 0)], "travel_z_mm": -80, "bins": {1: (-100, -10)}}
        self.arm = ArmConfig(
            name="gantry",
            url=f"gcode://{port.path}?firmware={firmware}",
            reach_mm=(900, 1000),
            cycle_s=1,
            frame=((-1100, -50, -100), (1, 0, 0), (0, -1, 0)),
            gripper="suction",
            cup_mm=20,
            gcode=gcode | {"grip_pin": GRIP_PIN if firmware == "marlin" else None, "release_ms": 0},
        )
        axes = AxisSettings(layout.SPEEDS_MM_S, layout.ACCELERATIONS_MM_S2, gcode["limits_mm"])
        self.controller = (SimulatedGrbl if firmware == "grbl" else SimulatedMarlin)(axes)
        slab = TruePiece(material="tile", belt_mm=0, y_mm=100, length_mm=9000, width_mm=50, height_mm=10)
        self.truth = Truth(drive=Drive.steady(self.SPEED_MM_S), pieces=[slab])
        started_s = time.monotonic()
        clock = lambda: time.monotonic() - started_s  # noqa: E731
        self.gantry = closed(SimulatedGantry(self.arm, self.controller, port.controller, self.truth, clock))
        self.link = closed(GcodeLink(self.arm.address, machine_of(self.arm.gcode)))
        self.heard = []

    def until(self, condition, armed=True):
        def turn():
            self.link.beat(armed)
            self.heard += self.link.outcomes()
            return condition()

        return eventually(turn)

    def ready(self):
        self.until(lambda: self.controller.homed and not self.link.problem)

    def pick(self, number, due_in_ms, x_mm=950, **fields):
        pose = self.arm.robot_frame.pose(x_mm, 100, (10, 20), 0, self.SPEED_MM_S)
        return a_pick(number, due_in_ms, pose=pose, gripper="suction", height_source="measured", **fields)


@pytest.fixture
def bench(tmp_path, closed):
    return functools.partial(Bench, folder=tmp_path, closed=closed)


@FIRMWARES
def test_a_machine_homes_only_when_armed_and_takes_a_piece_once(bench, firmware):
    bench = bench(firmware)
    bench.controller.damage_every = 7  # only Marlin can tell, and ask again
    bench.until(lambda: not bench.link.problem, armed=False)
    assert not bench.controller.homed
    bench.ready()
    pick = bench.pick(1, 2000)
    assert bench.link.send(pick)
    assert bench.link.send(pick)
    bench.until(lambda: bench.heard and (bench.gantry.grasps or bench.gantry.misses))
    assert bench.heard == [Outcome(id=pick.id, result="picked", revision=0)]
    assert [taken.bin for taken in bench.gantry.grasps] == [1]
    assert not bench.link.send(bench.pick(1, 2000, revision=1))
    assert bench.controller.overruns == 0


def test_a_stroke_whose_start_is_held_up_is_given_up_above_the_piece(bench, monkeypatch):
    bench = bench("grbl")
    bench.ready()
    ramp_for = Stroke.ramp_for
    monkeypatch.setattr(Stroke, "ramp_for", lambda *arguments: time.sleep(0.3) or ramp_for(*arguments))
    assert bench.link.send(bench.pick(1, 1500, height_mm=10))
    bench.until(lambda: bench.heard)
    assert (bench.heard[0].result, bench.gantry.grasps, bench.gantry.misses) == ("late", [], 0)
    assert bench.controller.axes.target[2] == -80


def test_picks_that_are_late_out_of_reach_cancelled_or_disarmed_leave_the_gripper_up(bench):
    bench = bench("grbl")
    bench.ready()
    for pick in (bench.pick(1, 100), bench.pick(2, 50_000, x_mm=5000), bench.pick(3, 60_000), bench.pick(4, 70_000)):
        assert bench.link.send(pick)
    bench.until(lambda: len(bench.heard) == 2)
    assert bench.link.send(Cancel(id=f"{RUN_ID}-3", run_id=RUN_ID, revision=1, reason="test"))
    bench.until(lambda: len(bench.heard) == 4, armed=False)
    assert [(each.result, each.revision) for each in bench.heard] == [
        ("late", 0),
        ("cancelled", 0),
        ("cancelled", 1),
        ("cancelled", 0),
    ]
    assert (bench.gantry.grasps, bench.gantry.misses, bench.controller.axes.target[2]) == ([], 0, -80)


@pytest.mark.parametrize(
    ("firmware", "fault", "named", "stops"),
    [
        ("grbl", lambda grbl: grbl.raise_alarm(1), "ALARM:1: a limit switch was hit", False),
        ("grbl", lambda grbl: setattr(grbl, "door_open", True), "safety door", True),
        ("marlin", lambda marlin: marlin.kill(), "has halted", True),
    ],
)
def test_after_an_alarm_a_machine_moves_only_once_a_person_has_armed_it_again(bench, firmware, fault, named, stops):
    bench = bench(firmware)
    bench.ready()
    assert bench.link.send(bench.pick(1, 60_000))
    with bench.gantry.lock:
        fault(bench.controller)
    bench.until(lambda: bench.heard)
    assert (bench.heard[0].result, bench.link.stopped) == ("cancelled", stops)
    assert named in bench.link.problem
    assert not bench.link.send(bench.pick(2, 60_000))
    with bench.gantry.lock:
        bench.controller.door_open = bench.controller.halted = bench.controller.homed = False
    bench.link.beat(armed=False)
    bench.ready()


def test_a_disarm_halts_the_homing_and_arming_begins_it_again(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pickline.twin.gantry.controller.HOMING_S", 100)
        bench = bench("grbl")
        bench.until(lambda: bench.link.problem == "It is homing.")
        bench.until(lambda: not bench.link.problem, armed=False)
        assert not bench.controller.homed
    bench.ready()


def test_a_line_that_the_firmware_refuses_halts_the_machine(bench, monkeypatch):
    monkeypatch.setattr("pickline.twin.gantry.grbl.G_CODES", {1, 4})
    bench = bench("grbl")
    bench.until(lambda: "refused `G21 G90 G94 G54` with error:20" in (bench.link.problem or ""))


def test_a_silent_port_is_named(tmp_path, closed, monkeypatch):
    monkeypatch.setattr("pickline_bridge.gcode.grbl.STARTUP_S", 0)
    bench = Bench("grbl", tmp_path, closed)
    eventually(lambda: "Nothing answers as GRBL" in bench.link.problem)


def test_the_simulated_grbl_punishes_a_host_that_breaks_its_rules():
    grbl = SimulatedGrbl(layout.settings_for(500))

    def answer(text):
        grbl.said.clear()
        grbl.receive(text.encode(), grbl.now_s or 0)
        grbl.advance(grbl.now_s + 0.3)
        return grbl.said.decode().split()[0]

    lines = "G1 X-5 F600\n", "$H\n", "G1 X-5\n", "G38 X-5\n", "G1 X5 F600\n"
    assert [answer(line) for line in lines] == ["error:9", "ok", "error:22", "error:20", "ALARM:2"]
    grbl.receive(b"G1 X-5 F600\n" * 20, grbl.now_s)
    assert grbl.overruns


def test_the_judge_fails_a_gripper_that_stands_still_or_hovers(bench):
    bench = bench("grbl")
    truth = Truth(drive=Drive.steady(400), pieces=bench.truth.pieces)

    def track(speed_mm_s, z_mm):
        return [(ms / 1000, (-150 + speed_mm_s * ms / 1000, -150, z_mm)) for ms in range(150)]

    assert taken_on(track(400, -90), bench.arm, truth)
    assert not taken_on(track(0, -90), bench.arm, truth)
    assert not taken_on(track(400, -70), bench.arm, truth)
    assert not taken_on(track(400, -90)[:50], bench.arm, truth)
