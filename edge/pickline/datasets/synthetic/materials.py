"""Drawn pieces of each material. Each function draws one, `length_px` long."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats
from pickline.datasets.synthetic import shapes
from pickline.datasets.synthetic.cutouts import Cutout
from pickline.datasets.synthetic.library import Library
from pickline.datasets.synthetic.sampling import any_colour, colour, log_uniform, one_of, weighted
from pickline.datasets.synthetic.sprite import Sprite

GRITTY = ("concrete", "granite", "gravel", "asphalt", "plaster", "rock", "ground", "terrazzo", "cork")
WOODEN = ("wood", "wood", "wood", "planks", "woodfloor", "chipboard", "bark", "woodsiding", "bamboo")
METALLIC = ("metal", "rust", "corrugatedsteel", "diamondplate")
STRAIGHT_SIDED = (shapes.block, shapes.shard, shapes.carton, shapes.moulded)
"""Those that are convex, and so can be given side faces."""


def brick(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Fired clay in any shape. Only a whole block can be told for a brick if it is yellow or pale."""
    shape = weighted(rng, {shapes.block: 6, shapes.lump: 3, shapes.shard: 1})
    sprite = Sprite(rng, shape(rng), length_px)
    pale = shape is shapes.block and rng.random() < 0.2
    sprite.paint(colour(rng, (20, 70), (0, 0.4), (0.6, 1)) if pale else colour(rng, (2, 24), (0.4, 0.8), (0.3, 0.95)))
    _add_grit(rng, library, sprite)
    if rng.random() < 0.35:
        sprite.paint(colour(rng, (20, 60), (0, 0.25), (0.15, 0.85)), _patches(rng, sprite))
    if shape is shapes.block and rng.random() < 0.15:
        sprite.add_grid(sprite.colours.mean(axis=(0, 1)) * 0.25, int(rng.integers(2, 6)), int(rng.integers(1, 4)))
    _finish_mineral(rng, sprite, broken=shape is shapes.lump)
    return sprite


def concrete(rng: Generator, library: Library, length_px: int) -> Sprite:
    shape = weighted(rng, {shapes.lump: 9, shapes.block: 1})
    sprite = Sprite(rng, shape(rng), length_px)
    hue, saturation = ((25, 60), (0, 0.28)) if rng.random() < 0.6 else ((0, 360), (0, 0.1))
    sprite.paint(colour(rng, hue, saturation, (0.35, 1.1)))
    _add_grit(rng, library, sprite)
    if rng.random() < 0.5:
        aggregate = 4 * (sprite.noise(log_uniform(rng, 0.04, 0.15)) - rng.uniform(0.9, 1.6))
        sprite.paint(colour(rng, (15, 60), (0, 0.4), (0.25, 0.9)), aggregate)
    _finish_mineral(rng, sprite, broken=shape is shapes.lump)
    return sprite


def tile(rng: Generator, library: Library, length_px: int) -> Sprite:
    sprite = Sprite(rng, shapes.shard(rng), length_px)
    if rng.random() < 0.3:
        sprite.paint(library.texture(rng, sprite.size, ("marble", "travertine", "porcelain", "onyx")))
    else:
        sprite.paint(colour(rng, (25, 60) if rng.random() < 0.6 else (60, 240), (0, 0.3), (0.3, 1.1)))
        sprite.shade(rng.uniform(0, 0.04) * sprite.noise(0.3) + rng.uniform(0, 0.02) * sprite.noise(0.02))
    sprite.extrude(rng.uniform(0.005, 0.05), colour(rng, (15, 45), (0.1, 0.5), (0.5, 0.9)))
    return sprite


def wood(rng: Generator, library: Library, length_px: int) -> Sprite:
    shape = weighted(rng, {shapes.plank: 16, shapes.rod: 1, shapes.carton: 2})
    sprite = Sprite(rng, shape(rng), length_px)
    if rng.random() < 0.3:
        sprite.paint(library.texture(rng, sprite.size, WOODEN) * np.float32(rng.uniform(0.8, 1.4)))
    else:
        sprite.paint(colour(rng, (17, 44), (0.15, 0.62), (0.25, 1.1)))
        sprite.shade(rng.uniform(0, 0.1) * library.grain(rng, sprite.size, WOODEN))
    sprite.shade(rng.uniform(0.02, 0.13) * sprite.fibres(0.01) + rng.uniform(0, 0.1) * sprite.fibres(0.05))
    sprite.shade(rng.uniform(0, 0.1) * sprite.noise(0.2) + rng.uniform(0, 0.06) * sprite.noise(0.012))
    if rng.random() < 0.5:
        sprite.paint(colour(rng, (15, 45), (0, 0.5), (0.1, 0.85)), _patches(rng, sprite) * rng.uniform(0.3, 1))
    sprite.emboss(rng.uniform(0.003, 0.02))
    if shape is not shapes.rod and rng.random() < 0.3:
        sprite.extrude(rng.uniform(0.01, 0.06))
    return sprite


