import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.belt.position import Counting, Position
from pickline.planning.arm import Arm
from pickline.planning.ejector import Ejector
from pickline.planning.orders import FinalState, Order, Returned
from pickline.planning.planner import Planner
from pickline.planning.recipe import Recipe, RecipeRule
from pickline.planning.schedule import PickWindow, best_schedule
from pickline.tracking.piece import Piece
from pickline.vision.shape import Shape
from pickline_bridge.messages import Outcome

ARM = Arm("arm1", 900, 1500, 0.75, 0.2)
FURTHER = Arm("arm2", 1500, 4000, 0.5, 0.2)
ROW = Ejector("row", 1000, 10, (0, 500), 0.015)
RECIPE = Recipe("test", {"brick": RecipeRule(1, 3), "concrete": RecipeRule(2, 1)})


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


def outcome(order, result):
    return Outcome(id=order.piece.id, result=result, revision=order.revision)


def play(pieces, arms=(ARM,), speed=600, barred=None, answer="picked", position_at=None, recipe=RECIPE):
    """Each piece becomes known at x = 600. Returns the orders, each with its time of sending, and the fates."""
    planner, coming, orders, finals, latest = (
        Planner([*map(replace, arms)], recipe),
        sorted(pieces, key=lambda p: p.belt_mm),
        [],
        [],
        {},
    )
    for now in np.arange(0, (coming[-1].belt_mm + 2500) / speed + 4, 0.04):
        position = position_at(now) if position_at else Position(now, speed * now, speed)
        decisions = []
        while coming and position.travel_mm - coming[0].belt_mm >= 600:
            decisions += planner.add(coming.pop(0))
        decisions += planner.plan(position, now, barred or {}) + planner.give_up(now)
        for order in latest.values():
            if answer and (order.withdrawn or order.due_s <= now):
                decisions += planner.settle(
                    order.picker.name, outcome(order, "cancelled" if order.withdrawn else answer)
                )
        orders += [(now, each) for each in decisions if isinstance(each, Order)]
        latest |= {each.piece.id: each for each in decisions if isinstance(each, Order)}
        finals += [each for each in decisions if isinstance(each, FinalState)]
    return orders, finals


@given(
    st.lists(st.tuples(st.floats(0, 3), st.integers(1, 5)), min_size=1, max_size=5),
    st.floats(0.1, 1.5),
    st.floats(0.2, 1),
)
def test_no_order_of_any_pieces_beats_the_schedule(arrivals, stay_s, cycle_s):
    windows = [PickWindow(at, at + stay_s, value, cycle_s) for at, value in sorted(arrivals)]

    def worth(order):
        free = total = 0
        for window in order:
            if (at := max(free, window.opens_s)) > window.closes_s:
                break
            free, total = at + cycle_s, total + window.value
        return total

    best = max(worth(order) for count in range(6) for order in itertools.permutations(windows, count))
    assert worth([windows[index] for index, _ in best_schedule(windows, 0)]) == best


@given(
    st.lists(st.tuples(st.floats(0, 2000), st.sampled_from(["brick", "concrete", "tile"])), min_size=1, max_size=25),
    st.floats(300, 2000),
    st.booleans(),
)
def test_orders_keep_to_reach_cycle_and_lead_and_every_piece_ends_once(load, speed, two_arms):
    pieces = [piece(number, *each) for number, each in enumerate(load)]
    arms = [ARM, Arm("arm2", 1300, 2000, 0.4, 0.1)][: 1 + two_arms]
    orders, finals = play(pieces, arms, speed)
    assert Counter(final.piece for final in finals) == Counter(pieces)
    assert len({order.piece for _, order in orders}) == len(orders)
    for sent_s, order in orders:
        assert order.picker.start_mm <= order.x_mm <= order.picker.end_mm
        assert order.x_mm == pytest.approx(speed * order.due_s - order.piece.belt_mm)
        assert order.due_s - sent_s >= order.picker.lead_s
        assert order.candidate.rule == RECIPE.wanted[order.piece.material]
    for arm in arms:
        assert (
            min(np.diff([order.due_s for _, order in orders if order.picker.name == arm.name]), default=9)
            >= arm.cycle_s - 1e-9
        )


