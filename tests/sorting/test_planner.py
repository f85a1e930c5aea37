import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.belt.odometer import Position
from pickline.sorting.orders import Arm, Fate, Order
from pickline.sorting.piece import Piece, Want
from pickline.sorting.planner import Planner
from pickline.sorting.schedule import Chance, best_schedule
from pickline.sorting.shape import Shape

ARM = Arm("arm1", 900, 1500, 0.75, 0.2)
RECIPE = {"brick": Want(1, 3), "concrete": Want(2, 1)}


def piece(number, belt_mm, material="brick", shape=None, mass_kg=None):
    return Piece(
        f"run-{number}",
        "run",
        material,
        0.9,
        belt_mm,
        100,
        60,
        40,
        None,
        3,
        0,
        600,
        shape or Shape.of_box(60, 40),
        mass_kg,
    )


def play(pieces, arms=(ARM,), speed=600, barred=None, answer="picked", position_at=None):
    """Each piece becomes known at x = 600. Returns the orders, each with its time of sending, and the fates."""
    planner, coming, orders, fates, latest = Planner(arms, RECIPE), sorted(pieces, key=lambda p: p.belt_mm), [], [], {}
    for now in np.arange(0, (coming[-1].belt_mm + 2500) / speed + 4, 0.04):
        position = position_at(now) if position_at else Position(now, speed * now, speed)
        decisions = []
        while coming and position.travel_mm - coming[0].belt_mm >= 600:
            decisions += planner.add(coming.pop(0))
        decisions += planner.plan(position, now, barred or {}) + planner.give_up(now)
        for order in latest.values():
            if answer and (order.withdrawn or order.due_s <= now):
                decisions += planner.settle(order.arm.name, order.piece.id, "cancelled" if order.withdrawn else answer)
        orders += [(now, each) for each in decisions if isinstance(each, Order)]
        latest |= {each.piece.id: each for each in decisions if isinstance(each, Order)}
        fates += [each for each in decisions if isinstance(each, Fate)]
    return orders, fates


@given(
    st.lists(st.tuples(st.floats(0, 3), st.integers(1, 5)), min_size=1, max_size=5),
    st.floats(0.1, 1.5),
    st.floats(0.2, 1),
)
def test_no_order_of_any_pieces_beats_the_schedule(arrivals, stay_s, cycle_s):
    chances = [Chance(at, at + stay_s, value) for at, value in sorted(arrivals)]

    def worth(order):
        free = total = 0
        for chance in order:
            if (at := max(free, chance.opens_s)) > chance.closes_s:
                break
            free, total = at + cycle_s, total + chance.value
        return total

    best = max(worth(order) for count in range(6) for order in itertools.permutations(chances, count))
    assert worth([chances[index] for index, _ in best_schedule(chances, 0, cycle_s)]) == best


@given(
    st.lists(st.tuples(st.floats(0, 2000), st.sampled_from(["brick", "concrete", "tile"])), min_size=1, max_size=25),
    st.floats(300, 2000),
    st.booleans(),
)
def test_orders_keep_to_reach_cycle_and_lead_and_every_piece_ends_once(load, speed, two_arms):
    pieces = [piece(number, *each) for number, each in enumerate(load)]
    arms = [ARM, Arm("arm2", 1300, 2000, 0.4, 0.1)][: 1 + two_arms]
    orders, fates = play(pieces, arms, speed)
    assert Counter(fate.piece for fate in fates) == Counter(pieces)
    assert len({order.piece for _, order in orders}) == len(orders)
    for sent_s, order in orders:
        assert order.arm.start_mm <= order.x_mm <= order.arm.end_mm
        assert order.x_mm == pytest.approx(speed * order.due_s - order.piece.belt_mm)
        assert order.due_s - sent_s >= order.arm.lead_s
        assert order.bin == RECIPE[order.piece.material].bin
    for arm in arms:
        assert min(np.diff([order.due_s for _, order in orders if order.arm == arm]), default=9) >= arm.cycle_s - 1e-9


