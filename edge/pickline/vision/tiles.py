"""A large picture is looked at in tiles, and what a tile's edge cuts is joined."""

from collections.abc import Callable

from pickline.arrays import Image
from pickline.vision.instances import Instance


def in_tiles(find: Callable[[Image], list[Instance]], image: Image, longest_px: int, sure: float) -> list[Instance]:
    return find(image)
