"""A labelled piece as a classifier sees it."""

from pickline.arrays import Image, Size
from pickline.datasets.labels import Label, Photo
from pickline.vision.geometry import close_up, resize, warp


def close_up_of(photo: Photo, label: Label, image: Image, size: Size) -> Image:
    return resize(image, size) if photo.named_whole else warp(image, close_up(label.box, size), size)
