"""How far the belt has moved from one look to the next, by the boxes that they show, and which box is which."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pickline.belt.looks import Stretch
from pickline.geometry import iou
from pickline.tracking.matching import LOOSE, STAYED_IOU, TIGHT, TrackMatch, match, rolled
from pickline.tracking.track import JITTER, SPEED_SPREAD, Step, Track
from pickline.vision.sighting import Sighting

MOST_BACK, MOST_FORWARD = 0.05, 0.6
"""Of the window: the shifts that are searched."""
SEARCH_BIN = 1 / 40
"""Of the window."""
MOST_TRIED = 6
PRIOR_SPREAD, LEAST_PRIOR, SURPRISE_COST = 0.08, 0.4, 0.1
"""A share of the window; the weight of a match at a wholly unexpected shift; and that shift's cost in matches."""
BACKWARDS = 0.5
"""The weight of a match for which the belt must have run backwards, as it seldom does."""
UNEXPLAINED_SHARE = 0.25
"""Of the matches. With more new boxes than this on belt that was seen before, the shift is in doubt."""
AGREEING_SHARE = 0.1
"""Of the odometer's travel. A piece that moves within this of it bears the odometer out."""


@dataclass(frozen=True, slots=True)
class Association:
    """The belt's shift between two looks, and the matches that follow from it."""

    shift_mm: float
    matches: list[TrackMatch]
    measured: bool
    """Whether pieces that move showed the shift. Otherwise it is the odometer's, or a guess."""
    agrees: bool
    """False if the pieces contradict the odometer."""


@dataclass(frozen=True, slots=True)
class LookPair:
    """The tracks as the look before left them, and the boxes of the present one."""

    tracks: Sequence[Track]
    travel_mm: float
    """The tracker's, at the look before."""
    recent: Sequence[Track]
    """Those of the tracks that the look before showed plainly."""
    sightings: Sequence[Sighting]
    plain: Sequence[Sighting]
    """Those of the sightings that pass the threshold."""
    length_mm: float


def associate(pair: LookPair, stretch: Stretch, extrapolated_mm: float | None) -> Association:
    """`extrapolated_mm` is the shift at the speed that the pieces last had."""
    shift_mm = stretch.length_mm
    matches = match(pair.tracks, pair.sightings, pair.travel_mm + shift_mm, TIGHT)
    if not (stretch.reliable and _explains(pair, shift_mm, matches)):
        shift_mm = _search(pair, [shift_mm] if extrapolated_mm is None else [shift_mm, extrapolated_mm])
        matches = match(pair.tracks, pair.sightings, pair.travel_mm + shift_mm, LOOSE)
    matches += rolled(_missing(pair, matches), _unexplained(pair, shift_mm, matches), pair.travel_mm + shift_mm)
    moves = sorted(step.along_mm for step in _telling_steps(pair, shift_mm, matches))
    if not moves:
        return Association(shift_mm, matches, False, shift_mm == stretch.length_mm)
    errors = sorted(abs(each - stretch.length_mm) for each in moves)
    agrees = errors[len(errors) * 2 // 3] <= JITTER * pair.length_mm + AGREEING_SHARE * abs(stretch.length_mm)
    # Where they agree, the odometer is the more exact: parallax makes pieces seem fast.
    shift_mm = stretch.length_mm if agrees and stretch.reliable else statistics.median_high(moves)
    return Association(shift_mm, matches, True, agrees)


def _explains(pair: LookPair, shift_mm: float, matches: list[TrackMatch]) -> bool:
    expected = [each for each in matches if not (each.stayed and each.track.moves)]
    return len(_unexplained(pair, shift_mm, expected)) <= UNEXPLAINED_SHARE * len(expected)


def _unexplained(pair: LookPair, shift_mm: float, matches: list[TrackMatch]) -> list[Sighting]:
    """The plain boxes with no track, on belt that the look before showed too."""
    matched = {each.sighting for each in matches}
    return [seen for seen in pair.plain if seen not in matched and seen.tail > shift_mm and not seen.tail_cut]


def _missing(pair: LookPair, matches: list[TrackMatch]) -> list[Track]:
    matched = {each.track for each in matches}
    return [track for track in pair.recent if track not in matched and not track.stationary]


def _search(pair: LookPair, expected_mm: list[float]) -> float:
    """The shift that explains the most boxes. Of two that do equally well, the one nearer to what was expected."""
    # After a long gap in the frames, two looks can only match by one piece passing for another.
    if min(expected_mm) > pair.length_mm:
        return expected_mm[0]

    best_mm = max(expected_mm, key=lambda shift_mm: _merit(pair, shift_mm, expected_mm))
    proposed_mm = [each for each in _proposed_shifts(pair) if abs(each - best_mm) > JITTER * pair.length_mm]
    return max([best_mm, *proposed_mm], key=lambda shift_mm: _merit(pair, shift_mm, expected_mm))


def _merit(pair: LookPair, shift_mm: float, expected_mm: list[float]) -> float:
    """About the number of pieces that fit the shift, less the more it surprises."""
    prior = max(_prior(shift_mm, each, pair.length_mm) for each in expected_mm)
    weight = max(prior, LEAST_PRIOR) * (BACKWARDS if shift_mm < -JITTER * pair.length_mm else 1)
    merit = -SURPRISE_COST * (1 - prior)
    for each in match(pair.recent, pair.plain, pair.travel_mm + shift_mm, (TIGHT + LOOSE) / 2):
        before = each.track.sightings[-1]
        presence = min(before.presence, each.sighting.presence)
        # What may be a fixture fits every shift alike.
        fixture = each.track.looks > 1 and not each.track.moves
        if fixture and iou(before.box, each.sighting.box) >= STAYED_IOU:
            merit += presence
        else:
            merit += presence * weight * each.likeness**2
    return merit


def _prior(shift_mm: float, expected_mm: float, length_mm: float) -> float:
    """1 for the expected shift, and a half for one that is wrong by as much as a lens or a jerk would explain."""
    spread_mm = PRIOR_SPREAD * length_mm + SPEED_SPREAD * abs(expected_mm)
    return 1 / (1 + ((shift_mm - expected_mm) / spread_mm) ** 2)


def _proposed_shifts(pair: LookPair) -> list[float]:
    """The commonest shifts between a track and a box of its size in its lane."""
    shifts = [
        step.along_mm
        for track in pair.recent
        for seen in pair.plain
        if seen.y0 < track.box[3] and seen.y1 > track.box[1]
        if (step := Step.between(track.sightings[-1], seen, 0)) and step.rigid
        if -MOST_BACK <= step.along_mm / pair.length_mm <= MOST_FORWARD
    ]
    bin_mm = SEARCH_BIN * pair.length_mm
    bins = Counter(round(shift / bin_mm) for shift in shifts)
    return [
        statistics.median(shift for shift in shifts if round(shift / bin_mm) == number)
        for number, _ in bins.most_common(MOST_TRIED)
    ]


def _telling_steps(pair: LookPair, shift_mm: float, matches: list[TrackMatch]) -> list[Step]:
    """The steps since the look before of what moves. A box that has never moved may be a fixture, and has no say."""
    recent = set(pair.recent)
    jitter_mm = JITTER * pair.length_mm
    steps = []
    for each in matches:
        step = each.track.step_to(each.sighting, pair.travel_mm + shift_mm) if each.track in recent else None
        if not (step and step.rigid and (each.track.moves or step.along_mm > jitter_mm)):
            continue
        if step.follows(shift_mm) or (step.along_mm >= -jitter_mm and step.follows(step.along_mm)):
            steps.append(step)
    return steps
