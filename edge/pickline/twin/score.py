"""Reported pieces against the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.twin.truth import TruePiece, Truth

NEAR_MM = 2500.0


@dataclass(frozen=True, slots=True)
class Report:
    """A piece as a line reported it: where its centre was at a time on the truth's clock."""

    material: str
    time_s: float
    x_mm: float
    y_mm: float


@dataclass(frozen=True, slots=True)
class Score:
    pieces: int
    found: int
    named_right: int
    doubled: int
    """Further reports that lie on a piece already found."""
    ghosts: int
    """Reports that lie on no piece."""
    error_median_mm: float
    error_p95_mm: float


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
            finders[index], errors[number] = number, error
    on_pieces = len({number for _, number, _ in pairs})
    median, p95 = np.percentile(list(errors.values()) or [0], [50, 95]).round(2).tolist()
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
    )


def error_on(piece: TruePiece, belt_mm: float, y_mm: float) -> float | None:
    """The distance of a point from the piece's centre, or None if it is outside the piece's box."""
    along, across = abs(belt_mm - piece.belt_mm), abs(y_mm - piece.y_mm)
    return math.hypot(along, across) if along <= piece.length_mm / 2 and across <= piece.width_mm / 2 else None
