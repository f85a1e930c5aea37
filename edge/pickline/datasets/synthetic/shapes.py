"""Outlines of pieces. Each is (n, 2) points at any scale, and a long one lies along x."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats
from pickline.datasets.synthetic.sampling import log_uniform


def lump(rng: Generator) -> Floats:
    """Broken rubble."""
    corners = _polygon(rng, int(rng.integers(5, 13)), rng.uniform(0.1, 0.4), rng.uniform(0.5, 1))
    if rng.random() < 0.6:
        corners = _rounded(corners, rng.uniform(0, 0.15, len(corners)))
    return _roughened(rng, corners, log_uniform(rng, 0.003, 0.016))


def shard(rng: Generator) -> Floats:
    """A flat, brittle piece with straight edges and sharp corners."""
    corners = _polygon(rng, int(rng.integers(3, 7)), 0.35, rng.uniform(0.4, 1))
    return _roughened(rng, corners, rng.uniform(0, 0.007))


def block(rng: Generator) -> Floats:
    """A worn cuboid, whole or with a broken end."""
    corners = _rectangle(rng.uniform(0.4, 1))
    if rng.random() < 0.5:
        corners[1:3, 0] -= rng.uniform(0, 0.35, 2)
    corners += rng.normal(0, 0.012, (4, 2))
    return _roughened(rng, _rounded(corners, rng.uniform(0.01, 0.1, 4)), rng.uniform(0.002, 0.009))


def plank(rng: Generator) -> Floats:
    """A sawn board, whose ends may be aslant or splintered."""
    width = log_uniform(rng, 0.06, 0.4) if rng.random() < 0.5 else rng.uniform(0.25, 0.7)
    ends = []
    for x in (1, 0):
        across = np.linspace(0, width, 7)
        along = x + across * rng.normal(0, 0.5) * (rng.random() < 0.25)
        along += rng.normal(0, 0.04, 7) * (rng.random() < 0.25)
        ends.append(np.column_stack([along, across]))
    return _roughened(rng, np.vstack([ends[0], ends[1][::-1]]), rng.uniform(0, 0.003))


def rod(rng: Generator) -> Floats:
    """A bar or a pipe: straight, bent, or with a head as a bolt has."""
    bends = np.zeros(24)
    if rng.random() < 0.45:
        bends[rng.integers(2, 22, 2)] = rng.normal(0, 0.5, 2)
        bends += rng.normal(0, 0.03)
    widths = np.full(24, log_uniform(rng, 0.02, 0.14))
    if rng.random() < 0.3:
        widths[: rng.integers(2, 4)] *= rng.uniform(1.4, 2.2)
    return _band(bends, widths)


def arc(rng: Generator) -> Floats:
    """A curved strip, hose or cable."""
    turn = rng.uniform(0.2, 2.4) if rng.random() < 0.85 else rng.uniform(2.4, 5.5)
    width = min(log_uniform(rng, 0.05, 0.4), 0.9 / turn)
    return _roughened(rng, _band(np.full(24, turn / 24), np.full(24, width)), rng.uniform(0, 0.004))


def crumpled(rng: Generator) -> Floats:
    """A sheet of paper, foil or film."""
    corners = _polygon(rng, int(rng.integers(6, 16)), rng.uniform(0.2, 0.65), rng.uniform(0.4, 1))
    return _roughened(rng, corners, rng.uniform(0.003, 0.015))


def carton(rng: Generator) -> Floats:
    """A box or a packet, in slight perspective."""
    corners = _rectangle(rng.uniform(0.3, 1)) + rng.normal(0, rng.uniform(0, 0.04), (4, 2))
    return _roughened(rng, corners, rng.uniform(0, 0.005))


def moulded(rng: Generator) -> Floats:
    """A case, a tray or a lid, with even, round corners."""
    width = rng.uniform(0.35, 1)
    corners = _rectangle(width)
    corners[1:3, 1] += np.array([1, -1]) * max(rng.normal(0, 0.03), 0)
    return _rounded(corners, np.full(4, width * log_uniform(rng, 0.04, 0.5)))


def hand(rng: Generator, arm: float = 0.15) -> Floats:
    """A hand or a glove whose fingers point along x. `arm` is the length behind the wrist, in hands."""
    mask = np.zeros((120, round(120 + 100 * arm)), np.uint8)
    spread = rng.uniform(0.03, 0.3)
    palm = np.array([100 * arm + 28, 60])
    cv2.ellipse(mask, (round(palm[0]), 60), (30, 23), 0, 0, 360, (1,), -1)
    forearm = np.array([[0, 42 - 5 * arm], [palm[0] - 15, 43], [palm[0] - 15, 77], [0, 78 + 5 * arm]])
    cv2.fillPoly(mask, [forearm.astype(np.int32)], (1,))
    fingers = [(spread * place, (15, 10 * place), rng.uniform(30, 50)) for place in (-1.5, -0.5, 0.5, 1.5)]
    for angle, root, length in [*fingers, (rng.uniform(0.4, 1), (-8, 14), 38)]:
        tip = palm + root + length * np.array([math.cos(angle), math.sin(angle)])
        cv2.line(mask, (palm + root).astype(int).tolist(), tip.astype(int).tolist(), (1,), 10)
    rims, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(max(rims, key=len)[:, 0], np.float64)


def _rectangle(width: float) -> Floats:
    return np.array([[0, 0], [1, 0], [1, width], [0, width]], np.float64)


def _polygon(rng: Generator, count: int, unevenness: float, width: float) -> Floats:
    turns = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * math.tau / count + rng.uniform(0, math.tau)
    radii = rng.uniform(1 - unevenness, 1, count) / 2
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns) * width])


def _band(bends: Floats, widths: Floats) -> Floats:
    """The outline around a line of length 1 that turns by `bends` at each of its points."""
    headings = np.cumsum(bends)
    headings -= headings.mean()
    steps = np.column_stack([np.cos(headings), np.sin(headings)])
    middle = np.cumsum(steps, axis=0) / len(steps)
    sideways = steps[:, ::-1] * (-1, 1) * widths[:, None] / 2
    return np.vstack([middle + sideways, (middle - sideways)[::-1]])


def _rounded(corners: Floats, radii: Floats) -> Floats:
    """Each corner becomes a Bézier curve."""
    along = np.linspace(0, 1, 5)[:, None]
    curves = []
    for number, (corner, radius) in enumerate(zip(corners, radii, strict=True)):
        before = corners[number - 1] - corner
        after = corners[(number + 1) % len(corners)] - corner
        start, end = (side * min(radius / math.hypot(*side), 0.5) for side in (before, after))
        curves.append(corner + (1 - along) ** 2 * start + along**2 * end)
    return np.vstack(curves)


def _roughened(rng: Generator, outline: Floats, roughness: float) -> Floats:
    """With points added along the edges, and all moved a little at random."""
    closed = np.vstack([outline, outline[:1]])
    distances = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(closed, axis=0).T))])
    places = np.union1d(distances[:-1], rng.uniform(0, distances[-1], 24))
    points = np.column_stack([np.interp(places, distances, closed[:, axis]) for axis in (0, 1)])
    return np.asarray(points + rng.normal(0, roughness, points.shape))
