"""Reported pieces against the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.twin.truth import TruePiece, Truth

NEAR_MM = 2500.0
ELONGATED = 1.5
"""The ratio of the long axis to the short."""
ANGLE_TOLERANCE_DEG = 10


@dataclass(frozen=True, slots=True)
class Report:
    """A piece as a line reported it: where its centre was at a time on the truth's clock."""

    material: str
    time_s: float
    x_mm: float
    y_mm: float
    grasp_mm: Sequence[float] = (0, 0)
    angle_deg: float | None = None


@dataclass(frozen=True, slots=True)
class Score:
    """How well a line's reports agree with the truth."""

    pieces: int
    found: int
    named_right: int
    doubled: int
    """Further reports that lie on a piece already found."""
    ghosts: int
    """Reports that lie on no piece."""
    error_median_mm: float
    error_p95_mm: float
    grasp_on_piece: int
    """Of those found."""
    elongated: int
    angle_right: int
    """Of the elongated ones that were found."""


def score(truth: Truth, reports: Sequence[Report]) -> Score:
    """A report finds a piece if it lies within its box. The nearest pairs are made first."""
    pairs = sorted(
        (error, number, index)
        for number, report in enumerate(reports)
        for belt_mm in [truth.drive.travel_at(report.time_s) - report.x_mm]
        for index in truth.near(belt_mm, NEAR_MM)
        if (error := error_on(truth.pieces[index], belt_mm, report.y_mm)) is not None
    )
    finders: dict[int, int] = {}
    errors: dict[int, float] = {}
    for error, number, index in pairs:
        if index not in finders and number not in errors:
            finders[index] = number
            errors[number] = error
    on_pieces = len({number for _, number, _ in pairs})
    median, p95 = np.percentile(list(errors.values()) or [0], [50, 95]).round(2).tolist()
    found = [(truth.pieces[index], reports[number]) for index, number in finders.items()]
    turns = [
        abs((report.angle_deg - across + 90) % 180 - 90)
        for piece, report in found
        if report.angle_deg is not None and (across := _across_deg(piece)) is not None
    ]
    return Score(
        pieces=len(truth.pieces),
        found=len(finders),
        named_right=sum(
            truth.pieces[index].material.casefold() == reports[number].material.casefold()
            for index, number in finders.items()
        ),
        doubled=on_pieces - len(finders),
        ghosts=len(reports) - on_pieces,
        error_median_mm=median,
        error_p95_mm=p95,
        grasp_on_piece=sum(
            depth_in(piece, truth.drive.travel_at(r.time_s) - r.x_mm - r.grasp_mm[0], r.y_mm + r.grasp_mm[1]) > 0
            for piece, r in found
        ),
        elongated=len(turns),
        angle_right=sum(turn <= ANGLE_TOLERANCE_DEG for turn in turns),
    )


def error_on(piece: TruePiece, belt_mm: float, y_mm: float) -> float | None:
    """The distance of a point from the piece's centre, or None if it is outside the piece's box."""
    along = abs(belt_mm - piece.belt_mm)
    across = abs(y_mm - piece.y_mm)
    return math.hypot(along, across) if along <= piece.length_mm / 2 and across <= piece.width_mm / 2 else None


def depth_in(piece: TruePiece, belt_mm: float, y_mm: float) -> float:
    """How far a point lies inside the piece's outline, or else its box. Negative outside."""
    x = piece.belt_mm - belt_mm
    y = y_mm - piece.y_mm
    if piece.outline_mm is None:
        return min(piece.length_mm / 2 - abs(x), piece.width_mm / 2 - abs(y))
    return cv2.pointPolygonTest(np.array(piece.outline_mm, np.float32), (x, y), measureDist=True)


def _across_deg(piece: TruePiece) -> float | None:
    """The direction of an elongated piece's short axis."""
    if piece.outline_mm is None:
        return None
    moments = cv2.moments(np.array(piece.outline_mm, np.float32))
    spreads, axes = np.linalg.eigh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    return math.degrees(math.atan2(axes[1, 0], axes[0, 0])) if spreads[1] >= ELONGATED**2 * spreads[0] else None
