"""From the photos' sightings to machines, site by site."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pickline.survey.adjustment import WRONG_HEADING_DEG, PhotoPlacement, adjusted
from pickline.survey.counting import GroundView, machines_in, overlapping
from pickline.survey.ground import Points, extent, field_of_view, middle, offset, position_at
from pickline.survey.shots import NEAR_HORIZON, MachineSighting, Shot
from pickline.survey.tags import CameraPose, Position, metres_between
from pickline.survey.ties import Tie, shared_ground
from pickline.vision.tiles import Groups

SITE_GAP_M = 2000
TIED_PARTNERS = 8
Progress = Callable[[Sequence[Any], str], Iterable[Any]]


@dataclass(frozen=True, slots=True, eq=False)
class Machine:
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
class Site:
    origin: Position
    shots: list[Shot]
    placements: list[PhotoPlacement]
    machines: list[Machine]


@dataclass(frozen=True, slots=True, eq=False)
class Census:
    shots: Sequence[Shot]
    sites: list[Site]

    @classmethod
    def of(cls, shots: Sequence[Shot], progress: Progress = lambda items, _: items) -> "Census":
        posed = [(shot, shot.pose) for shot in shots if shot.pose]
        positions, sites = np.array([pose.position for _, pose in posed]), Groups(len(posed))
        for number, position in enumerate(positions):
            for near in np.flatnonzero(metres_between(position, positions[:number]) < SITE_GAP_M).tolist():
                if sites.of[near] is not sites.of[number]:
                    sites.join(number, near)
        return cls(shots, [_site([posed[number] for number in site], progress) for site in sites.all()])

    @property
    def machines(self) -> list[Machine]:
        """The placed ones first. Each sighting that has no place counts as a machine."""
        unplaced = [Machine([each]) for shot in self.shots for each in shot.sightings if each.footprint is None]
        return [*(machine for site in self.sites for machine in site.machines), *unplaced]

    def doubts(self) -> Iterator[tuple[Shot, str]]:
        """What a reader should know about the photos that were placed."""
        for site in self.sites:
            blocks = np.bincount([placement.block for placement in site.placements])
            for shot, placement in zip(site.shots, site.placements, strict=True):
                if abs(error_deg := placement.heading_error_deg) > WRONG_HEADING_DEG:
                    yield shot, f"its heading is {abs(error_deg):.0f}° from its tag's, and was put right"
                if blocks[placement.block] == 1:
                    yield shot, "it matches no other photo, so its tags alone place it"
                if far := sum(each.footprint is None for each in shot.sightings):
                    yield shot, f"{far} of its machines are {NEAR_HORIZON}, and are not placed"


def _site(posed: list[tuple[Shot, CameraPose]], progress: Progress) -> Site:
    shots, origin = [shot for shot, _ in posed], posed[0][1].position
    cameras = np.array([offset(origin, pose.position) for _, pose in posed])
    fields = np.array([field_of_view(pose) for _, pose in posed])
    ties = []
    for a, b in progress(overlapping(cameras + fields[:, 0], fields[:, 1].real, TIED_PARTNERS), "Matching photos"):
        if shared := shared_ground(shots[a].features, shots[b].features, posed[b][1].height_m):
            ties.append(Tie(a, b, *shared))
    placements = adjusted(cameras, ties)
    return Site(origin, shots, placements, _machines(origin, shots, placements))


def _machines(origin: Position, shots: list[Shot], placements: list[PhotoPlacement]) -> list[Machine]:
    seen, views = [], []
    for shot, placement in zip(shots, placements, strict=True):
        if placed := [(each, placement(each.footprint)) for each in shot.sightings if each.footprint is not None]:
            seen.append(placed)
            views.append(GroundView([shape for _, shape in placed], [each.cut for each, _ in placed], placement.block))
    return [_machine(origin, [seen[view][each] for view, each in group]) for group in machines_in(views)]


def _machine(origin: Position, seen: list[tuple[MachineSighting, Points]]) -> Machine:
    """It stands at the median of the views that show all of it, or else the most."""
    areas = {sighting: math.prod(extent(shape)) for sighting, shape in seen}
    seen = sorted(seen, key=lambda each: (each[0].cut, -each[0].score * areas[each[0]]))
    best, shape = seen[0]
    middles = np.array([middle(other) for each, other in seen if areas[each] >= 0.75 * areas[best]])
    centre = complex(np.median(middles.real), np.median(middles.imag))
    return Machine([sighting for sighting, _ in seen], position_at(origin, centre), shape - middle(shape) + centre)
