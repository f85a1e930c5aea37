"""One run of the detector on the window."""

from dataclasses import dataclass

from pickline.arrays import Image
from pickline.belt.looks import LOOKS_PER_PIECE, Stretch
from pickline.vision.detections import Detections


@dataclass(frozen=True, slots=True)
class Look:
    """What the detector found in one frame, and where the belt was then."""

    run_id: str
    time_s: float
    travel_mm: float
    since_last: Stretch
    image: Image
    """The window, as the detector saw it."""
    size_mm: tuple[float, float]
    """The window's length and width."""
    detections: Detections
    """Boxes in the window's millimetres."""
    step_mm: float
    """The most travel until the next look."""
    travel_epoch: int = 0
    """Two looks share it if all the travel between them was measured apart from the pieces, and in one run."""

    @property
    def last_from_mm(self) -> float:
        """For a piece whose centre is past this x, no later look would come in time."""
        return (LOOKS_PER_PIECE - 1) * self.step_mm
