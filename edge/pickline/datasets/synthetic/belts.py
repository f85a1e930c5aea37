"""Drawn belts with all that is on them and is no piece: wear, stains, ribs, splices, glare and rails.

The belt runs along x. Pictures are float BGR while they are drawn.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.synthetic.library import Library
from pickline.datasets.synthetic.sampling import any_colour, colour, log_uniform, one_of, weighted
from pickline.datasets.synthetic.surfaces import clouds, lamp

COLOURS = {
    ((0, 360), (0, 0.3), (0.03, 0.14)): 3,
    ((0, 360), (0, 0.2), (0.12, 0.3)): 4,
    ((0, 360), (0, 0.15), (0.3, 0.7)): 3,
    ((0, 360), (0, 0.12), (0.7, 0.95)): 1,
    ((110, 240), (0.4, 0.95), (0.2, 0.75)): 2,
    ((15, 50), (0.15, 0.5), (0.2, 0.7)): 1,
    ((0, 360), (0, 1), (0.1, 0.9)): 0.5,
}
"""Hue, saturation and value of black, worn, grey, white, green or blue, dusty and any other belts, with weights."""
WOVEN = ("rubber", "asphalt", "fabric", "concrete", "carpet", "plaster", "metal", "chainmail", "net", "diamondplate")


def draw_any_belt(rng: Generator, library: Library, side: int) -> Image:
    belt = _surface(rng, library, side)
    features = (
        (0.15, _add_ribs),
        (0.07, _add_links),
        (0.25, _add_splice),
        (0.08, _add_overlap),
        (0.35, _add_dust),
        (0.3, _add_stains),
        (0.4, _add_scratches),
        (0.45, _add_scuffs),
        (0.4, _add_crumbs),
        (0.06, _add_lettering),
        (0.5, _add_glare),
    )
    for share, add in features:
        if rng.random() < share:
            add(rng, belt)
    for side_up in (belt, belt[::-1]):
        if rng.random() < 0.3:
            _add_rail(rng, library, side_up)
    if rng.random() < 0.1:
        _add_rail(rng, library, belt.transpose(1, 0, 2))
    return cv2.convertScaleAbs(np.maximum(belt, 0))


def _surface(rng: Generator, library: Library, side: int) -> Floats:
    size = (side, side)
    base = colour(rng, *weighted(rng, COLOURS))
    marks = rng.uniform(0, 0.08) * clouds(rng, size, log_uniform(rng, 30, 200))
    marks += rng.uniform(0, 0.04) * clouds(rng, size, log_uniform(rng, 2, 12))
    if rng.random() < 0.45:
        kinds = WOVEN if rng.random() < 0.8 else ()
        marks += log_uniform(rng, 0.02, 0.2) * library.grain(rng, size, kinds, log_uniform(rng, 0.6, 3))
    if rng.random() < 0.6:
        streaks = rng.standard_normal((int(log_uniform(rng, 8, side)), int(rng.integers(1, 6))), np.float32)
        marks += log_uniform(rng, 0.015, 0.12) * cv2.resize(streaks, size, interpolation=cv2.INTER_CUBIC)
    return np.dstack([level + marks * (level + 15) for level in base.tolist()])


def _tint(belt: Floats, where: Floats, gain: float, added: Floats | float = 0) -> None:
    """Multiplies the belt by `gain` and adds a colour, each as much as `where` says."""
    belt += cv2.merge([where] * 3) * (belt * np.float32(gain - 1) + np.float32(added))


def _across(rng: Generator, side: int, slant: float) -> Floats:
    """For each pixel, its distance along the belt from a random line across it."""
    steps = np.arange(side, dtype=np.float32)
    return np.asarray(steps - rng.uniform(0, side) + (steps[:, None] - side / 2) * rng.normal(0, slant))


def _add_ribs(rng: Generator, belt: Floats) -> None:
    """Straight cleats, or chevrons, closed or open in the middle."""
    side = len(belt)
    steps = np.arange(side, dtype=np.float32)
    pitch = log_uniform(rng, 10, 160)
    rise = rng.uniform(-1.3, 1.3) * (rng.random() < 0.7)
    lanes = weighted(rng, {1: 6, 2: 1, 3: 1}) if rise else 1
    sideways = abs((steps[:, None] + rng.normal(0, 8)) % (side / lanes) - side / lanes / 2)
    phase = (steps + rise * sideways + rng.uniform(0, pitch)) % pitch
    width = min(log_uniform(rng, 2.5, 18), pitch / 2.5)
    ribs = np.clip(width / 2 + 0.5 - abs(phase - pitch / 2), 0, 1)
    if rise:
        ribs *= (sideways > rng.uniform(-20, 14)) & (sideways < side / lanes * rng.uniform(0.33, 0.7))
    shadow = cv2.blur(np.roll(ribs, int(rng.integers(-4, 5)), axis=1), (3, 3))
    _tint(belt, shadow * (1 - ribs), rng.uniform(0.3, 1))
    _tint(belt, ribs, log_uniform(rng, 0.6, 1.6), log_uniform(rng, 2, 70))
    if rng.random() < 0.5:
        lit_edge = ribs * (1 - np.roll(ribs, one_of(rng, (-2, -1, 1, 2)), axis=1))
        _tint(belt, lit_edge, 1.2, log_uniform(rng, 10, 80))


def _add_links(rng: Generator, belt: Floats) -> None:
    """The joints and holes of a modular, slatted or mesh belt."""
    steps = np.arange(len(belt), dtype=np.float32)
    along, across = (np.sin(steps * math.tau / log_uniform(rng, 4, 30)) for _ in range(2))
    joints = np.clip((along + rng.uniform(0, 1) * across[:, None] - rng.uniform(0.3, 0.9)) * 3, 0, 1)
    _tint(belt, joints, rng.uniform(0.3, 0.85))


def _add_splice(rng: Generator, belt: Floats) -> None:
    """A band across the whole belt: laced with metal hooks, vulcanised, taped or creased."""
    side = len(belt)
    laced = rng.random() < 0.4
    distance = abs(_across(rng, side, 0.04 if laced else 0.2))
    half_width = log_uniform(rng, 2, 14) if laced else log_uniform(rng, 0.7, 30)
    band = np.clip(half_width + 0.5 - distance, 0, 1)
    if laced:
        hooks = np.sin(np.arange(side, dtype=np.float32) * math.tau / log_uniform(rng, 2.5, 22))
        band *= np.clip(2 * hooks[:, None] + rng.uniform(0.3, 1.5), 0, 1)
        _tint(belt, band, rng.uniform(0, 0.6), rng.uniform(60, 220))
        _tint(belt, np.clip(1.2 - distance, 0, 1), rng.uniform(0.3, 1))
        return
    band *= np.clip(0.8 + rng.uniform(0, 0.6) * clouds(rng, (side, side), log_uniform(rng, 2, 20)), 0, 1)
    _tint(belt, band, log_uniform(rng, 0.6, 1.2), log_uniform(rng, 2, 130 if half_width < 8 else 45))


def _add_overlap(rng: Generator, belt: Floats) -> None:
    """The edge of another length of belt, which is a little paler or darker."""
    distance = _across(rng, len(belt), 0.25)
    _tint(belt, np.clip(distance, 0, 1), rng.uniform(0.8, 1.2), rng.normal(0, 4, 3))
    _tint(belt, np.clip(rng.uniform(1, 3) - abs(distance), 0, 1), log_uniform(rng, 0.5, 1.4))


def _add_dust(rng: Generator, belt: Floats) -> None:
    """Grainy patches of powder, which may be smeared along the belt."""
    size = belt.shape[1::-1]
    patches = np.maximum(clouds(rng, size, log_uniform(rng, 15, 120)) - rng.uniform(0, 1.3), 0)
    speckle = rng.standard_normal((len(belt) // 2, int(len(belt) / log_uniform(rng, 1.5, 20))), np.float32)
    cover = np.clip(patches * (0.6 + rng.uniform(0.1, 0.8) * cv2.resize(speckle, size)), 0, 1)
    opacity = log_uniform(rng, 0.08, 0.6)
    _tint(belt, cover, 1 - opacity, opacity * colour(rng, (10, 50), (0, 0.6), (0.5, 0.95)))


def _add_stains(rng: Generator, belt: Floats) -> None:
    """Flat, wet or dried patches with winding edges, through which the belt's own surface shows."""
    size = belt.shape[1::-1]
    grain = log_uniform(rng, 15, 90)
    level = clouds(rng, size, grain) + 0.3 * clouds(rng, size, grain / 3) + 0.12 * clouds(rng, size, 3)
    cover = np.clip((level - rng.uniform(0.8, 1.8)) * log_uniform(rng, 1, 8), 0, 1)
    if rng.random() < 0.5:
        _tint(belt, cover, rng.uniform(0.55, 0.9))
    else:
        _tint(belt, cover, 1, colour(rng, (10, 60), (0, 0.5), (0.03, 0.15)))