def test_a_cheap_piece_is_let_by_for_a_dear_one_behind_it():
    _, finals = play([piece(1, 0, "concrete"), piece(2, 50), piece(3, 60, "tile")], [Arm("arm1", 900, 1100, 1, 0.2)])
    assert {(f.piece.material, f.state, f.reason) for f in finals} == {
        ("concrete", "skipped", "pickers busy"),
        ("brick", "picked", None),
        ("tile", "not_wanted", None),
    }


def test_a_pick_with_no_outcome_is_unconfirmed_and_goes_to_no_other_arm():
    orders, finals = play([piece(1, 0)], [ARM, FURTHER], answer=None)
    assert (len(orders), [final.state for final in finals]) == (1, ["unconfirmed"])


def test_a_late_pick_is_counted_and_not_tried_again():
    orders, finals = play([piece(1, 0)], answer="late")
    assert (len(orders), [(final.state, final.reason) for final in finals]) == (1, [("skipped", "late")])


def test_a_barred_arm_gets_no_order_and_the_piece_says_why():
    brick = piece(1, 0)
    assert play([brick], barred={"arm1": "disarmed"}) == ([], [FinalState(brick, "skipped", "disarmed", value=3)])


def test_a_doubted_position_withdraws_what_is_out_and_sends_nothing_more():
    orders, finals = play(
        [piece(1, 0), piece(2, 500)], position_at=lambda t: Position(t, 600 * t, 600, 0, "?" * int(t > 1.4))
    )
    assert [(order.revision, order.withdrawn) for _, order in orders] == [(0, None), (1, "belt position unknown")]
    assert [(final.state, final.reason) for final in finals] == [("skipped", "belt position unknown")] * 2


def changing_speed(at_s, speed):
    return lambda t: Position(t, 600 * t, 600) if t < at_s else Position(t, 600 * at_s + speed * (t - at_s), speed)


@pytest.mark.parametrize(("speed", "withdrawn"), [(700, None), (0, "belt speed changed")])
def test_an_order_is_corrected_or_withdrawn_when_the_speed_changes(speed, withdrawn):
    position_at = changing_speed(1.21, speed)
    (_, first), (_, second) = play([piece(1, 0)], position_at=position_at)[0]
    assert (second.revision, second.due_s, second.withdrawn) == (1, first.due_s, withdrawn)
    assert withdrawn or second.x_mm == pytest.approx(position_at(second.due_s).travel_mm)


@given(st.floats(1.1, 1.5), st.floats(300, 1000))
def test_an_arm_gets_no_correction_inside_its_lead_time_and_still_meets_the_piece(at_s, speed):
    position_at = changing_speed(at_s, speed)
    orders, finals = play([piece(1, 0)], position_at=position_at)
    assert all(order.withdrawn or order.due_s - sent_s >= ARM.lead_s for sent_s, order in orders)
    last = orders[-1][1]
    assert [final.state for final in finals] == ["picked"]
    assert position_at(last.due_s).travel_mm == pytest.approx(last.x_mm, abs=15)


@pytest.mark.parametrize("after_s", [0.5, 1.3])
def test_a_piece_that_a_picker_took_after_calling_itself_late_is_grasped_by_no_other(after_s):
    planner = Planner([replace(ARM), replace(FURTHER)], RECIPE)
    planner.add(piece(1, 0))
    (order,) = planner.plan(Position(0, 800, 600), 0, {})
    decisions = planner.settle("arm1", outcome(order, "late"))
    decisions += planner.plan(Position(after_s, 800 + 600 * after_s, 600), after_s, {})
    decisions += planner.settle("arm1", outcome(order, "picked"))
    decisions += planner.plan(Position(2, 2000, 600), 2, {})
    orders = [each for each in decisions if isinstance(each, Order)]
    assert [bool(each.withdrawn) for each in orders] == ([False, True] if after_s > 1 else [])
    assert (decisions[-1].state, decisions[-1].picker, planner.under_way) == ("picked", "arm1", 0)


