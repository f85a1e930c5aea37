"""The sheet of a run's pieces."""

from pickline.annotation.overlay import Overlay
from pickline.annotation.passage import Passage
from pickline.annotation.replay import SAME_TIME_S, ReplayFrame
from pickline.arrays import Image
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.geometry import Warp, bounds, close_up, project
from pickline.vision.drawing import MOST_TILES, TILE_PX, colour_of, contact_sheet, draw_line

TILE = TILE_PX, TILE_PX


class ContactSheet:
    """Collects a close-up of each of the first pieces, from the frame that showed it best."""

    def __init__(self, window: Window) -> None:
        self._overlay = Overlay(window, window.picture_size)
        self._close_ups: dict[Passage, Image] = {}
        self._pieces = 0

    def add(self, picture: Picture, time_s: float, moment: ReplayFrame) -> None:
        self._pieces = moment.counts.total()
        for passage, box in moment.pieces:
            due = passage.best_s <= time_s + SAME_TIME_S and passage not in self._close_ups
            if due and passage.number <= MOST_TILES:
                outline = self._overlay.to_pixels(passage.outline_in(box))
                matrix = close_up(bounds(outline).tolist(), TILE)
                image = self._close_ups[passage] = Warp(picture.size, matrix, TILE).colour(picture)
                draw_line(image, project(matrix, outline), colour_of(passage.material), closed=True)

    def image(self) -> Image:
        passages = sorted(self._close_ups, key=lambda passage: passage.number)
        captions = [f"{each.number} {each.material} {each.score:.2f}" for each in passages]
        return contact_sheet([self._close_ups[each] for each in passages], captions, self._pieces)