def rubber(rng: Generator, library: Library, length_px: int) -> Sprite:
    shape = weighted(rng, {shapes.arc: 6, shapes.plank: 2, shapes.crumpled: 1, shapes.rod: 1})
    sprite = Sprite(rng, shape(rng), length_px)
    sprite.paint(colour(rng, saturation=(0, 0.3), value=(0.06, 0.27)))
    sprite.shade(rng.uniform(0, 0.2) * library.grain(rng, sprite.size) + rng.uniform(0, 0.2) * sprite.fibres(0.02))
    if rng.random() < 0.5:
        sprite.add_grooves()
    sprite.emboss(log_uniform(rng, 0.015, 0.15), bumps=rng.uniform(0, 0.3), gloss=rng.uniform(0, 0.12))
    return sprite


def metal(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Rebar, bolts and pipes, and foil and plate."""
    shape = weighted(rng, {shapes.rod: 7, shapes.crumpled: 2, shapes.plank: 1})
    sprite = Sprite(rng, shape(rng), length_px)
    rusty = shape is shapes.rod and rng.random() < 0.4
    sprite.paint(colour(rng, (10, 28), (0.3, 0.7), (0.15, 0.5)) if rusty else colour(rng, (190, 260), (0, 0.2)))
    sprite.shade(rng.uniform(0, 0.12) * library.grain(rng, sprite.size, METALLIC))
    if shape is shapes.rod and rng.random() < 0.5:
        sprite.shade(rng.uniform(0.1, 0.3) * sprite.stripes(rng.uniform(0.015, 0.05), along=False))
    bumps = rng.uniform(1, 3) * (shape is shapes.crumpled)
    sprite.emboss(rng.uniform(0.02, 0.08), bumps=bumps, gloss=0 if rusty else rng.uniform(0.3, 1))
    return sprite


def plastic(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Bags, film and pipes."""
    shape = weighted(rng, {shapes.crumpled: 6, shapes.carton: 2, shapes.rod: 1, shapes.arc: 1})
    sprite = Sprite(rng, shape(rng), length_px)
    sprite.paint(any_colour(rng))
    if rng.random() < 0.5:
        sprite.add_panel(library.printed(rng, sprite.size, ("trash", "plastic", "paper")))
    sheet = shape in (shapes.crumpled, shapes.carton)
    sprite.emboss(rng.uniform(0.02, 0.15), bumps=rng.uniform(0.7, 3) * sheet, gloss=rng.uniform(0.2, 0.8))
    if sheet and rng.random() < 0.35:
        sprite.make_translucent()
    return sprite


def cardboard(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Plain or printed boxes."""
    sprite = Sprite(rng, shapes.carton(rng), length_px)
    if rng.random() < 0.45:
        sprite.paint(library.printed(rng, sprite.size, ("cardboard",)))
    else:
        sprite.paint(any_colour(rng))
        _add_print(rng, library, sprite)
    sprite.emboss(0.005, facets=int(rng.integers(2)), bumps=rng.uniform(0, 0.3))
    if rng.random() < 0.6:
        sprite.extrude(rng.uniform(0.01, 0.16), any_colour(rng) if rng.random() < 0.4 else None)
    return sprite


def paper(rng: Generator, library: Library, length_px: int) -> Sprite:
    sprite = Sprite(rng, one_of(rng, (shapes.crumpled, shapes.carton))(rng), length_px)
    if rng.random() < 0.6:
        sprite.paint(library.printed(rng, sprite.size, ("paper",)))
    else:
        sprite.paint(colour(rng, (20, 40), (0.2, 0.5), (0.5, 0.9)) if rng.random() < 0.4 else any_colour(rng))
    sprite.emboss(0.005, facets=int(rng.integers(4)), bumps=rng.uniform(0.3, 2.5))
    return sprite


def textile(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Gloves and rags."""
    sprite = Sprite(rng, one_of(rng, (shapes.hand, shapes.hand, shapes.crumpled))(rng), length_px)
    sprite.paint(colour(rng, (10, 50), (0.5, 0.9), (0.5, 1)) if rng.random() < 0.3 else any_colour(rng))
    sprite.shade(rng.uniform(0, 0.12) * library.grain(rng, sprite.size, ("fabric", "carpet")))
    if rng.random() < 0.4:
        sprite.add_panel()
    sprite.emboss(0.05, bumps=rng.uniform(0.2, 1))
    return sprite


def device(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Moulded goods: cases, trays, lids, and things with screens and keys."""
    sprite = Sprite(rng, shapes.moulded(rng), length_px)
    sprite.paint(any_colour(rng))
    sprite.shade(rng.uniform(0, 0.08) * sprite.noise(0.5))
    if rng.random() < 0.3:
        sprite.add_grid(any_colour(rng), int(rng.integers(3, 8)), int(rng.integers(3, 7)))
    for _ in range(rng.integers(3)):
        sprite.add_panel(library.printed(rng, sprite.size) if rng.random() < 0.25 else None)
    sprite.emboss(log_uniform(rng, 0.01, 0.15), gloss=rng.uniform(0, 0.5) * (rng.random() < 0.5))
    if rng.random() < 0.4:
        sprite.extrude(rng.uniform(0.01, 0.08))
    return sprite


def anything(rng: Generator, library: Library, length_px: int) -> Sprite:
    """Any shape with any surface, for a network that must find what no list of materials foresees."""
    shape = one_of(rng, (*STRAIGHT_SIDED, shapes.lump, shapes.plank, shapes.rod, shapes.arc, shapes.crumpled))
    sprite = Sprite(rng, shape(rng), length_px)
    sprite.paint(library.texture(rng, sprite.size) if rng.random() < 0.7 else library.printed(rng, sprite.size))
    if rng.random() < 0.25:
        _add_print(rng, library, sprite)
    if rng.random() < 0.8:
        sprite.emboss(log_uniform(rng, 0.01, 0.3), int(rng.integers(4)), rng.uniform(0, 1))
    if shape in STRAIGHT_SIDED and rng.random() < 0.6:
        sprite.extrude(rng.uniform(0.02, 0.16))
    return sprite


DRAWN: dict[str, Callable[[Generator, Library, int], Sprite]] = {
    each.__name__: each
    for each in (brick, concrete, tile, wood, rubber, metal, plastic, cardboard, paper, textile, device, anything)
}


def draw(rng: Generator, library: Library, material: str, length_px: int) -> Cutout:
    return DRAWN[material](rng, library, length_px).cutout(material)


def _add_grit(rng: Generator, library: Library, sprite: Sprite) -> None:
    grit = rng.uniform(0.02, 0.13) * library.grain(rng, sprite.size, GRITTY)
    sprite.shade(grit + rng.uniform(0.01, 0.1) * sprite.noise(0.018) + rng.uniform(0, 0.09) * sprite.noise(0.2))
    if rng.random() < 0.5:
        specks = 2 * (sprite.noise(log_uniform(rng, 0.015, 0.04)) - rng.uniform(1.2, 2))
        sprite.paint(colour(rng, (20, 50), (0, 0.3)), specks)


def _patches(rng: Generator, sprite: Sprite) -> Floats:
    """Where mortar, soot or paint lies."""
    level = sprite.noise(log_uniform(rng, 0.1, 0.5)) + 0.4 * sprite.noise(0.03) - rng.uniform(0.5, 1.6)
    return np.clip(level * rng.uniform(0.5, 3), 0, 1)


def _finish_mineral(rng: Generator, sprite: Sprite, broken: bool) -> None:
    if broken:
        sprite.emboss(log_uniform(rng, 0.04, 0.3), int(rng.integers(6)), rng.uniform(0.3, 1.5))
        return
    sprite.emboss(rng.uniform(0.01, 0.05), bumps=rng.uniform(0, 0.3))
    if rng.random() < 0.5:
        sprite.extrude(rng.uniform(0.02, 0.16))


def _add_print(rng: Generator, library: Library, sprite: Sprite) -> None:
    for _ in range(rng.integers(1, 4)):
        sprite.add_panel(library.printed(rng, sprite.size) if rng.random() < 0.6 else None)
    if rng.random() < 0.7:
        sprite.add_text()
