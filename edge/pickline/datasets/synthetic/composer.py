"""Lays real and drawn pieces on drawn belts."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.synthetic import materials, shapes
from pickline.datasets.synthetic.belts import draw_any_belt
from pickline.datasets.synthetic.cutouts import Cutout, paste
from pickline.datasets.synthetic.library import Library
from pickline.datasets.synthetic.sampling import any_colour, colour, log_uniform, one_of, weighted
from pickline.datasets.synthetic.scenes import MOST_COVERED, Scene
from pickline.datasets.synthetic.sprite import Sprite
from pickline.geometry import project, scaling, shifting, turning

MIX = {
    "brick": 3,
    "concrete": 3,
    "tile": 2,
    "wood": 3,
    "rubber": 2.5,
    "metal": 2.5,
    "plastic": 3.5,
    "cardboard": 3,
    "paper": 2,
    "glass": 0.7,
    "trash": 1,
    "textile": 0.6,
    "device": 1.5,
    "anything": 4,
}
"""How often each material comes."""
SHORTEST_PX = 6.5
SMALL_PX = 16
USUAL_LENGTHS_PX = {(7, SMALL_PX): 3, (SMALL_PX, 45): 1.7, (45, 90): 2.7, (90, 150): 2.6}
"""The range of a scene's usual piece, with how often it comes."""
MOST_PIECES, MOST_SMALL_PIECES = 18, 60
"""A small piece lies under few of a detector's anchors, so it takes many to weigh as much in its loss."""
LONG_SHARE = 0.2
DRAWN_LENGTHS_PX = (48, 96, 192)
POOL = 24
FRESH_SHARE = 0.15
"""Drawing takes longer than laying, so drawn pieces and belts are kept for a while, and used again."""


@dataclass(frozen=True, slots=True)
class Lighting:
    """The light of one scene: how its pieces cast their shadows."""

    heading: float
    reach: float
    """As a share of a piece's width."""
    darkness: float
    contact: float
    """The darkness of the thin shadow all round a piece."""

    @classmethod
    def random(cls, rng: Generator) -> "Lighting":
        darkness = rng.uniform(0.15, 0.8) * (rng.random() < 0.6)
        return cls(rng.uniform(0, math.tau), log_uniform(rng, 0.05, 0.9), darkness, max(rng.uniform(-0.25, 0.8), 0))


