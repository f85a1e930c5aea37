"""A piece while it is being drawn: an outline that is given a surface, a relief and side faces."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats
from pickline.datasets.masks import fill
from pickline.datasets.synthetic.cutouts import MARGIN_PX, Cutout
from pickline.datasets.synthetic.sampling import any_colour, log_uniform
from pickline.datasets.synthetic.surfaces import clouds

THICKEST = 0.16
"""The widest side face that shows, as a share of the piece's length."""


class Sprite:
    """A piece while it is being drawn.

    Colours are float BGR, from 0 to 255. Sizes given to its methods are shares of the piece's length.
    """

    def __init__(self, rng: Generator, outline: Floats, length_px: int) -> None:
        self._rng = rng
        self._length_px = length_px
        outline = (outline - outline.min(axis=0)) * length_px / np.ptp(outline, axis=0).max()
        self._extent = outline.max(axis=0)
        self._margin = MARGIN_PX + math.ceil(THICKEST * min(length_px, 2 * self._extent[1]))
        self._outline = outline + self._margin
        width, height = (np.ceil(self._extent).astype(int) + 2 * self._margin).tolist()
        self.size = width, height
        self._alpha = fill(self.size, [self._outline])
        self._opacity: Floats | float = 1.0
        self.colours: Floats = np.zeros((height, width, 3), np.float32)

    def noise(self, grain: float) -> Floats:
        """Blobs of about this size, with a spread of about 1."""
        return clouds(self._rng, self.size, max(grain * self._length_px, 1.2))

    def fibres(self, grain: float) -> Floats:
        """Noise that is drawn out along the piece."""
        rows = max(round(self.size[1] / max(grain * self._length_px, 1.1)), 2)
        coarse = self._rng.standard_normal((rows, int(self._rng.integers(2, 9))), np.float32)
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC)

    def stripes(self, period: float, along: bool) -> Floats:
        """Ribs or grooves, from -1 to 1."""
        steps = np.arange(self.size[along], dtype=np.float32) * math.tau / max(period * self._length_px, 2.5)
        wave = np.sin(steps + self._rng.uniform(0, math.tau))
        return np.ascontiguousarray(np.broadcast_to(wave[:, None] if along else wave, self.size[::-1]))

    def paint(self, colours: Floats, where: Floats | None = None) -> None:
        """With one colour or a picture, everywhere or as much as `where` says, from 0 to 1."""
        if where is None:
            self.colours[:] = colours
        else:
            self.colours += (colours - self.colours) * np.clip(where, 0, 1)[..., None]

    def shade(self, change: Floats) -> None:
        """Makes each pixel brighter by this share."""
        gain = np.maximum(1 + change, 0.1).astype(np.float32)
        self.colours = cv2.multiply(self.colours, cv2.merge([gain] * 3))

    def emboss(self, roundness: float, facets: int = 0, bumps: float = 0, gloss: float = 0) -> None:
        """Lights a relief: edges that are round over `roundness`, flat facets, and bumps."""
        rng = self._rng
        radius = max(roundness * self._length_px, 1)
        depth = cv2.distanceTransform((self._alpha > 127).view(np.uint8), cv2.DIST_L2, 3)
        radius = min(radius, float(depth.max()) + 0.5)
        height = radius * np.sqrt(1 - (1 - np.minimum(depth / radius, 1)) ** 2)
        if facets:
            height += self._facets(facets)
        if bumps:
            height += bumps * self._length_px * (0.04 * abs(self.noise(0.22)) + 0.008 * self.noise(0.06))
        height = cv2.blur(height, (2, 2))
        along, across = (cv2.Sobel(height, cv2.CV_32F, *way, scale=1 / 8) for way in ((1, 0), (0, 1)))
        heading = rng.uniform(0, math.tau)
        slant = rng.uniform(0, 1)
        facing = (1 + slant * (along * math.cos(heading) + across * math.sin(heading))) / np.sqrt(
            (1 + along**2 + across**2) * (1 + slant**2)
        )
        self.shade(rng.uniform(0.3, 0.95) * (facing - 0.85))
        if gloss:
            self.colours += (255 * gloss * np.exp(log_uniform(rng, 10, 80) * (facing - 1)))[..., None]

    def extrude(self, thickness: float, side_colour: Floats | None = None) -> None:
        """Adds the side faces that a camera sees of a convex piece when it is not straight above it."""
        heading = self._rng.uniform(0, math.tau)
        reach = min(thickness * self._length_px, self._margin - MARGIN_PX)
        below = self._outline + reach * np.array([math.cos(heading), math.sin(heading)])
        top = self._alpha * np.float32(1 / 255)
        self._outline = cv2.convexHull(np.vstack([self._outline, below]).astype(np.float32))[:, 0].astype(np.float64)
        self._alpha = fill(self.size, [self._outline])
        side = self.colours if side_colour is None else side_colour
        self.paint(side * np.float32(log_uniform(self._rng, 0.35, 1.3)), 1 - top)

    def add_panel(self, colours: Floats | None = None) -> None:
        """A label, a screen or a coloured end."""
        rng = self._rng
        mask = np.zeros(self.size[::-1], np.float32)
        kind = rng.random()
        inset = rng.uniform(0.05, 0.3, 2)
        if kind < 0.4:
            start = inset
            end = 1 - inset
        elif kind < 0.7:
            start = np.array([rng.uniform(0.2, 0.8), -1])
            end = np.array([rng.uniform(0.85, 1.5), 2])
        else:
            start = rng.uniform(0.05, 0.6, 2)
            end = start + rng.uniform(0.1, 0.35, 2)
        cv2.rectangle(mask, self._at(start), self._at(end), (1,), -1)
        self.paint(any_colour(rng) if colours is None else colours, mask)

    def add_grid(self, colour: Floats, columns: int, rows: int) -> None:
        """Keys, or the holes of a brick."""
        mask = np.zeros(self.size[::-1], np.float32)
        filled = self._rng.uniform(0.2, 0.38)
        end = 0.92 if self._rng.random() < 0.5 else 0.62
        cell = np.array([(end - 0.08) / columns, 0.8 / rows])
        for place in np.ndindex(columns, rows):
            centre = np.array([0.08, 0.1]) + (np.array(place) + 0.5) * cell
            cv2.rectangle(mask, self._at(centre - filled * cell), self._at(centre + filled * cell), (1,), -1)
        self.paint(colour, cv2.blur(mask, (2, 2)))

    def add_grooves(self) -> None:
        """They follow the outline, as on a tyre or a seal."""
        depth = cv2.distanceTransform((self._alpha > 127).view(np.uint8), cv2.DIST_L2, 3)
        period = max(self._rng.uniform(0.02, 0.08) * self._length_px, 2.5)
        self.shade(self._rng.uniform(0.1, 0.4) * np.sin(depth * (math.tau / period)))

    def add_text(self) -> None:
        rng = self._rng
        mask = np.zeros(self.size[::-1], np.uint8)
        for _ in range(rng.integers(1, 4)):
            word = "".join(map(chr, rng.integers(65, 91, rng.integers(3, 9))))
            scale = self._length_px * rng.uniform(0.002, 0.008)
            cv2.putText(mask, word, self._at(rng.uniform((0, 0.2), (0.5, 0.9))), 0, scale, (255,), 2, cv2.LINE_AA)
        self.paint(any_colour(rng), mask * np.float32(1 / 255))

    def make_translucent(self) -> None:
        """As film is: the belt shows through, but for its highlights."""
        brightness = cv2.cvtColor(self.colours, cv2.COLOR_BGR2GRAY)
        self._opacity = np.clip(0.62 + (brightness - brightness.mean()) / 150, 0.3, 1)

    def cutout(self, material: str) -> Cutout:
        alpha = (self._alpha * self._opacity).astype(np.uint8)
        pixels = cv2.merge([cv2.convertScaleAbs(np.maximum(self.colours, 0)), alpha])
        return Cutout(material, pixels, self._outline)

    def _at(self, shares: Floats) -> list[int]:
        place: list[int] = np.round(self._margin + shares * self._extent).astype(int).tolist()
        return place

    def _facets(self, count: int) -> Floats:
        """The lowest of a few planes, which meet in ridges."""
        xs, ys = (np.arange(side, dtype=np.float32) for side in self.size)
        height = np.zeros(self.size[::-1], np.float32)
        for _ in range(count):
            x, y = self._at(self._rng.uniform(0.15, 0.85, 2))
            along, across = self._rng.normal(0, 0.5, 2).tolist()
            height = np.minimum(height, along * (xs - x) + across * (ys[:, None] - y))
        return height
