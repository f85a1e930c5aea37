"""The ChArUco sheet: drawing it, and finding it in a picture."""

import io
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image

COLUMNS, ROWS, LEAST_CORNERS = 8, 5, 12
PAPERS = {"a3": ((420, 297), 48.0), "a4": ((297, 210), 32.0), "letter": ((279.4, 215.9), 32.0)}
"""Its size and its squares' side, in millimetres."""
MARKS = {"A": (0, 0), "B": (COLUMNS, 0), "C": (0, ROWS)}
"""For a picker to touch, in squares."""
DOTS_PER_MM = 10


@dataclass(frozen=True, slots=True, eq=False)
class SheetView:
    """The sheet's corners, as one frame shows them."""

    time_s: float
    pixels: Floats
    """(n, 2), where the corners are in the picture."""
    places_mm: Floats
    """(n, 2), where they are on the sheet."""


class Sheet:
    """A ChArUco board on a sheet of paper, with three crosses for an arm to touch."""

    def __init__(self, paper: str, a_to_b_mm: float | None = None) -> None:
        """Each size of square has its own markers, so that a picture tells which was printed."""
        self._paper_mm, printed_mm = PAPERS[paper]
        side = self.square_mm = a_to_b_mm / COLUMNS if a_to_b_mm else printed_mm
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        count = COLUMNS * ROWS // 2
        ids = np.arange(count) + count * (paper == "a3")
        self._board = cv2.aruco.CharucoBoard((COLUMNS, ROWS), side, 0.72 * side, markers, ids)
        self._detector = cv2.aruco.CharucoDetector(self._board)

    @property
    def marks_mm(self) -> Floats:
        return np.array(list(MARKS.values()), np.float64) * self.square_mm

    def drawn(self) -> tuple[Image, Floats]:
        """The page, and where on it the pattern begins, in millimetres."""
        side = round(self.square_mm * DOTS_PER_MM)
        paper_mm = self._paper_mm
        page = np.full((round(paper_mm[1] * DOTS_PER_MM), round(paper_mm[0] * DOTS_PER_MM)), 255, np.uint8)
        left = (page.shape[1] - COLUMNS * side) // 2
        top = (page.shape[0] - ROWS * side) // 2
        page[top : top + ROWS * side, left : left + COLUMNS * side] = self._board.generateImage(
            (COLUMNS * side, ROWS * side)
        )
        for name, (column, row) in MARKS.items():
            x = left + column * side
            y = top + row * side
            cv2.drawMarker(page, (x, y), (0,), cv2.MARKER_CROSS, 100, 3)
            cv2.putText(page, name, (x - 20, y + (130 if row else -80)), cv2.FONT_HERSHEY_SIMPLEX, 2, (0,), 4)
        note = f"pickline: measure from A to B. Printed at 100%, it is {COLUMNS * self.square_mm:g} mm."
        cv2.putText(page, note, (left + side, top - 90), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (0,), 3)
        return page, np.array([left, top]) / DOTS_PER_MM

    def pdf(self) -> bytes:
        from PIL import Image as Pillow

        file = io.BytesIO()
        Pillow.fromarray(self.drawn()[0] > 127).save(file, "PDF", resolution=DOTS_PER_MM * 25.4)
        return file.getvalue()

    def find(self, grey: Image, time_s: float) -> SheetView | None:
        corners, ids, _, _ = self._detector.detectBoard(grey)
        if ids is None or len(ids) < LEAST_CORNERS:
            return None
        # OpenCV's releases differ by half a pixel in where they put these corners, and cornerSubPix does not.
        stop = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01
        points = np.reshape(corners, (-1, 2))
        reach = max(2, int(np.linalg.norm(np.diff(points, axis=0), axis=1).min() / 9))
        exact = cv2.cornerSubPix(grey, points.astype(np.float32), (reach, reach), (-1, -1), stop).reshape(-1, 2) + 0.5
        return SheetView(
            time_s,
            exact.astype(np.float64),
            np.array(self._board.getChessboardCorners(), np.float64)[np.ravel(ids), :2],
        )
