"""From the photos' sightings to machines, site by site."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pickline.survey.adjustment import WRONG_HEADING_DEG, PhotoPlacement, adjusted
from pickline.survey.counting import GroundView, machines_in, overlapping
from pickline.survey.ground import Points, extent, field_of_view, middle, offset, position_at
from pickline.survey.sightings import NEAR_HORIZON, MachineSighting, SurveyPhoto
from pickline.survey.tags import CameraPose, Position, metres_between
from pickline.survey.ties import Tie, shared_ground
from pickline.union_find import UnionFind

SITE_GAP_M = 2000
TIED_PARTNERS = 8
LEAST_BASELINE_M = 10
"""Between the GPS positions of tied photos, for them to give a heading."""
MOST_TILT_DEG = 30
WRONG_HEIGHT = 1.25
"""A ratio between the height that the overlaps give and the one that was given."""

Progress = Callable[[Sequence[Any], str], Iterable[Any]]


@dataclass(frozen=True, slots=True, eq=False)
class CountedMachine:
    """The sightings of one machine, and its place. One with no place is a single sighting."""

    sightings: list[MachineSighting]
    """The clearest first."""
    position: Position | None = None
    footprint: Points | None = None
    """On its site's map."""

    @property
    def kind(self) -> int:
        """A view that the photo's edge cuts has half a vote."""
        votes = [each.score / (1 + each.cut) for each in self.sightings]
        return int(np.bincount([each.kind for each in self.sightings], votes).argmax())

    @property
    def score(self) -> float:
        kind = self.kind
        return max(each.score for each in self.sightings if each.kind == kind)


@dataclass(frozen=True, slots=True, eq=False)
class PlacedPhoto:
    """A photo on its site's map."""

    photo: SurveyPhoto
    pose: CameraPose
    placement: PhotoPlacement


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """Photos that were taken near each other, and their machines, on one map."""

    origin: Position
    photos: list[PlacedPhoto]
    machines: list[CountedMachine]

    def doubts(self) -> Iterator[tuple[SurveyPhoto, str]]:
        """What a reader should know about its photos."""
        block_sizes = Counter(each.placement.block for each in self.photos)
        for each in self.photos:
            error_deg = abs(each.placement.heading_error_deg)
            if each.pose.has_angles and error_deg > WRONG_HEADING_DEG:
                yield each.photo, f"its heading is {error_deg:.0f}° from its tag's, and was put right"
            scale = abs(each.placement.turn)
            if not 1 / WRONG_HEIGHT < scale < WRONG_HEIGHT:
                heights = f"{scale * each.pose.height_m:.0f} m, not {each.pose.height_m:.0f} m"
                yield each.photo, f"the overlaps give it a height of {heights}, and it was placed by them"
            if block_sizes[each.placement.block] == 1:
                yield each.photo, "it matches no other photo, so its tags alone place it"
            far = sum(sighting.footprint is None for sighting in each.photo.sightings)
            if far:
                yield each.photo, f"{far} of its sightings are {NEAR_HORIZON}, and are not placed"


@dataclass(frozen=True, slots=True, eq=False)
class SurveyResult:
    """Every photo of a survey, placed or not, and the sites that the placed ones make."""

    photos: Sequence[SurveyPhoto]
    sites: list[Site]

    @classmethod
    def of(cls, photos: Sequence[SurveyPhoto], progress: Progress) -> "SurveyResult":
        sites = []
        given_up: dict[SurveyPhoto, SurveyPhoto] = {}
        for posed in _near_each_other([(photo, photo.pose) for photo in photos if photo.pose]):
            origin = posed[0][1].position
            candidates = _adjusted_photos(origin, posed, progress)
            given_up |= _unplaceable(candidates)
            placed = [each for each in candidates if each.photo not in given_up]
            if placed:
                sites.append(Site(origin, placed, _machines(origin, placed)))
        return cls([given_up.get(photo, photo) for photo in photos], sites)

    @property
    def machines(self) -> list[CountedMachine]:
        """The placed ones, and then each sighting that has no place."""
        unplaced = [
            CountedMachine([each]) for photo in self.photos for each in photo.sightings if each.footprint is None
        ]
        return [*(machine for site in self.sites for machine in site.machines), *unplaced]