class Composer:
    """An endless source of labelled scenes."""

    def __init__(self, rng: Generator, library: Library, side: int) -> None:
        self._rng = rng
        self._library = library
        self._side = side
        self._pieces: dict[tuple[str, int], deque[Cutout]] = defaultdict(lambda: deque(maxlen=POOL))
        self._belts: deque[Image] = deque(maxlen=10 * POOL)
        self._mix = {name: share for name, share in MIX.items() if name in materials.DRAWN or name in library.cutouts}

    def belt(self, fresh_share: float = 0.35) -> Image:
        """A bare belt, running any of the four ways."""
        rng = self._rng
        if len(self._belts) < POOL or rng.random() < fresh_share:
            self._belts.append(draw_any_belt(rng, self._library, self._side))
        return np.rot90(one_of(rng, self._belts), int(rng.integers(4))).copy()

    def piece(self, material: str, length_px: float, fresh_share: float = FRESH_SHARE) -> Cutout:
        """A real or a drawn one, with detail enough for this length."""
        rng = self._rng
        real = self._library.cutouts.get(material)
        if real and (material not in materials.DRAWN or rng.random() < 0.5):
            return one_of(rng, real)
        drawn_px = next((each for each in DRAWN_LENGTHS_PX if each >= length_px), DRAWN_LENGTHS_PX[-1])
        pool = self._pieces[material, drawn_px]
        if pool and rng.random() >= fresh_share:
            return one_of(rng, pool)
        pool.append(materials.draw(rng, self._library, material, drawn_px))
        return pool[-1]

    def any_material(self) -> str:
        return weighted(self._rng, self._mix)

    def scene(self) -> Scene:
        """Some are of a bare belt."""
        scene = Scene(self.belt())
        if self._rng.random() < 0.9:
            self.add_pieces(scene)
        if self._rng.random() < 0.06:
            self._add_arm(scene)
        return scene

    def add_pieces(self, scene: Scene) -> None:
        """Of about one size, apart or in piles, mixed or of one material."""
        rng = self._rng
        lighting = Lighting.random(self._rng)
        usual_px = log_uniform(rng, *weighted(rng, USUAL_LENGTHS_PX))
        most = MOST_SMALL_PIECES if usual_px < SMALL_PX else MOST_PIECES
        count = min(math.ceil(log_uniform(rng, 0.2, 2.6) * (self._side / usual_px) ** 2), most)
        count = int(rng.integers(math.ceil(count / 3), count + 1))
        piled = weighted(rng, {0.0: 6, 0.3: 4} if usual_px < SMALL_PX else {0.0: 3, 0.3: 4, 0.8: 3})
        only = self.any_material() if rng.random() < 0.2 else None
        for _ in range(count):
            length_px = usual_px * math.exp(rng.normal(0, 0.33))
            if rng.random() < 0.5 / count:
                length_px = log_uniform(rng, SHORTEST_PX, 1.5 * self._side)
            length_px = max(length_px, SHORTEST_PX)
            self._add_piece(scene, self.piece(only or self.any_material(), length_px), length_px, lighting, piled)
        if rng.random() < LONG_SHARE:
            self._add_long_piece(scene, lighting)
        for _ in range(weighted(rng, {0: 5, 1: 3, 2: 2})):
            self._add_row(scene, log_uniform(rng, 14, 55), lighting)

    def pose(self, cutout: Cutout, length_px: float) -> Floats:
        """Turns, mirrors and scales a piece, and brings its middle to the origin."""
        rng = self._rng
        angle = rng.uniform(0, math.tau) if rng.random() < 0.7 else rng.integers(4) * math.pi / 2 + rng.normal(0, 0.06)
        length, width = np.ptp(cutout.outline, axis=0)
        # A rod that is any thinner would be lost between the pixels.
        scale = max(length_px / max(length, width), 2.5 / min(length, width))
        stretch = one_of(rng, (-1, 1)) * math.exp(rng.normal(0, 0.08))
        return np.asarray(turning(angle) @ scaling(scale, scale * stretch) @ cutout.centred)

    def lay(self, scene: Scene, cutout: Cutout, matrix: Floats, lighting: Lighting, gain: float = 1) -> None:
        if lighting.darkness:
            own = replace(lighting, reach=lighting.reach * self._rng.uniform(0.3, 1))
            _cast_shadow(scene.image, project(matrix, cutout.outline), own)
        offset = (math.cos(lighting.heading), math.sin(lighting.heading))
        scene.lay(cutout, matrix, offset, gain, lighting.contact, opacity_gain=1.75)

    def _add_piece(
        self, scene: Scene, cutout: Cutout, length_px: float, lighting: Lighting, piled_share: float
    ) -> None:
        rng = self._rng
        pose = self.pose(cutout, length_px)
        piled = rng.random() < piled_share and bool(scene.owners.any())
        place = scene.place_for(rng, project(pose, cutout.outline), piled, tries=3, centre_inside=True)
        if place is None:
            return
        clear = cutout.material in ("plastic", "glass") and rng.random() < 0.3
        cutout = _see_through(cutout) if clear else self._recoloured(cutout)
        self.lay(scene, cutout, shifting(*place) @ pose, lighting, self._gain())

    def _add_long_piece(self, scene: Scene, lighting: Lighting) -> None:
        """A rod or a plank about as long as the scene. Lying square, it is easily taken for a splice or a rail."""
        rng = self._rng
        length_px = self._side * rng.uniform(0.55, 1.1)
        cutouts = (self.piece(one_of(rng, ("metal", "metal", "wood", "plastic")), length_px) for _ in range(3))
        cutout = max(cutouts, key=lambda each: float(np.divide(*np.ptp(each.outline, axis=0))))
        angle = rng.integers(4) * math.pi / 2 + rng.normal(0, weighted(rng, {0.05: 3, 0.4: 1}))
        scale = length_px / np.ptp(cutout.outline[:, 0])
        place = turning(angle)[:2, :2] @ (rng.normal(0, 0.06), rng.uniform(-0.45, 0.45)) + 0.5
        matrix = shifting(*place * self._side) @ turning(angle) @ scaling(scale, scale) @ cutout.centred
        if scene.hides(project(matrix, cutout.outline)) <= MOST_COVERED:
            self.lay(scene, cutout, matrix, lighting, self._gain())

    def _add_row(self, scene: Scene, length_px: float, lighting: Lighting) -> None:
        """Pieces of one material that touch each other, and may be alike."""
        rng = self._rng
        material = one_of(rng, ("brick", "concrete", "tile", self.any_material()))
        heading = rng.uniform(0, math.tau) if rng.random() < 0.5 else rng.integers(4) * math.pi / 2
        along = np.array([math.cos(heading), math.sin(heading)])
        place = rng.uniform(0.2, 0.8, 2) * scene.size - 2 * length_px * along
        alike = rng.random() < 0.4
        cutout = self.piece(material, length_px)
        aligned = alike and rng.random() < 0.4
        pose = self.pose(cutout, length_px)
        for _ in range(rng.integers(3, 8)):
            cutout = cutout if alike else self.piece(material, length_px)
            pose = pose if aligned else self.pose(cutout, length_px * rng.uniform(0.85, 1.15))
            outline = project(pose, cutout.outline)
            reach = outline @ along * rng.uniform(0.6, 1)
            place = place - reach.min() * along
            if scene.hides(outline + place) <= MOST_COVERED:
                self.lay(scene, cutout, shifting(*place) @ pose, lighting)
            place = place + reach.max() * along

    def _add_arm(self, scene: Scene) -> None:
        """A person reaching in from outside the picture, which has no label."""
        rng = self._rng
        sprite = Sprite(rng, shapes.hand(rng, arm=2.5), 192)
        sprite.paint(colour(rng, (10, 30), (0.25, 0.7), (0.3, 0.95)) if rng.random() < 0.7 else any_colour(rng))
        if rng.random() < 0.5:
            sleeve = np.arange(sprite.size[0]) < sprite.size[0] * rng.uniform(0.4, 0.68)
            sprite.paint(any_colour(rng), np.broadcast_to(sleeve.astype(np.float32), sprite.size[::-1]))
        sprite.emboss(0.04, bumps=0.15)
        arm = sprite.cutout("arm")
        scale = log_uniform(rng, 0.7, 2.2)
        inside_px = rng.uniform(50, 150)
        tip = shifting(inside_px - arm.outline[:, 0].max(), -sprite.size[1] / 2)
        edge = shifting(-self._side / 2, rng.uniform(-0.4, 0.4) * self._side) @ turning(rng.normal(0, 0.4))
        whole = shifting(self._side / 2, self._side / 2) @ turning(rng.integers(4) * math.pi / 2)
        matrix = whole @ edge @ scaling(scale, scale * one_of(rng, (-1, 1))) @ tip
        if scene.hides(project(matrix, arm.outline)) > MOST_COVERED:
            return
        pasted = paste(scene.image, arm, matrix, (3, 3), darkness=0.3)
        if pasted:
            region, mask = pasted
            scene.owners[region][mask > 127] = 0

    def _gain(self) -> float:
        return math.exp(self._rng.normal(0, 0.2))

    def _recoloured(self, cutout: Cutout) -> Cutout:
        """Now and then with its colour channels exchanged, so that no colour is taken for the sign of a piece."""
        if self._rng.random() < 0.88:
            return cutout
        return replace(cutout, pixels=cutout.pixels.take([*self._rng.permutation(3), 3], axis=2))


