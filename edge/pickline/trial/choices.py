"""What the user has said about a trial, and the config that follows from it and from the belt that was found."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pickline.arrays import Floats, Size
from pickline.errors import PicklineError
from pickline.models import shipped_names
from pickline.planning.recipe import OTHERS
from pickline.trial.finder import Belt
from pickline.trial.line_file import Tables

GUESSED_WIDTH_MM = 500
SHORTEST_MM, LONGEST_MM = 50.0, 4000.0
"""The limits of a window's sides."""
MOST_ASPECT = 4.0
"""A found window is no more widths long than this. More would cost time, and show no other piece."""
DIRECTIONS_DEG = {"right": 0, "down": 90, "left": 180, "up": 270}


@dataclass(frozen=True, slots=True)
class Choices:
    """The options of a trial. None leaves a thing to be guessed, or at its default."""

    corners_px: Floats | None = None
    direction: float | None = None
    """In radians, from the picture's +x toward its +y."""
    width_mm: float | None = None
    min_piece_mm: float | None = None
    seconds: float | None = None
    fps: float | None = None
    model: str | None = None
    embedder: str | None = None
    examples: Path | None = None
    runtime: str | None = None

    def __post_init__(self) -> None:
        if self.width_mm is not None and not SHORTEST_MM <= self.width_mm <= LONGEST_MM:
            raise PicklineError(
                f"--belt-width-mm is {self.width_mm:g}. Give millimetres, from {SHORTEST_MM:g} to {LONGEST_MM:g}."
            )
        if self.seconds is not None and not self.seconds > 0:
            raise PicklineError(f"--seconds is {self.seconds:g}. Give a number above 0.")

    @property
    def given_belt(self) -> Belt | None:
        """The order of the corners gives its direction, unless that is given too."""
        if self.corners_px is None:
            return None
        if self.direction is None:
            return Belt.within(self.corners_px)
        direction = self.direction
        turned = (Belt.within(np.roll(self.corners_px, turns, axis=0)) for turns in range(4))
        return max(turned, key=lambda belt: math.cos(belt.angle - direction))

    def check_corners(self, picture: Size) -> None:
        if self.corners_px is not None and (self.corners_px > picture).any():
            raise PicklineError("--corners reach outside the {}x{} picture. Give them in its pixels.".format(*picture))

    def fitted(self, found: Belt) -> Belt:
        """A found window, cut to a length that a line can use."""
        return found.shortened(min(MOST_ASPECT, LONGEST_MM / (self.width_mm or GUESSED_WIDTH_MM)))

    def tables(self, source: str, belt: Belt) -> Tables:
        """Files are named in full, so that the config can be moved."""
        width_mm = self.width_mm or GUESSED_WIDTH_MM
        tables: Tables = {
            "camera": {
                "source": source if "://" in source else _in_full(source),
                "fps": self.fps,
                "lens": belt.lens and belt.lens.as_setting,
            },
            "belt": {
                "corners_px": np.rint(belt.corners_px).astype(int).tolist(),
                "width_mm": width_mm,
                "length_mm": round(min(max(width_mm * belt.aspect, SHORTEST_MM), LONGEST_MM)),
                "min_piece_mm": self.min_piece_mm,
            },
            "model": {
                "file": self.model and _model_name(self.model),
                "embedder": self.embedder and _model_name(self.embedder),
                "examples": self.examples and _in_full(str(self.examples)),
                "runtime": self.runtime,
            },
            "recipe": {OTHERS: {"bin": 1}},
        }
        given = {
            title: {key: value for key, value in keys.items() if value is not None} for title, keys in tables.items()
        }
        return {title: keys for title, keys in given.items() if keys}

    @property
    def remarks(self) -> dict[str, str]:
        remarks = {
            "corners_px": "upstream y=0, upstream y=width, downstream y=width, downstream y=0",
            "lens": "the distortion, as the pieces' paths show it",
            "length_mm": "from the width and the window's shape",
            OTHERS: "every piece; name materials here, and add a [[picker]], to sort them",
        }
        return remarks if self.width_mm else remarks | {"width_mm": "a guess: measure it, and scale length_mm with it"}


def corners_from(text: str) -> Floats:
    """Eight numbers, with any brackets and commas between them."""
    parts = re.findall(r"[^\s,;()\[\]]+", text)
    if len(parts) != 8 or not all(re.fullmatch(r"\d{1,5}(\.\d*)?", part) for part in parts):
        raise PicklineError(
            f"--corners is {text}. Give x,y in pixels for the two upstream corners and then the two downstream, "
            'going round the window, as in "10,20 10,460 630,460 630,20".'
        )
    return np.array(parts, np.float64).reshape(4, 2)


def direction_from(text: str) -> float:
    if text.lower() in DIRECTIONS_DEG:
        return math.radians(DIRECTIONS_DEG[text.lower()])
    if re.fullmatch(r"-?\d{1,3}(\.\d*)?", text):
        return math.radians(float(text))
    raise PicklineError(f"--direction is {text}. Give left, right, up, down, or degrees clockwise from right.")


def direction_in_words(angle: float) -> str:
    degrees = round(math.degrees(angle)) % 360
    near = [name for name, own in DIRECTIONS_DEG.items() if math.cos(math.radians(degrees - own)) > 0.35]
    return f"{' and '.join(near)}, at {degrees} degrees"


def _model_name(name: str) -> str:
    return name if name in shipped_names() else _in_full(name)


def _in_full(name: str) -> str:
    return str(Path(name).absolute())
