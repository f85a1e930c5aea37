"""The simulated picker, on simulated time."""

from collections import deque

import pytest

from pickline.belt.position import Position
from pickline.config.pickers import ArmConfig
from pickline.planning.arm import Arm
from pickline.planning.commands import command
from pickline.planning.orders import Order
from pickline.planning.planner import Planner
from pickline.planning.recipe import Recipe, RecipeRule
from pickline.tracking.piece import Piece
from pickline.twin.picker import SimulatedPicker
from pickline.twin.truth import Drive, TruePiece, Truth
from pickline.vision.shape import Shape
from tests.support.peers import a_pick

ARM = ArmConfig(name="arm", url="mqtt://unused", reach_mm=(900, 1500), cycle_s=0.3, lead_ms=200)
SIDE_MM = 40


class Cell:
    """A picker at the end of a link that takes no time."""

    def __init__(self, drive, places_mm):
        pieces = [
            TruePiece(material="brick", belt_mm=belt_mm, y_mm=100, length_mm=SIDE_MM, width_mm=SIDE_MM)
            for belt_mm in places_mm
        ]
        self.now_s = 0
        self.commands = deque()
        self.outcomes = []
        self.report = self.outcomes.append
        self.picker = SimulatedPicker(ARM, self, Truth(drive=drive, pieces=pieces), lambda: self.now_s, threaded=False)

    def receive(self, timeout_s):
        return self.commands.popleft() if self.commands else None

    def at(self, now_s, *commands):
        self.now_s = now_s
        self.commands += commands
        self.picker.step()


@pytest.fixture(autouse=True)
def wall_clock_starts_with_the_belt(monkeypatch):
    monkeypatch.setattr("pickline.twin.picker.unix_ms_at_zero", lambda clock: 0)


@pytest.mark.parametrize(("corrected_s", "result", "late_corrections"), [(1.79, "picked", 0), (1.912, "late", 1)])
def test_a_correction_counts_only_if_it_comes_before_the_lead_time(corrected_s, result, late_corrections):
    cell = Cell(Drive.steady(500), [0])
    pick = a_pick(due_unix_ms=2000, expires_unix_ms=2050, x_mm=950, y_mm=100)
    cell.at(1.7, pick)
    cell.at(corrected_s, pick.model_copy(update={"revision": 1, "x_mm": 1000}))
    cell.at(2.1)
    assert [(outcome.result, outcome.revision) for outcome in cell.outcomes] == [(result, 1)]
    assert (cell.picker.late_corrections, cell.picker.misses) == (late_corrections, 0)


def test_through_changes_of_speed_the_planner_corrects_no_pick_inside_the_lead_time():
    drive = Drive(points=tuple((0.7 * leg, 700 if leg % 4 < 2 else 400) for leg in range(40)))
    places_mm = range(0, 9000, 310)
    cell = Cell(drive, places_mm)
    arm = Arm(ARM.name, *ARM.reach_mm, ARM.cycle_s, ARM.lead_ms / 1000)
    planner = Planner([arm], Recipe("all", {"brick": RecipeRule(1, 1)}))
    shape = Shape.of_box(SIDE_MM, SIDE_MM)
    for number, belt_mm in enumerate(places_mm):
        planner.add(Piece(f"run-{number}", "run", "brick", 1, belt_mm, 100, SIDE_MM, SIDE_MM, None, 3, 0, 0, shape))
    revised = 0
    for step in range(1100):
        now_s = step / 50
        decisions = planner.plan(Position(now_s, drive.travel_at(now_s), drive.speed_at(now_s)), now_s, {})
        while cell.outcomes:
            decisions += planner.settle(ARM.name, cell.outcomes.pop(0))
        orders = [decision for decision in decisions if isinstance(decision, Order)]
        revised += sum(order.revision > 0 for order in orders)
        cell.at(now_s, *(command(order, 0) for order in orders))
    assert revised > 10, "the changes of speed must matter"
    assert (cell.picker.late_corrections, cell.picker.misses) == (0, 0)
    assert len(cell.picker.grasps) >= 0.9 * len(places_mm)
