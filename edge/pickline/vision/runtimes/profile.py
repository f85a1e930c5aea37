"""The input shapes that a TensorRT engine is built for."""

from dataclasses import dataclass

from pickline.geometry import STRIDE
from pickline.vision.model import Model

Shape = tuple[int, ...]

LEAST_LONGEST_SIDE = 1024
"""A larger picture gets an engine for twice this side, or four times, and so on."""
USUAL_SIDE = 512
LEAST_SIDE_FOR_ROWS = 160
"""An end-to-end head takes its best 300 anchors, and a smaller picture has fewer."""
LEAST_LARGEST_BATCH = 32


@dataclass(frozen=True, slots=True)
class Profile:
    """A range of input shapes: TensorRT's optimisation profile."""

    least: Shape
    usual: Shape
    """The engine is tuned for this one."""
    most: Shape

    @classmethod
    def exactly(cls, shape: Shape) -> "Profile":
        return cls(shape, shape, shape)

    @classmethod
    def around(cls, model: Model, shape: Shape) -> "Profile":
        """One of a few wide ranges that holds this shape, so that new shapes seldom need a new engine."""
        free = [axis for axis, length in enumerate(model.input_shape) if isinstance(length, str)]
        sides = [axis for axis in free if axis > 0]
        if sides:
            least = LEAST_SIDE_FOR_ROWS if model.gives_rows else STRIDE
            longest = _doubled(LEAST_LONGEST_SIDE, max(shape[axis] for axis in sides))
            if min(shape[axis] for axis in sides) >= least:
                return cls(*(_with(shape, sides, side) for side in (least, USUAL_SIDE, longest)))
        elif free:
            largest = _doubled(LEAST_LARGEST_BATCH, shape[0])
            return cls(*(_with(shape, free, batch) for batch in (1, 1, largest)))
        return cls.exactly(shape)


def _doubled(number: int, at_least: int) -> int:
    while number < at_least:
        number *= 2
    return number


def _with(shape: Shape, axes: list[int], length: int) -> Shape:
    return tuple(length if axis in axes else own for axis, own in enumerate(shape))
