"""Draws a moment on a frame: the window, the pieces, the counts and the alarms."""

import textwrap
from collections import Counter

import numpy as np

from pickline.annotation.replay import ReplayFrame
from pickline.arrays import Floats, Image, Size
from pickline.belt.window import Window
from pickline.geometry import corners, project
from pickline.vision.drawing import WHITE, colour_of, draw_line, draw_piece, label, paste, text_height

ALARM_COLOUR = (60, 200, 255)
POINTS_A_SIDE = 12
"""A lens bends the window's sides."""
ARROW_SHARE = 0.06
"""Of the window's shorter side."""
LETTER_ASPECT = 0.85
"""The mean width of a letter over its height, with some to spare."""


class Overlay:
    """What is drawn over the frames of one video."""

    def __init__(self, window: Window, size: Size) -> None:
        """`size` is that of the pictures to draw on."""
        self._lens = window.lens
        self._size_mm = window.size_mm
        self._from_mm = np.linalg.inv(window.to_mm)
        self._zoom = np.divide(size, window.picture_size)
        self._border = self.to_pixels(_border(*window.size_mm))
        self._arrows = [self.to_pixels(arrow) for arrow in _arrows(*window.size_mm)]

    def to_pixels(self, points_mm: Floats) -> Floats:
        points = project(self._from_mm, points_mm)
        return np.asarray((self._lens.distort(points) if self._lens else points) * self._zoom)

    def draw(self, image: Image, moment: ReplayFrame) -> None:
        draw_line(image, self._border, WHITE, closed=True)
        for arrow in self._arrows:
            draw_line(image, arrow, WHITE)
        for passage, box in moment.pieces:
            outline = self.to_pixels(np.clip(passage.outline_in(box), 0, self._size_mm))
            draw_piece(image, outline, f"{passage.number} {passage.material}", passage.material)
        _draw_counts(image, moment.counts)
        _draw_alarms(image, moment.alarms)


def _border(length_mm: float, width_mm: float) -> Floats:
    starts = corners(0, 0, length_mm, width_mm)
    sides = np.linspace(starts, np.roll(starts, -1, axis=0), POINTS_A_SIDE, endpoint=False, axis=1)
    return sides.reshape(-1, 2)


def _arrows(length_mm: float, width_mm: float) -> list[Floats]:
    """One inside each of the window's long sides, where it hides little."""
    head_mm = ARROW_SHARE * min(length_mm, width_mm)
    arrow = head_mm * np.array([[-1.5, 0], [1.5, 0], [0.7, -0.5], [1.5, 0], [0.7, 0.5]])
    return [arrow + np.array([length_mm / 2, y_mm]) for y_mm in (head_mm, width_mm - head_mm)]


def _draw_counts(image: Image, counts: Counter[str]) -> None:
    """In rows from the top left corner."""
    height = text_height(image)
    tags = [label(f"pieces: {counts.total()}", height)]
    tags += [label(f"{material}: {count}", height, colour_of(material)) for material, count in sorted(counts.items())]
    x = y = 0
    for tag in tags:
        if x and x + tag.shape[1] > image.shape[1]:
            x = 0
            y = y + tag.shape[0]
        paste(image, tag, x, y)
        x += tag.shape[1]


def _draw_alarms(image: Image, alarms: list[str]) -> None:
    """Along the bottom."""
    height = text_height(image)
    letters = max(int(image.shape[1] / (LETTER_ASPECT * height)), 1)
    lines = [line for alarm in alarms for line in textwrap.wrap(f"Alarm: {alarm}", letters)]
    y = image.shape[0]
    for line in reversed(lines):
        tag = label(line, height, ALARM_COLOUR)
        y -= tag.shape[0]
        paste(image, tag, 0, y)
