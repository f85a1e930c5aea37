"""A look in two strips, so that the picks of the pieces in one need not wait for the rest of the window."""

from dataclasses import dataclass

import numpy as np

from pickline.arrays import Box, Size
from pickline.vision.detections import Detections
from pickline.vision.geometry import STRIDE, best_of, iou, padded

LEAST_COLUMNS = 8 * STRIDE
"""In a shorter window, a strip would be nearly all of it."""
CUT_PX = 3.0
LEAST_IOU = 0.3
ACROSS = 0.75
"""A box that fills this share of the overlap's length crosses it."""


@dataclass(frozen=True, slots=True)
class Strips:
    """In the pixels of the window's picture. They overlap, and are equally long, so one network serves both."""

    columns: int
    start: int
    """Of the downstream one. The upstream one ends at `columns`."""

    @classmethod
    def of(cls, size: Size) -> "Strips | None":
        whole = padded(size)[0]
        columns = padded((whole // 2 + STRIDE, 1))[0]
        return cls(columns, whole - columns) if whole >= LEAST_COLUMNS else None

    def in_order(self, urgent: float) -> tuple[slice, slice]:
        """Their columns. The strip that is nearer to the `urgent` column comes first."""
        upstream, downstream = slice(0, self.columns), slice(self.start, None)
        return (downstream, upstream) if 2 * urgent > self.start + self.columns else (upstream, downstream)

    def settled(self, found: Detections, strip: slice) -> Detections:
        """What the other strip cannot add to."""
        downstream = bool(strip.start)
        return found[[row for row, box in enumerate(found.boxes.tolist()) if self._settled(box, downstream)]]

    def join(self, upstream: Detections, downstream: Detections) -> Detections:
        """Each piece once: as the strip on its side of the middle shows it, or from both if neither holds it."""
        boxes, first = [*upstream.boxes.tolist(), *downstream.boxes.tolist()], len(upstream)
        partners = self._pairs(boxes, first)
        kept = {row: boxes[row] for row in range(first) if row not in partners.values() and not self._past(boxes[row])}
        for row, box in enumerate(boxes[first:], first):
            if row not in partners:
                kept |= {row: box} if self._past(box) else {}
                continue
            other = boxes[partners[row]]
            both = other[0], min(box[1], other[1]), box[2], max(box[3], other[3])
            # The box of a piece that a strip cuts may stop well short of the cut, so the other strip has a say.
            long = min(self.start - other[0], box[2] - self.columns) > 2 * CUT_PX
            if not long and self._settled(box, downstream=True):
                kept[row] = box
            elif not long and other[2] < self.columns - CUT_PX:
                kept[partners[row]] = other
            else:
                kept[row if self._past(both) else partners[row]] = both
        return Detections(upstream.boxes, np.concatenate([upstream.scores, downstream.scores])).placed(kept)

    def _past(self, box: Box) -> bool:
        return box[0] + box[2] > self.start + self.columns

    def _settled(self, box: Box, downstream: bool) -> bool:
        uncut = box[0] > self.start + CUT_PX if downstream else box[2] < self.columns - CUT_PX
        return uncut and self._past(box) == downstream

    def _pairs(self, boxes: list[Box], first: int) -> dict[int, int]:
        """An upstream row for a downstream row, by what lies in both strips."""
        shared = {
            row: (max(x0, self.start), y0, min(x1, self.columns), y1)
            for row, (x0, y0, x1, y1) in enumerate(boxes)
            if x1 > self.start and x0 < self.columns
        }
        # A long piece that lies aslant has other y in each strip, so its two boxes may hardly meet.
        across = {row for row, box in shared.items() if box[2] - box[0] > ACROSS * (self.columns - self.start)}
        return best_of(
            (likeness, one, other)
            for one in shared
            for other in shared
            if one < first <= other and (likeness := iou(shared[one], shared[other]))
            if likeness >= LEAST_IOU or {one, other} <= across
        )