def test_an_outcome_from_another_picker_or_a_repeated_one_changes_nothing():
    planner = Planner([replace(ARM)], RECIPE)
    planner.add(piece(1, 0))
    planner.plan(Position(0, 1000, 600), 0, {})
    assert [len(planner.settle(name, Outcome(id="run-1", result="picked"))) for name in ("arm2", "arm1", "arm1")] == [
        0,
        1,
        0,
    ]


def test_a_piece_goes_to_an_arm_that_can_take_it_or_is_skipped_with_the_reason():
    arms = [Arm("small", 900, 1500, 0.1, 0.2, 50, 1), Arm("big", 1500, 2000, 0.1, 0.2, 100, 3)]
    pieces = [
        piece(1, 0, mass_kg=0.5),
        piece(2, 100, shape=Shape.of_box(90, 80)),
        piece(3, 200, mass_kg=2),
        piece(4, 300, shape=Shape.of_box(150, 120)),
        piece(5, 400, mass_kg=4),
        piece(6, 500, shape=Shape((0, 0), 0, 30, 900, buried=True)),
        replace(piece(7, 600), whole=False),
    ]
    ends = {final.piece: final.reason or final.picker for final in play(pieces, arms)[1]}
    assert [ends[each] for each in pieces] == ["small", "big", "big", "too wide", "too heavy", "buried", "partly seen"]


def test_an_order_aims_at_the_grasp_point():
    ((_, order),), _ = play([piece(1, 0, shape=Shape((12, 0), 0, 30, 900))])
    assert order.x_mm == pytest.approx(600 * order.due_s + 12)


def test_an_untouched_piece_goes_on_to_the_next_picker_and_a_missed_one_does_not():
    orders, finals = play([piece(1, 0)], [ARM, FURTHER], answer="late")
    assert [(order.picker.name, order.revision) for _, order in orders] == [("arm1", 0), ("arm2", 1)]
    assert [(final.state, final.reason, final.picker) for final in finals] == [("skipped", "late", "arm2")]
    assert len(play([piece(1, 0)], [ARM, FURTHER], answer="missed")[0]) == 1


@pytest.mark.parametrize("picker", [ARM, ROW, replace(ROW, by_count=True)])
def test_a_piece_whose_order_a_stop_withdrew_is_picked_when_the_belt_runs_again(picker):
    stop_s = 1.35 if picker is ARM else 1.55

    def position_at(t):
        travel_mm = 600 * (min(t, stop_s) + max(t - 4, 0))
        return Position(t, travel_mm - 60 * (t >= 4), 0 if stop_s < t < 4 else 600, counting=Counting(0, 0.5, 32))

    orders, finals = play([piece(1, 0)], [picker], position_at=position_at)
    assert [(order.revision, bool(order.withdrawn)) for _, order in orders] == [(0, False), (1, True), (2, False)]
    assert [final.state for final in finals] == ["picked"]


@pytest.mark.parametrize(("revision", "passed_on"), [(0, False), (None, False), (1, True)])
def test_a_refusal_that_a_correction_may_have_overtaken_frees_no_piece(revision, passed_on):
    planner = Planner([replace(ARM), replace(FURTHER)], RECIPE)
    planner.add(piece(1, 0))
    assert [each.revision for speed in (600, 700) for each in planner.plan(Position(0, 1000, speed), 0, {})] == [0, 1]
    settled = planner.settle("arm1", Outcome(id="run-1", result="late", revision=revision))
    assert any(isinstance(each, Returned) for each in settled) == (revision != 0)
    assert bool(planner.plan(Position(2, 2200, 600), 2, {})) == passed_on


@given(
    st.lists(st.tuples(st.floats(0, 900), st.floats(0, 500), st.floats(5, 200)), min_size=1, max_size=30),
    st.floats(200, 2000),
)
def test_a_row_takes_every_piece_with_the_lanes_under_it_for_its_length(load, speed):
    pieces = [replace(piece(n, belt), y_mm=y, width_mm=width) for n, (belt, y, width) in enumerate(load)]
    orders, finals = play(pieces, [ROW], speed)
    assert (len(orders), {final.state for final in finals}) == (len(pieces), {"picked"})
    for sent_s, order in orders:
        each, pulse = order.piece, order.pulse
        assert speed * order.due_s - each.belt_mm + 30 == pytest.approx(1000)
        assert (pulse.length_mm, ROW.lead_s < order.due_s - sent_s <= ROW.notice_s + 1e-9) == (60, True)
        assert 0 <= pulse.first_lane * 50 <= each.y_mm + 1e-9 <= (pulse.last_lane + 1) * 50 + 2e-9 <= 501
        assert pulse.first_lane == pulse.last_lane or (pulse.last_lane - pulse.first_lane) * 50 <= each.width_mm + 1e-6