def _see_through(cutout: Cutout) -> Cutout:
    """A clear bottle on a white board looks white. On a belt, only its label and its highlights hide what is below."""
    blue, green, red, alpha = cv2.split(cutout.pixels)
    colourful = cv2.absdiff(cv2.max(cv2.max(blue, green), red), cv2.min(cv2.min(blue, green), red))
    detail = cv2.absdiff(green, cv2.blur(green, (9, 9)))
    opacity = cv2.addWeighted(colourful, 2, detail, 6, 76)
    return replace(cutout, pixels=cv2.merge([blue, green, red, cv2.multiply(alpha, opacity, scale=1 / 255)]))


def _cast_shadow(image: Image, outline: Floats, lighting: Lighting) -> None:
    """The longer a shadow is, the softer."""
    reach_px = lighting.reach * math.sqrt(cv2.contourArea(outline.astype(np.float32)))
    softness = 2 * round(min(reach_px / 3, 10)) + 1
    shadow = outline + reach_px * np.array([math.cos(lighting.heading), math.sin(lighting.heading)])
    both = np.vstack([outline, shadow])
    x0, y0 = np.maximum(both.min(axis=0) - softness, 0).astype(int).tolist()
    x1, y1 = np.minimum(both.max(axis=0) + softness, image.shape[1::-1]).astype(int).tolist()
    if x1 <= x0 or y1 <= y0:
        return
    light = np.full((y1 - y0, x1 - x0, 3), 255, np.uint8)
    for share in (0.33, 0.67, 1):
        swept = outline + share * (shadow - outline) - (x0, y0)
        cv2.fillPoly(light, [swept.astype(np.int32)], (255 * (1 - lighting.darkness),) * 3)
    image[y0:y1, x0:x1] = cv2.multiply(image[y0:y1, x0:x1], cv2.blur(light, (softness, softness)), scale=1 / 255)