def _add_scratches(rng: Generator, belt: Floats) -> None:
    """Scattered over the belt, or together in one scuffed place."""
    side = len(belt)
    marks = np.zeros((side, side), np.uint8)
    centre = rng.uniform(0, side, 2)
    spread = log_uniform(rng, 10, side)
    for _ in range(int(log_uniform(rng, 2, 70))):
        heading = rng.normal(0, 0.08) if rng.random() < 0.6 else rng.uniform(0, math.pi)
        start = rng.normal(centre, (1.6 * spread, spread))
        end = start + log_uniform(rng, 3, 70) * np.array([math.cos(heading), math.sin(heading)])
        cv2.line(marks, start.astype(int).tolist(), end.astype(int).tolist(), (rng.uniform(60, 255),), 1, cv2.LINE_AA)
    worn = np.clip(0.6 + 0.4 * clouds(rng, (side, side), 4), 0, 1) * marks / 255
    _tint(belt, worn, 1, log_uniform(rng, 10, 120) if rng.random() < 0.85 else -25)


def _add_scuffs(rng: Generator, belt: Floats) -> None:
    for _ in range(rng.integers(1, 4)):
        _add_scuff(rng, belt)


def _add_scuff(rng: Generator, belt: Floats) -> None:
    """Powder of any colour, rubbed into the belt in one place where a piece has been dragged."""
    side = len(belt)
    steps = np.arange(side, dtype=np.float32)
    length = log_uniform(rng, 6, 75)
    width = length * log_uniform(rng, 0.3, 1.1)
    along = (steps - rng.uniform(0, side)) / length
    across = (steps[:, None] - rng.uniform(0, side)) / width
    patch = np.exp(-(along**4) - across**4).astype(np.float32)
    strokes = rng.standard_normal((int(side / rng.uniform(1.3, 3)), int(side / log_uniform(rng, 3, 25))), np.float32)
    level = cv2.resize(strokes, (side, side)) + 0.6 * clouds(rng, (side, side), log_uniform(rng, 2, 10))
    powder = colour(rng, (0, 50), (0, 0.9), (0.3, 0.9))
    cover = np.clip(patch * (rng.uniform(0, 0.55) + np.maximum(level, 0) * rng.uniform(0.15, 0.7)), 0, 1)
    opacity = rng.uniform(0.2, 0.8)
    _tint(belt, cover, 1 - opacity, opacity * powder)