Posed = list[tuple[SurveyPhoto, CameraPose]]


def _near_each_other(posed: Posed) -> list[Posed]:
    positions = np.array([pose.position for _, pose in posed])
    sites = UnionFind(len(posed))
    labels = np.arange(len(posed))
    for number, position in enumerate(positions):
        # One photo stands for all that are known to be of its site.
        near_sites = np.unique(labels[:number][metres_between(position, positions[:number]) < SITE_GAP_M])
        for near in near_sites.tolist():
            sites.join(near, number)
        labels[number] = sites.group_of(number)[0]
    return [[posed[number] for number in site] for site in sites.groups()]


def _adjusted_photos(origin: Position, posed: Posed, progress: Progress) -> list[PlacedPhoto]:
    cameras = np.array([offset(origin, pose.position) for _, pose in posed])
    heights_m = np.array([pose.height_m for _, pose in posed])
    has_angles = np.array([pose.has_angles for _, pose in posed])
    centres, radii = np.array([field_of_view(pose) for _, pose in posed]).T
    ties = []
    for a, b in progress(overlapping(cameras + centres, radii.real, TIED_PARTNERS), "Matching photos"):
        shared = shared_ground(posed[a][0].features, posed[b][0].features, heights_m[b], has_angles[a] & has_angles[b])
        if shared:
            ties.append(Tie(a, b, *shared))
    placements = adjusted(cameras, heights_m, has_angles, ties)
    return [PlacedPhoto(photo, pose, placement) for (photo, pose), placement in zip(posed, placements, strict=True)]


def _unplaceable(candidates: list[PlacedPhoto]) -> dict[SurveyPhoto, SurveyPhoto]:
    """The photos with no gimbal angles whose overlaps do not make up for them, each with its unplaced copy."""
    blocks: dict[int, list[PlacedPhoto]] = {}
    for each in candidates:
        blocks.setdefault(each.placement.block, []).append(each)
    unplaceable = {}
    for block in blocks.values():
        no_heading = _why_no_heading(block)
        for each in block:
            reason = no_heading
            if not reason and each.placement.tilt_deg > MOST_TILT_DEG:
                reason = f"its overlaps show that it looks over {MOST_TILT_DEG}° away from straight down"
            if reason:
                unplaceable[each.photo] = each.photo.not_placed(f"it has no gimbal angles, and {reason}")
    return unplaceable


def _why_no_heading(block: list[PlacedPhoto]) -> str | None:
    if any(each.pose.has_angles for each in block):
        return None
    if len(block) == 1:
        return "it matches no other photo, so its heading is unknown"
    points = np.array([offset(block[0].pose.position, each.pose.position) for each in block])
    if 2 * abs(points - points.mean()).max() < LEAST_BASELINE_M:
        return f"the photos that it matches were taken within {LEAST_BASELINE_M} m, so its heading is unknown"
    return None


def _machines(origin: Position, photos: list[PlacedPhoto]) -> list[CountedMachine]:
    on_map = []
    views = []
    for each in photos:
        placed = [(seen, each.placement(seen.footprint)) for seen in each.photo.sightings if seen.footprint is not None]
        if placed:
            on_map.append(placed)
            footprints = [shape for _, shape in placed]
            views.append(GroundView(footprints, [seen.cut for seen, _ in placed], each.placement.block))
    return [_machine(origin, [on_map[view][number] for view, number in group]) for group in machines_in(views)]


def _machine(origin: Position, seen: list[tuple[MachineSighting, Points]]) -> CountedMachine:
    """It stands at the median of the views that show all of it, or else the most."""
    areas = {sighting: math.prod(extent(shape)) for sighting, shape in seen}
    seen = sorted(seen, key=lambda each: (each[0].cut, -each[0].score * areas[each[0]]))
    best, shape = seen[0]
    middles = np.array([middle(other) for each, other in seen if areas[each] >= 0.75 * areas[best]])
    centre = complex(np.median(middles.real), np.median(middles.imag))
    return CountedMachine(
        [sighting for sighting, _ in seen], position_at(origin, centre), shape - middle(shape) + centre
    )
