"""Draws pieces and text on pictures, for people to look at."""

import colorsys
import functools
import math
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import resize, scaled
from pickline.vision.card import UNKNOWN

Colour = tuple[int, int, int]
"""Blue, green, red."""

BLACK = (0, 0, 0)
GREY = (190, 190, 190)
WHITE = (255, 255, 255)
HUES_DEG = {
    "brick": 8,
    "wood": 35,
    "cardboard": 58,
    "foam": 90,
    "tile": 135,
    "concrete": 180,
    "metal": 212,
    "stone": 265,
    "plastic": 310,
}
"""The usual materials get hues that lie well apart. Any other gets one from its name."""

FONT = cv2.FONT_HERSHEY_SIMPLEX
LEAST_TEXT_PX = 11
TEXT_SHARE = 1 / 45
"""Of the side of a square with the picture's area."""
SUBPIXEL_BITS = 4

TILE_PX = 160
TILE_GAP_PX = 4
CAPTION_PX = 12
MOST_TILES = 240
MOST_COLUMNS = 12
SHEET_COLOUR = (40, 40, 40)


def colour_of(material: str) -> Colour:
    """A light colour that is the same in every run, and grey for `unknown`."""
    name = material.casefold()
    if name == UNKNOWN:
        return GREY
    hue_deg = HUES_DEG.get(name, zlib.crc32(name.encode(errors="replace")) % 360)
    red, green, blue = colorsys.hsv_to_rgb(hue_deg / 360, 0.65, 255)
    return round(blue), round(green), round(red)


def text_height(image: Image) -> int:
    """The height of letters that can be read when this picture fills a screen."""
    side = math.sqrt(image.shape[0] * image.shape[1])
    return max(LEAST_TEXT_PX, round(side * TEXT_SHARE))


def draw_piece(image: Image, outline: Floats, text: str, material: str) -> None:
    """Draws an outline of (n, 2) pixels in place, in the material's colour, with a label above it."""
    if not len(outline):
        return
    colour = colour_of(material)
    draw_line(image, outline, colour, closed=True)
    if text:
        tag = label(text, text_height(image), colour)
        left, top = np.min(outline, axis=0)
        paste(image, tag, round(left), round(top) - tag.shape[0] - 2)


def draw_line(image: Image, points: Floats, colour: Colour, closed: bool = False) -> None:
    """Draws a line through (n, 2) pixels, with a dark rim so that it shows on any ground."""
    thickness = max(2, round(text_height(image) / 8))
    # OpenCV counts from pixels' centres.
    fixed_point = np.rint((np.asarray(points) - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(image, [fixed_point], closed, BLACK, thickness + 1, cv2.LINE_AA, SUBPIXEL_BITS)
    cv2.polylines(image, [fixed_point], closed, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


@functools.lru_cache(maxsize=256)
def label(text: str, height_px: int, ground: Colour = WHITE) -> Image:
    """A picture of black text on a light ground. It is cached, so do not draw on it.

    A letter that OpenCV lacks is drawn as a question mark: in OpenCV 4, any outside ASCII.
    """
    text = text.encode(errors="replace").decode()
    thickness = max(1, round(height_px / 12))
    scale = cv2.getFontScaleFromHeight(FONT, height_px, thickness)
    (width, _), _ = cv2.getTextSize(text, FONT, scale, thickness)
    margin = math.ceil(height_px / 4)
    image = np.full((height_px + 3 * margin, width + 2 * margin, 3), ground, np.uint8)
    cv2.putText(image, text, (margin, margin + height_px), FONT, scale, BLACK, thickness, cv2.LINE_AA)
    return image


def paste(image: Image, patch: Image, x: int, y: int) -> None:
    """Puts a patch's top left corner at (x, y), or at the nearest place where the patch is inside the picture."""
    patch = patch[: image.shape[0], : image.shape[1]]
    height, width = patch.shape[:2]
    x = min(max(x, 0), image.shape[1] - width)
    y = min(max(y, 0), image.shape[0] - height)
    image[y : y + height, x : x + width] = patch


def contact_sheet(close_ups: Sequence[Image], captions: Sequence[str], total: int = 0) -> Image:
    """A grid of up to `MOST_TILES` pictures, each above its caption.

    The last tile says how many are left out: of these, or of a `total` if they are only the first of so many.
    """
    pairs = list(zip(close_ups, captions, strict=True))
    total = max(total, len(pairs))
    shown = pairs if total <= MOST_TILES else pairs[: MOST_TILES - 1]
    tiles = [_tile(close_up, caption) for close_up, caption in shown]
    if len(shown) < total:
        tiles.append(_tile(None, f"and {total - len(shown)} more"))
    if not tiles:
        tiles.append(_tile(None, "no pieces"))
    columns = min(math.ceil(math.sqrt(1.5 * len(tiles))), len(tiles), MOST_COLUMNS)
    tiles += [_tile(None, "")] * (-len(tiles) % columns)
    rows = [np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)]
    return np.vstack(rows)


def _tile(close_up: Image | None, caption: str) -> Image:
    side = TILE_PX + 2 * TILE_GAP_PX
    caption_height = 2 * CAPTION_PX
    tile = np.full((side + caption_height, side, 3), SHEET_COLOUR, np.uint8)
    if close_up is not None and close_up.size:
        _centre(tile[:side], _fitted(close_up, (TILE_PX, TILE_PX)))
    if caption:
        tag = label(caption, CAPTION_PX)
        _centre(tile[side:], tag if tag.shape[1] <= TILE_PX else _fitted(tag, (TILE_PX, caption_height)))
    return tile


def _fitted(image: Image, room: Size) -> Image:
    height, width = image.shape[:2]
    return resize(image, scaled((width, height), min(room[0] / width, room[1] / height)))


def _centre(image: Image, patch: Image) -> None:
    paste(image, patch, (image.shape[1] - patch.shape[1]) // 2, (image.shape[0] - patch.shape[0]) // 2)