def _add_crumbs(rng: Generator, belt: Floats) -> None:
    """Too small to matter."""
    for _ in range(int(log_uniform(rng, 2, 80))):
        x, y = rng.integers(len(belt), size=2)
        width, height = rng.integers(1, 4, 2)
        crumb = belt[y : y + height, x : x + width]
        crumb += (colour(rng, (10, 50), (0, 0.5), (0.2, 0.9)) - crumb) * rng.uniform(0.2, 1)


def _add_lettering(rng: Generator, belt: Floats) -> None:
    """The maker's print."""
    marks = np.zeros(belt.shape[:2], np.uint8)
    word = "".join(map(chr, rng.integers(48, 91, rng.integers(5, 16))))
    cv2.putText(marks, word, rng.integers(-20, len(belt), 2).tolist(), 0, rng.uniform(0.3, 0.9), (255,), 1, cv2.LINE_AA)
    _tint(belt, marks * np.float32(1 / 255), 0.7, rng.uniform(0, 110))


def _add_glare(rng: Generator, belt: Floats) -> None:
    """What a shiny belt mirrors: soft pools and streaks of lamps, and the blurred shapes of the hall."""
    side = len(belt)
    small = side // 4
    glare: Floats = np.zeros((small, small), np.float32)
    for _ in range(rng.integers(1, 4)):
        centre = rng.uniform(0, small, 2)
        width, height = (log_uniform(rng, 1.5, small / 2) for _ in range(2))
        if rng.random() < 0.6:
            pool = lamp((small, small), (small / 2, small / 2), small / 5)
            zoom = 5 * np.array([width, height]) / small
            glare += cv2.warpAffine(pool, np.column_stack([np.diag(zoom), centre - zoom * small / 2]), (small, small))
        else:
            shape = cv2.boxPoints((centre.tolist(), (2 * width, 2 * height), rng.normal(0, 10)))
            lit = cv2.fillPoly(np.zeros_like(glare), [shape.astype(np.int32)], (rng.uniform(0.2, 0.7),))
            glare += cv2.GaussianBlur(lit, (0, 0), rng.uniform(1, 3.5))
    glare = cv2.resize(glare, (side, side), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.3:
        _tint(belt, np.minimum(glare, 1), rng.uniform(0.3, 0.8))
    else:
        _tint(belt, glare, rng.uniform(1, 1.8), colour(rng, saturation=(0, 0.6)) * log_uniform(rng, 0.1, 0.9))


def _add_rail(rng: Generator, library: Library, belt: Floats) -> None:
    """A rail or a skirt along the top edge, straight or bowed by the lens, with the hall beyond it."""
    side = len(belt)
    depth = log_uniform(rng, 2, side / 4)
    rows = min(round(depth) + 24, side)
    places = np.linspace(-1, 1, side, dtype=np.float32)
    edge = depth + rng.normal(0, 4) * places + rng.uniform(0, 16) * (rng.random() < 0.3) * places**2
    beyond = edge - np.arange(rows, dtype=np.float32)[:, None]
    hall = library.texture(rng, (side, rows), zoom=log_uniform(rng, 0.5, 2)) * np.float32(rng.uniform(0, 1.1))
    faces = int(log_uniform(rng, 2, 12))
    profile = cv2.resize(any_colour(rng) * rng.uniform(0.25, 1.3, (1, faces, 1)).astype(np.float32), (64, 1))
    width = log_uniform(rng, 3, 45)
    rail: Floats = cv2.remap(profile, beyond * np.float32(63 / width), np.zeros_like(beyond), cv2.INTER_LINEAR)
    rail *= (1 + rng.uniform(0, 0.25) * clouds(rng, (side, rows), log_uniform(rng, 6, 150)))[..., None]
    if rng.random() < 0.35:
        bolt = any_colour(rng).tolist()
        for x in range(int(rng.integers(20)), side, int(rng.integers(25, 120))):
            cv2.circle(rail, (x, round(edge[x] - width / 2)), min(round(width / 4), 4), bolt, -1)
    outside = np.where((beyond > width)[..., None], hall, rail)
    belt[:rows] += (outside - belt[:rows]) * np.clip(beyond, 0, 1)[..., None]
