"""Adjustment and counting on simulated maps, without pictures."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pickline.survey.adjustment import adjusted
from pickline.survey.counting import GroundView, machines_in, overlapping
from pickline.survey.ground import tilted
from pickline.survey.ties import Tie
from tests.survey.flights import box_at

seeds = st.integers(0, 2**32 - 1)
GRID = (np.arange(4)[:, None] * 25 + np.arange(4) * 15j).ravel()


def noise(random, size, metres):
    return random.normal(0, metres, (size, 2)) @ [1, 1j]


def counted(cars_in_views, views):
    return sorted([cars_in_views[view][each] for view, each in machine] for machine in machines_in(views))


@settings(max_examples=25)
@given(seeds, st.booleans())
def test_a_full_car_park_is_counted_once_through_bad_gps_turned_photos_and_a_false_tie(seed, false_tie):
    random, count = np.random.default_rng(seed), len(GRID)
    cars = (np.arange(24)[:, None] * 2.5 + np.arange(3) * 12j).ravel() + 5 + 8j
    turns = np.exp(1j * (random.normal(0, 0.08, count) + np.pi * (random.random(count) < 0.3)))
    turns *= random.normal(1, 0.03, count)
    ties = []
    for a, b in overlapping(GRID, np.full(count, 18), 8):
        ends = (GRID[a] + GRID[b]) / 2 + np.array([-10, 10])
        ties.append(Tie(a, b, *((ends - GRID[each] + noise(random, 2, 0.1)) / turns[each] for each in (a, b))))
    ties += [Tie(5, 10, ties[0].in_first, ties[0].in_first + 9)] * false_tie
    gps = GRID + noise(random, count, 2)
    placements = adjusted(gps, np.full(count, 40), np.full(count, True), ties)
    seen, views = [], []
    for camera, turn, placement in zip(GRID, turns, placements, strict=True):
        if near := np.flatnonzero((abs(cars - camera) < 25) & (random.random(len(cars)) < 0.85)).tolist():
            shapes = [placement((box_at(cars[car] + noise(random, 1, 0.15)) - camera) / turn) for car in near]
            seen.append(near)
            views.append(GroundView(shapes, [False] * len(near), placement.block))
    every = [car for near in seen for car in near]
    assert counted(seen, views) == [[car] * every.count(car) for car in sorted(set(every))]
    flawless_map_on_gps = np.polyval(np.polyfit(GRID, gps, 1), GRID)
    assert abs([placement.shift for placement in placements] - GRID).max() < abs(flawless_map_on_gps - GRID).max() + 0.5


@settings(max_examples=15)
@given(seeds, st.booleans())
def test_any_headings_and_a_sway_are_found_from_the_ties_and_a_false_tie_is_ignored(seed, false_tie):
    random = np.random.default_rng(seed)
    count = len(GRID)
    turns = np.exp(2j * np.pi * random.random(count)) * random.normal(1, 0.05, count)
    tilts = noise(random, count, 0.1)

    def seen_from(photo, points):
        return tilted((points - GRID[photo]) / turns[photo], -tilts[photo], 40)

    ties = []
    for a, b in overlapping(GRID, np.full(count, 18), 8):
        points = (GRID[a] + GRID[b]) / 2 + noise(random, 12, 7)
        ties.append(Tie(a, b, *(seen_from(photo, points + noise(random, 12, 0.1)) for photo in (a, b))))
    if false_tie:
        ties.append(Tie(5, 10, ties[0].in_first, 1j * ties[0].in_first + 9))
    placements = adjusted(GRID + noise(random, count, 2), np.full(count, 40), np.full(count, False), ties)
    centre = np.array([GRID.mean()])
    found = np.concatenate([placements[photo](seen_from(photo, centre)) for photo in (5, 6, 9, 10)])
    assert len({placement.block for placement in placements}) == 1
    assert abs(found - found.mean()).max() < 0.4
    assert abs(found - centre).max() < 2.5
    assert abs(np.angle([placement.turn for placement in placements] / turns, deg=True)).max() < 4


@given(seeds)
def test_photos_with_no_tie_are_matched_by_the_pattern_of_their_machines(seed):
    random = np.random.default_rng(seed)
    errors = random.uniform(-2, 2, (4, 2)) @ [1, 1j]
    views = [
        GroundView([box_at(2.5 * car + error) for car in range(6)], [False] * 6, at) for at, error in enumerate(errors)
    ]
    assert counted([range(6)] * 4, views) == [[car] * 4 for car in range(6)]


def test_two_findings_in_one_photo_are_never_one_machine():
    views = [
        GroundView([box_at(0), box_at(0.1)], [False] * 2, 0),
        *[GroundView([box_at(x)], [False], 0) for x in (0, 0.1)],
    ]
    assert len(machines_in(views)) == 2


def test_neighbours_that_tied_photos_each_show_alone_are_two():
    assert len(machines_in([GroundView([box_at(x)], [False], 0) for x in (0, 2.5)])) == 2


def test_two_ends_are_one_machine_once_a_photo_shows_all_of_it():
    ends = [GroundView([box_at(y, length_m=1)], [True], 0) for y in (-1.7j, 1.7j)]
    assert (len(machines_in(ends)), len(machines_in([*ends, GroundView([box_at(0)], [False], 0)]))) == (2, 1)


def test_long_hovers_over_two_places_share_their_machine_at_a_bounded_cost():
    views = [GroundView([box_at(0), box_at(x)], [False] * 2, 0) for x in (-20, 20) for _ in range(40)]
    assert len(machines_in(views)) == 3
    assert len(overlapping(np.zeros(300, complex), np.ones(300), 8)) <= 300 * 8