def test_a_cheap_piece_is_let_by_for_a_dear_one_behind_it():
    _, fates = play([piece(1, 0, "concrete"), piece(2, 50), piece(3, 60, "tile")], [Arm("arm1", 900, 1100, 1, 0.2)])
    assert {(f.piece.material, f.state, f.reason) for f in fates} == {
        ("concrete", "skipped", "pickers busy"),
        ("brick", "picked", None),
        ("tile", "not_wanted", None),
    }


def test_a_pick_with_no_outcome_is_unconfirmed_and_goes_to_no_other_arm():
    orders, fates = play([piece(1, 0)], [ARM, Arm("arm2", 1500, 4000, 0.5, 0.2)], answer=None)
    assert (len(orders), [fate.state for fate in fates]) == (1, ["unconfirmed"])


def test_a_late_pick_is_counted_and_not_tried_again():
    orders, fates = play([piece(1, 0)], answer="late")
    assert (len(orders), [(fate.state, fate.reason) for fate in fates]) == (1, [("skipped", "late")])


def test_a_barred_arm_gets_no_order_and_the_piece_says_why():
    brick = piece(1, 0)
    assert play([brick], barred={"arm1": "disarmed"}) == ([], [Fate(brick, "skipped", "disarmed")])


def test_a_doubted_position_withdraws_what_is_out_and_sends_nothing_more():
    orders, fates = play(
        [piece(1, 0), piece(2, 500)], position_at=lambda t: Position(t, 600 * t, 600, 0, "?" * int(t > 1.4))
    )
    assert [(order.revision, order.withdrawn) for _, order in orders] == [(0, None), (1, "belt position unknown")]
    assert [(fate.state, fate.reason) for fate in fates] == [("skipped", "belt position unknown")] * 2


@pytest.mark.parametrize(("speed", "withdrawn"), [(700, None), (0, "belt speed changed")])
def test_an_order_is_corrected_or_withdrawn_when_the_speed_changes(speed, withdrawn):
    def position_at(t):
        return Position(t, 600 * t, 600) if t < 1.35 else Position(t, 810 + speed * (t - 1.35), speed)

    (_, first), (_, second) = play([piece(1, 0)], position_at=position_at)[0]
    assert (second.revision, second.due_s, second.withdrawn) == (1, first.due_s, withdrawn)
    assert withdrawn or second.x_mm == pytest.approx(position_at(second.due_s).travel_mm)


def test_an_outcome_from_another_picker_or_a_repeated_one_changes_nothing():
    planner = Planner([ARM], RECIPE)
    planner.add(piece(1, 0))
    planner.plan(Position(0, 1000, 600), 0, {})
    assert [len(planner.settle(name, "run-1", "picked")) for name in ("arm2", "arm1", "arm1")] == [0, 1, 0]


def test_a_piece_goes_to_an_arm_that_can_take_it_or_is_skipped_with_the_reason():
    arms = [Arm("small", 900, 1500, 0.1, 0.2, 50, 1), Arm("big", 1500, 2000, 0.1, 0.2, 100, 3)]
    pieces = [
        piece(1, 0, mass_kg=0.5),
        piece(2, 100, shape=Shape.of_box(90, 80)),
        piece(3, 200, mass_kg=2),
        piece(4, 300, shape=Shape.of_box(150, 120)),
        piece(5, 400, mass_kg=4),
        piece(6, 500, shape=Shape((0, 0), 0, 30, 900, buried=True)),
    ]
    ends = {fate.piece: fate.reason or fate.picker for fate in play(pieces, arms)[1]}
    assert [ends[each] for each in pieces] == ["small", "big", "big", "too wide", "too heavy", "buried"]


def test_an_order_aims_at_the_grasp_point():
    ((_, order),), _ = play([piece(1, 0, shape=Shape((12, 0), 0, 30, 900))])
    assert order.x_mm == pytest.approx(600 * order.due_s + 12)
