"""Turns, scales, shifts and tilts the photos of a site until those that are tied agree, by least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats, Ints
from pickline.survey.ground import Points, tilted
from pickline.survey.ties import Tie
from pickline.union_find import UnionFind

# The errors to expect. A turn is a complex factor, whose error holds the compass's and the height's.
GPS_ERROR_M = 2.0
TIE_ERROR_M = 0.4
TURN_ERROR = 0.1
TILT_ERROR = 0.2
"""In radians, for a camera with no gimbal angles. An aircraft without a gimbal sways by that much."""
NO_ERROR = 1e-5
WRONG_HEADING_DEG = 30
BROKEN_TIE_M = 2.0


@dataclass(frozen=True, slots=True)
class PhotoPlacement:
    """The map from the ground as a photo's tags give it to the site's map."""

    turn: complex
    shift: complex
    tilt: complex
    height_m: float
    block: int
    """The same for photos that ties connect."""

    def __call__(self, points: Points) -> Points:
        return self.turn * tilted(points, self.tilt, self.height_m) + self.shift

    @property
    def heading_error_deg(self) -> float:
        return float(np.angle(self.turn, deg=True))

    @property
    def tilt_deg(self) -> float:
        return float(np.degrees(abs(self.tilt)))


@dataclass(frozen=True, slots=True)
class _Round:
    """One step of Gauss-Newton, with the errors that it allows."""

    turn_error: float
    tilt_error: float
    tie_slack: float
    """A factor on the error of a tie whose photos' tilts are yet to be found."""
    is_first: bool = False


# The compass has little say at first: a photo that was turned in a viewer keeps the tags that it had.
_LEVEL_ROUNDS = [
    _Round(1, NO_ERROR, 8, is_first=True),
    *(_Round(error, NO_ERROR, 8) for error in (1, 1, TURN_ERROR, TURN_ERROR)),
]
_TILT_ROUNDS = [_Round(TURN_ERROR, TILT_ERROR, slack) for slack in (8, 8, 4, 4, 2, 2, 1, 1, 1)]


def adjusted(cameras: Points, heights_m: Floats, has_angles: Floats, ties: Sequence[Tie]) -> list[PhotoPlacement]:
    """`cameras` are by GPS. A photo with no tie stays where its tags put it. One with gimbal angles is not tilted."""
    unknowns = np.column_stack([np.ones(len(cameras)), cameras, np.zeros(len(cameras))]).astype(complex)
    blocks = UnionFind(len(cameras))
    if ties:
        network = _TieNetwork(cameras, heights_m, has_angles, ties)
        gaps = np.zeros(network.weights.shape)
        for step in _LEVEL_ROUNDS if has_angles.all() else _LEVEL_ROUNDS + _TILT_ROUNDS:
            unknowns = network.improved(unknowns, gaps, step)
            gaps = abs(network.gaps(unknowns))
        holds = np.quantile(gaps, 0.75, axis=1) < BROKEN_TIE_M
        for first, second in network.photos[holds].tolist():
            blocks.join(first, second)
    return [
        PhotoPlacement(turn, shift, tilt, float(heights_m[number]), blocks.group_of(number)[0])
        for number, (turn, shift, tilt) in enumerate(unknowns.tolist())
    ]


