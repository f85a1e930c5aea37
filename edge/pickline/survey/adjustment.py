"""Turns, scales and shifts the photos of a site until those that are tied agree, by least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats, Ints
from pickline.survey.ground import Points
from pickline.survey.ties import Tie
from pickline.vision.tiles import Groups

GPS_M, TIE_M, TURN = 2.0, 0.4, 0.1
"""The errors to expect. A turn is a complex factor, whose error holds the compass's and the height's."""
WRONG_HEADING_DEG = 30
BROKEN_TIE_M = 2.0


@dataclass(frozen=True, slots=True)
class PhotoPlacement:
    turn: complex
    shift: complex
    block: int
    """The same for photos that ties connect."""

    def __call__(self, points: Points) -> Points:
        return self.turn * points + self.shift

    @property
    def heading_error_deg(self) -> float:
        return float(np.angle(self.turn, deg=True))


def adjusted(cameras: Points, ties: Sequence[Tie]) -> list[PhotoPlacement]:
    """`cameras` are by GPS. A photo with no tie stays where its tags put it."""
    photos = np.array([(tie.first, tie.second) for tie in ties], int).reshape(-1, 2).repeat(2, axis=0)
    points = np.array([(tie.in_first, tie.in_second) for tie in ties], complex).reshape(-1, 2, 2)
    network = _Network(cameras, photos, points.transpose(0, 2, 1).reshape(-1, 2))
    headings, trust = np.ones(len(cameras), complex), np.ones(len(photos))
    # The compass has little say at first: a photo that was turned in a viewer keeps the tags that it had.
    for turn_error in (1, 1, 1, TURN, TURN):
        turns, shifts = network.solved(headings, turn_error, trust)
        gaps = abs(network.gaps(turns, shifts))
        trust = 1 / np.hypot(1, gaps / TIE_M)
        headings = np.where(abs(np.angle(turns, deg=True)) > WRONG_HEADING_DEG, np.exp(1j * np.angle(turns)), 1)
    blocks = Groups(len(cameras))
    for first, second in photos[::2][gaps.reshape(-1, 2).max(axis=1) < BROKEN_TIE_M].tolist():
        blocks.join(first, second)
    return [PhotoPlacement(turn, shift, block[0]) for turn, shift, block in zip(turns, shifts, blocks.of, strict=True)]


@dataclass(frozen=True, slots=True)
class _Network:
    cameras: Points
    photos: Ints
    points: Points
    """Like `photos`, a row for each tied point and a column for each of its two photos."""

    def gaps(self, turns: Points, shifts: Points) -> Points:
        placed = turns[self.photos] * self.points + shifts[self.photos]
        return np.asarray(placed[:, 0] - placed[:, 1])

    def solved(self, headings: Points, turn_error: float, trust: Floats) -> Points:
        """The turns and the shifts. Conjugate gradients need no table of all pairs of photos."""
        priors, weights = np.array([[turn_error], [GPS_M]]) ** -2, (trust[:, None] / TIE_M) ** 2

        def pull(unknown: Points) -> Points:
            forces = weights * self.gaps(*unknown)[:, None] * [1, -1]
            return self._summed(forces * self.points.conj(), forces)

        diagonal = priors + self._summed(weights * abs(self.points) ** 2, weights).real
        unknown = np.stack([headings, self.cameras])
        residual = -pull(unknown)
        step = residual / diagonal
        size = np.vdot(residual, step).real
        for _ in range(2000):
            if size < 1e-8:
                break
            response = priors * step + pull(step)
            length = size / np.vdot(step, response).real
            unknown, residual = unknown + length * step, residual - length * response
            size, before = np.vdot(residual, residual / diagonal).real, size
            step = residual / diagonal + size / before * step
        return unknown

    def _summed(self, on_turns: Points, on_shifts: Points) -> Points:
        sums = np.zeros((2, len(self.cameras)), complex)
        np.add.at(sums[0], self.photos, on_turns)
        np.add.at(sums[1], self.photos, on_shifts)
        return sums