@pytest.mark.parametrize(("by_count", "revisions"), [(False, [0, 1]), (True, [0])])
def test_only_a_timed_pulse_needs_correcting(by_count, revisions):
    def position_at(t):
        speed = 600 if t < 1.55 else 500
        return Position(t, 930 + speed * (t - 1.55), speed, counting=Counting(-10, -0.5, 16))

    orders = [order for _, order in play([piece(1, 0)], [replace(ROW, by_count=by_count)], position_at=position_at)[0]]
    assert [order.revision for order in orders] == revisions
    assert (orders[-1].count, orders[-1].pulse.counts) == (2**16 - 1950, -120 if by_count else None)
    assert by_count or position_at(orders[-1].due_s).travel_mm == pytest.approx(970)


def test_the_way_to_a_far_bin_counts_and_each_picker_keeps_to_its_side_and_its_bin():
    orders, _ = play([piece(1, 0), piece(2, 10)], [replace(ARM, cycle_s=0.2, travel_s={1: 0.4})])
    assert orders[1][1].due_s - orders[0][1].due_s >= 0.6 - 1e-9
    pieces = [piece(1, 0), piece(2, 0, "concrete"), replace(piece(3, 0, "concrete"), y_mm=400)]
    finals = play(pieces, [replace(ROW, bin=1), replace(FURTHER, across_mm=(0, 250))])[1]
    assert {final.piece.id: final.reason or final.picker for final in finals} == {
        "run-1": "row",
        "run-2": "arm2",
        "run-3": "out of reach",
    }


@pytest.mark.parametrize(
    ("recipe", "ends"),
    [
        (Recipe("valuables", {"brick": RecipeRule(1, 1, min_score=0.8)}), [1, "doubtful", "not_wanted"]),
        (Recipe("contaminants", {}, {"brick": 0.8}, RecipeRule(9, 1)), ["not_wanted", 9, 9]),
    ],
)
def test_a_doubtful_piece_never_ends_among_the_product(recipe, ends):
    pieces = [piece(1, 0), replace(piece(2, 100), score=0.7), piece(3, 200, "tile")]
    orders, finals = play(pieces, [ROW], recipe=recipe)
    found = {final.piece: final.reason or final.state for final in finals} | {
        o.piece: o.candidate.rule.bin for _, o in orders
    }
    assert [found[each] for each in pieces] == ends


def test_a_new_recipe_judges_the_waiting_pieces_anew():
    planner, brick = Planner([replace(ARM)], RECIPE), piece(1, 0)
    assert planner.add(brick) + planner.add(piece(2, 0, "concrete")) == []
    assert planner.switch_to(Recipe("other", {"concrete": RecipeRule(7, 1)})) == [FinalState(brick, "not_wanted")]
    assert [order.candidate.rule.bin for order in planner.plan(Position(0, 1000, 600), 0, {})] == [7]


@pytest.mark.parametrize(("gap_mm", "all_taken"), [(500, True), (150, False)])
def test_an_arm_holds_out_for_dear_pieces_only_while_there_are_more_than_it_can_take(gap_mm, all_taken):
    pieces = [piece(n, n * gap_mm, "brick" if n % 2 else "concrete") for n in range(30)]
    picked = [final.piece.material for final in play(pieces)[1] if final.state == "picked"]
    assert len(picked) == 30 if all_taken else set(picked[3:-1]) == {"brick"}


def test_a_row_takes_a_long_plank():
    plank = replace(piece(1, 0), length_mm=1500)
    assert [final.state for final in play([plank], [replace(ROW, start_mm=2000)])[1]] == ["picked"]
