"""A labelled piece as a classifier sees it."""

from pickline.arrays import Image, Size
from pickline.datasets.labels import Label, Photo
from pickline.geometry import cut_close_up, resize


def close_up_of(photo: Photo, label: Label, image: Image, size: Size) -> Image:
    return resize(image, size) if photo.named_whole else cut_close_up(image, label.box, size)