class _TieNetwork:
    """The least-squares problem. Its unknowns are a row for each photo: its turn, its shift and its tilt."""

    def __init__(self, cameras: Points, heights_m: Floats, has_angles: Floats, ties: Sequence[Tie]) -> None:
        self._cameras = cameras
        self._has_angles = has_angles
        self.photos: Ints = np.array([(tie.first, tie.second) for tie in ties])
        self._heights_m = heights_m[self.photos][..., None]
        # A tie with fewer points repeats them, at a lower weight, so that all fit one array.
        most = max(len(tie.in_first) for tie in ties)
        self._points = np.array([(np.resize(tie.in_first, most), np.resize(tie.in_second, most)) for tie in ties])
        self.weights = np.array([np.full(most, len(tie.in_first) / most) for tie in ties])

    def gaps(self, unknowns: Points) -> Points:
        """For each tie and each of its points, how far apart the two photos put it."""
        turns, shifts, tilts = self._by_tie(unknowns)
        placed = turns * tilted(self._points, tilts, self._heights_m) + shifts
        return np.asarray(placed[:, 0] - placed[:, 1])

    def improved(self, unknowns: Points, last_gaps: Floats, step: _Round) -> Points:
        """Points that were far apart in the last round count for little, as they may be wrong matches."""
        slack = np.where(self._has_angles[self.photos].all(axis=1), 1, step.tie_slack)[:, None]
        weights = self.weights / ((slack * TIE_ERROR_M) ** 2 + last_gaps**2)
        derivatives = self._derivatives(unknowns)
        weighted = derivatives.conj() * weights[:, None]
        curvatures = (weighted @ derivatives.transpose(0, 2, 1)).real
        slopes = (weighted @ self.gaps(unknowns)[..., None]).real
        expected, prior_weights = self._priors(unknowns, step)
        equations = _NormalEquations(self.photos, curvatures, prior_weights)
        gradient = equations.by_photo(slopes) + prior_weights * (unknowns - expected).view(float)
        return np.asarray(unknowns - equations.solved(gradient).view(complex))

    def _by_tie(self, unknowns: Points) -> Points:
        return unknowns[self.photos].transpose(2, 0, 1)[..., None]

    def _derivatives(self, unknowns: Points) -> Points:
        """Of each tie's gaps, by the six real unknowns of its first photo and then of its second."""
        turns, _, tilts = self._by_tie(unknowns)
        level = tilted(self._points, tilts, self._heights_m)
        ones = np.ones(level.shape)
        by_tilt = [turns * (tilted(self._points, tilts + h, self._heights_m) - level) / 1e-6 for h in (1e-6, 1e-6j)]
        derivatives = np.stack([level, 1j * level, ones, 1j * ones, *by_tilt], axis=2)
        derivatives[:, 1] *= -1
        return derivatives.reshape(len(level), 12, -1)

    def _common_scale(self, turns: Points) -> float:
        """Of the photos with no gimbal angles. It is 1 unless the overlaps show that their height was given wrongly."""
        tied = np.unique(self.photos)
        scales = abs(turns[tied][~self._has_angles[tied]])
        scale = float(np.median(scales)) if len(scales) else 1
        return scale if abs(scale - 1) > TURN_ERROR else 1

    def _priors(self, unknowns: Points, step: _Round) -> tuple[Points, Floats]:
        """What the tags say of the unknowns, and the weights of that. An unknown or wrong heading is left as it is."""
        turns = unknowns[:, 0]
        is_free = ~self._has_angles | (abs(np.angle(turns, deg=True)) > WRONG_HEADING_DEG)
        headings = np.where(is_free, np.exp(1j * np.angle(turns)), 1)
        # At first nothing speaks for any heading of a photo with no gimbal angles.
        if step.is_first:
            headings[~self._has_angles] = 0
        # Until the tilts are free, they show as a wrong scale.
        elif step.tilt_error > NO_ERROR:
            headings[~self._has_angles] *= self._common_scale(turns)
        expected = np.column_stack([headings, self._cameras, np.zeros(len(turns))])
        errors = np.tile([step.turn_error, GPS_ERROR_M, step.tilt_error], (len(turns), 1))
        errors[self._has_angles, 2] = NO_ERROR
        return expected, errors.repeat(2, axis=1) ** -2.0


@dataclass(frozen=True, slots=True)
class _NormalEquations:
    """A sparse symmetric system: a 12 by 12 matrix for each tie, and a diagonal."""

    photos: Ints
    curvatures: Floats
    diagonal: Floats

    def by_photo(self, by_tie: Floats) -> Floats:
        """Sums twelve numbers for each tie into six for each photo."""
        places = (6 * self.photos[..., None] + np.arange(6)).ravel()
        return np.bincount(places, by_tie.ravel(), self.diagonal.size).reshape(-1, 6)

    def solved(self, right_side: Floats) -> Floats:
        """By conjugate gradients, which need no table of all pairs of photos."""
        preconditioner = np.linalg.inv(self._diagonal_blocks())
        solution = np.zeros(right_side.shape)
        residual = right_side
        direction = np.zeros(right_side.shape)
        last_size = 1.0
        for _ in range(2000):
            scaled = (preconditioner @ residual[..., None])[..., 0]
            size = float(np.vdot(residual, scaled))
            if size < 1e-6:
                break
            direction = scaled + size / last_size * direction
            response = self._times(direction)
            length = size / np.vdot(direction, response)
            solution += length * direction
            residual = residual - length * response
            last_size = size
        return solution

    def _times(self, vector: Floats) -> Floats:
        by_tie = self.curvatures @ vector[self.photos].reshape(-1, 12, 1)
        return np.asarray(self.diagonal * vector + self.by_photo(by_tie))

    def _diagonal_blocks(self) -> Floats:
        blocks = self.diagonal[:, None] * np.eye(6)
        np.add.at(blocks, self.photos[:, 0], self.curvatures[:, :6, :6])
        np.add.at(blocks, self.photos[:, 1], self.curvatures[:, 6:, 6:])
        return np.asarray(blocks)
