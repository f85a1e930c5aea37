"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Image = NDArray[Any]
"""uint8 pixels: (height, width) for one plane, (height, width, 3) for blue, green, red."""

Floats = NDArray[Any]
Ints = NDArray[Any]

Size = tuple[int, int]
"""Width and height in pixels."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""
