"""What the simulated belt carries: scattered pieces, or whole photos end to end."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pickline.arrays import Box, Floats, Image
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.datasets.synthetic.cutouts import Cutout, cut_out
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.errors import PicklineError
from pickline.geometry import bounds, project, resize, scaled, turning
from pickline.photos import read_photo
from pickline.twin.truth import TruePiece

WINDOW_MM = 640
BELT_SECTIONS = 5
GAP_MM = 6.0
RIB_MM, RIB_LEVELS = 6.0, 45
"""A rib's width, and by how many grey levels its top is brighter than the belt."""


@dataclass(frozen=True, slots=True)
class Cargo:
    """The simulated belt's surface, and the pieces on it."""

    width_mm: int
    section_mm: int
    section: Callable[[int], Image]
    """The belt's surface at 1 mm a pixel, running downward. Section 0 is the first to come into view."""
    pieces: list[TruePiece]
    sprites: list[tuple[Cutout, Floats]]
    """For each piece, its picture and its turn about its centre. Empty where the sections show the pieces."""


def bare_belt(seed: int, width_mm: int, section_mm: int, wear: float) -> Callable[[int], Image]:
    @functools.cache
    def draw(index: int) -> Image:
        return draw_belt(np.random.default_rng([seed, index]), (width_mm, section_mm), BELT_COLOURS[0], wear)

    return lambda index: draw(index % BELT_SECTIONS)


def rib_levels(belt_mm: Floats, pitch_mm: float) -> Floats:
    """The grey levels that ribs across the belt add at these places along it: a bright top, and a shadow behind."""
    from_rib_mm = (belt_mm + pitch_mm / 2) % pitch_mm - pitch_mm / 2
    top = np.clip(RIB_MM / 2 + 0.5 - abs(from_rib_mm), 0, 1)
    shadow = np.clip(RIB_MM / 4 + 0.5 - abs(from_rib_mm + RIB_MM * 3 / 4), 0, 1)
    return np.asarray(RIB_LEVELS * (top - shadow / 2))


def ribbed(cargo: Cargo, pitch_mm: float) -> Cargo:
    """The same cargo, on a belt with a rib across it every `pitch_mm`."""

    @functools.lru_cache(8)
    def section(index: int) -> Image:
        belt_mm = (index + 1) * cargo.section_mm - 0.5 - np.arange(cargo.section_mm)
        levels = rib_levels(belt_mm, pitch_mm)[:, None, None]
        return np.asarray(np.clip(cargo.section(index) + levels, 0, 255), np.uint8)

    return replace(cargo, section=section)


def scattered(
    rng: Generator,
    supply: Callable[[Generator], Cutout],
    width_mm: int,
    length_mm: float,
    per_metre: float,
    wear: float,
    heights_mm: tuple[float, float],
) -> Cargo:
    """Pieces that lie apart, on the first `length_mm` of belt to come into view."""
    pieces: list[TruePiece] = []
    sprites = []
    for belt_mm in np.sort(rng.uniform(60, max(length_mm, 60), round(per_metre * max(length_mm, 0) / 1000))):
        cutout = supply(rng)
        turn = turning(rng.uniform(0, math.tau))
        outline = project(turn, cutout.outline)
        x0, y0, x1, y1 = bounds(outline)
        for y_mm in rng.uniform(0, 1, 8) * (width_mm - (x1 - x0) - 20) + (x1 - x0) / 2 + 10:
            piece = TruePiece(
                material=cutout.material,
                belt_mm=belt_mm,
                y_mm=y_mm,
                length_mm=y1 - y0,
                width_mm=x1 - x0,
                height_mm=rng.uniform(*heights_mm),
                outline_mm=_on_the_belt(outline, (x0, y0, x1, y1)),
            )
            if all(_apart(piece, other) for other in pieces[-40:]):
                turn[:2, 2] = -(x0 + x1) / 2, -(y0 + y1) / 2
                pieces.append(piece)
                sprites.append((cutout, turn))
                break
    return Cargo(width_mm, WINDOW_MM, bare_belt(int(rng.integers(2**31)), width_mm, WINDOW_MM, wear), pieces, sprites)


def real_pieces(dataset: Dataset, mm_per_px: float) -> Callable[[Generator], Cutout]:
    cutouts = [cutout for photo in dataset.photos[:300] for cutout in cut_out(*_in_mm(photo, mm_per_px))]
    if not cutouts:
        raise PicklineError("--pieces needs outlines, and these labels are boxes alone. Scroll them with --photos.")
    return lambda rng: cutouts[rng.integers(len(cutouts))]


def photo_belt(photos: Sequence[Photo], belt_px: tuple[int, int] | None, mm_per_px: float) -> Cargo:
    """The photos as they are, but for the columns outside `belt_px`, between stretches of bare belt."""
    size = photos[0].size
    left, right = belt_px or (0, size[0])
    odd = next((photo for photo in photos if photo.size != size), None)
    if odd:
        raise PicklineError(f"{odd.path} differs in size from {photos[0].path.name}. Give photos from one camera.")
    if not 0 <= left < right <= size[0] or not 50 <= (right - left) * mm_per_px <= 4000:
        raise PicklineError(f"--belt-px is {left} {right}. Give columns from 0 to {size[0]}, 50 to 4000 mm apart.")
    left = round(left * mm_per_px)
    right = round(right * mm_per_px)
    section_mm = scaled(size, mm_per_px)[1]
    bare = bare_belt(0, right - left, section_mm, 1)

    @functools.lru_cache(8)
    def section(index: int) -> Image:
        return _in_mm(photos[index], mm_per_px)[0][:, left:right] if 0 <= index < len(photos) else bare(index)

    pieces = [
        _placed(label.scaled(mm_per_px), (index + 1) * section_mm, left)
        for index, photo in enumerate(photos)
        for label in photo.labels
    ]
    on_belt = sorted((piece for piece in pieces if 0 < piece.y_mm < right - left), key=lambda piece: piece.belt_mm)
    return Cargo(right - left, section_mm, section, on_belt, [])


def _placed(label: Label, top_mm: float, left_mm: float) -> TruePiece:
    x0, y0, x1, y1 = label.box
    return TruePiece(
        material=label.material,
        belt_mm=top_mm - (y0 + y1) / 2,
        y_mm=(x0 + x1) / 2 - left_mm,
        length_mm=y1 - y0,
        width_mm=x1 - x0,
        outline_mm=_on_the_belt(label.polygons[0], label.box) if len(label.polygons) == 1 else None,
    )


def _on_the_belt(outline: Floats, box: Box) -> list[tuple[float, float]]:
    """The belt runs down the picture, so a picture's y is the belt's x."""
    return [(x, y) for y, x in (outline - np.add(box[:2], box[2:]) / 2).round(1).tolist()]


def _in_mm(photo: Photo, mm_per_px: float) -> tuple[Image, tuple[Label, ...]]:
    image = resize(read_photo(photo.path), scaled(photo.size, mm_per_px))
    return image, tuple(label.scaled(mm_per_px) for label in photo.labels)


def _apart(piece: TruePiece, other: TruePiece) -> bool:
    return (
        abs(piece.belt_mm - other.belt_mm) > (piece.length_mm + other.length_mm) / 2 + GAP_MM
        or abs(piece.y_mm - other.y_mm) > (piece.width_mm + other.width_mm) / 2 + GAP_MM
    )
