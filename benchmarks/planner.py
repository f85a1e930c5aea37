"""The value that one overloaded arm takes, beside the exact offline optimum and first come, first served.

    python benchmarks/planner.py

The planner learns of a piece at the window's end. The optimum knows them all from the start, may take them in
any order, and has the whole reach, with no margin at its ends.
"""

from dataclasses import replace

import numpy as np

from pickline.belt.position import Position
from pickline.daemon.daemon import TICK_S
from pickline.planning.arm import Arm
from pickline.planning.orders import Order
from pickline.planning.planner import Planner
from pickline.planning.recipe import Recipe, RecipeRule
from pickline.tracking.piece import Piece
from pickline.vision.shape import Shape

KNOWN_MM, PIECES, CASES = 500, 40, 100
RECIPE = Recipe("test", {"brick": RecipeRule(1, 3), "concrete": RecipeRule(2, 1), "copper": RecipeRule(3, 10)})
SHARES = 0.35, 0.55, 0.1
ARM = Arm("arm", 900, 1500, 0.75, 0.2)
SETTINGS = {
    "0.4 m/s, 1.5 times the arm's rate": (ARM, 400, 1.5),
    "0.4 m/s, 3 times": (ARM, 400, 3),
    "1 m/s, 3 times": (ARM, 1000, 3),
    "0.4 m/s, 3 times, bins 0 to 0.6 s away": (replace(ARM, travel_s={1: 0.2, 3: 0.6}), 400, 3),
}

Job = tuple[float, float, float, float]
"""When a piece comes into reach and leaves it, its value, and for how long it keeps the arm busy."""


def planned(arm: Arm, pieces: list[Piece], speed: float) -> float:
    planner, coming, total = Planner([replace(arm)], RECIPE), list(pieces), 0.0
    for now_s in np.arange(0, (pieces[-1].belt_mm + arm.end_mm) / speed, TICK_S).tolist():
        while coming and speed * now_s - coming[0].belt_mm >= KNOWN_MM:
            planner.add(coming.pop(0))
        decisions = planner.plan(Position(now_s, speed * now_s, speed), now_s, {})
        total += sum(each.candidate.rule.value for each in decisions if isinstance(each, Order))
    return total


def optimum(jobs: list[Job]) -> float:
    """A search over every order. A state is the time, and which of the pieces still in reach are taken."""
    states, best = {(0.0, frozenset[int]()): 0.0}, 0.0
    while states:
        fronts: dict[frozenset[int], list[tuple[float, float]]] = {}
        for (free_s, taken), value in states.items():
            for index, (opens_s, closes_s, worth, busy_s) in enumerate(jobs):
                if index not in taken and free_s <= closes_s:
                    then_s = max(free_s, opens_s) + busy_s
                    still = frozenset(each for each in taken | {index} if jobs[each][1] >= then_s)
                    fronts.setdefault(still, []).append((then_s, -value - worth))
        states = {}
        for taken, front in fronts.items():
            most = 0.0
            for free_s, loss in sorted(front):
                if -loss > most:
                    most = states[free_s, taken] = -loss
            best = max(best, most)
    return best


def first_come(jobs: list[Job]) -> float:
    free_s = total = 0.0
    for opens_s, closes_s, value, busy_s in jobs:
        if free_s <= closes_s:
            free_s, total = max(free_s, opens_s) + busy_s, total + value
    return total


def case(rng: np.random.Generator, arm: Arm, speed: float, load: float) -> tuple[float, float, float]:
    places = np.cumsum(rng.exponential(speed * arm.cycle_s / load, PIECES)).tolist()
    materials = rng.choice(list(RECIPE.wanted), PIECES, p=SHARES).tolist()
    pieces = [
        Piece(f"run-{n}", "run", material, 1, mm, 100, 60, 40, None, 3, 0, KNOWN_MM, Shape.of_box(60, 40), None)
        for n, (mm, material) in enumerate(zip(places, materials, strict=True))
    ]
    jobs = [
        ((mm + arm.start_mm) / speed, (mm + arm.end_mm) / speed, rule.value, arm.busy_s(rule))
        for mm, rule in zip(places, map(RECIPE.wanted.__getitem__, materials), strict=True)
    ]
    return optimum(jobs), planned(arm, pieces, speed), first_come(jobs)


if __name__ == "__main__":
    for title, setting in SETTINGS.items():
        rng = np.random.default_rng(0)
        best, ours, naive = np.array([case(rng, *setting) for _ in range(CASES)]).T
        print(
            f"{title}: planner {ours.sum() / best.sum():.1%} (worst case {min(ours / best):.1%}), "
            f"first come {naive.sum() / best.sum():.1%}"
        )
